"""One annotation in a viewer: its image layer, sliders and result layers, kept in step."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer

from napari_usseg.annotation.exam import Exam
from napari_usseg.annotation.model import Annotation
from napari_usseg.annotation.records import Key
from napari_usseg.base.errors import InputError
from napari_usseg.base.steps import Step
from napari_usseg.geometry.prompt import Prompt
from napari_usseg.io.record import Record
from napari_usseg.plugin.display.job_queue import JobQueue
from napari_usseg.plugin.display.managed_layers import ManagedLayer
from napari_usseg.plugin.display.result_layers import ResultLayers
from napari_usseg.plugin.display.signals import Connections
from napari_usseg.plugin.layers.calibration import calibrate
from napari_usseg.plugin.layers.overlapping import zoom_to
from napari_usseg.plugin.layers.view import PLACEMENT, View, place_like
from napari_usseg.plugin.napari_internals import rearranging_layers
from napari_usseg.workflow.result import Segmentation


class UnconfirmedError(InputError):
    """Segmenting would replace an outline that the user may want to keep. `confirm` goes ahead."""

    def __init__(self, question: str, confirm: Callable[[], object]) -> None:
        super().__init__(question)
        self.confirm = confirm


class Workspace:
    """One annotation on one image layer. It stays editable when every widget is closed.

    Attributes
    ----------
    annotation : Annotation
    exam : Exam
        What is saved together with the annotation.
    view : View
        The image layer and the frame under the viewer's sliders.
    results : ResultLayers
    """

    def __init__(
        self, viewer: ViewerModel, view: View, annotation: Annotation, exam: Exam, jobs: JobQueue
    ) -> None:
        self.annotation, self.exam, self.view = annotation, exam, view
        self.sizes, annotation.frame = view.frames.sizes, view.frame
        self.results = ResultLayers(viewer, view, annotation, jobs)
        self._viewer, self._jobs = viewer, jobs
        self._helpers: set[ManagedLayer] = set()
        self._connections = Connections()
        self._connect()

    def change_to(
        self, annotation: Annotation, exam: Exam, load_scan: Callable[[], None] = lambda: None
    ) -> None:
        """Show another reading in the same layers. `load_scan` gives the image layer its scan."""
        self.results.detach()
        self.stop_following_image()
        self.annotation, self.exam, self.view = annotation, exam, self.view.at(annotation.frame)
        with rearranging_layers(self._viewer):
            load_scan()
            self.sizes = self.view.frames.sizes
            self.results.attach(self.view, annotation)
            self._place_layers()
        self.show_calibration()
        self.view.show_in(self._viewer)
        self._connect()

    def stop_following_image(self) -> None:
        """Leave the annotation its name and calibration, whatever becomes of the image layer."""
        self._connections.close()

    def take_layers_from(self, other: "Workspace") -> None:
        """Show the annotation in another workspace's result layers, if it has none and they fit."""
        planes = {(each.view.layer.ndim, each.view.axes) for each in (self, other)}
        if self.layers or not other.layers or len(planes) > 1:
            return
        self.results, other.results = other.results, self.results
        with rearranging_layers(self._viewer):
            for each in (self, other):
                each.results.detach()
                each.results.attach(each.view, each.annotation)
        self.results.is_covered, layers = False, self._viewer.layers
        places, scan = sorted(map(layers.index, self.layers)), layers.index(self.view.layer)
        if places[0] < scan:
            layers.move_multiple(places, scan + 1)

    @property
    def key(self) -> Key:
        """The chosen structure on the frame in view."""
        return self.annotation.key()

    @property
    def record(self) -> Record:
        """The record at `key`."""
        return self.annotation[self.key]

    @property
    def layers(self) -> list[Layer]:
        """Those of its result layers that are in the viewer."""
        return self.results.layers

    def segment(
        self,
        prompt: Prompt | None = None,
        on_result: Callable[[Record, Segmentation], object] | None = None,
        on_steps: Callable[[list[Step]], object] | None = None,
        **options: Any,
    ) -> None:
        """`Annotation.segment` of the chosen structure, in another thread.

        Without `replace=True`, an analysed or imported outline raises `UnconfirmedError`.
        """
        is_confirmed, annotation = options.pop("replace", False), self.annotation
        job = annotation.segment_job(prompt, replace=True, **options)
        submit = partial(self._jobs.submit, job, on_result, on_steps)
        if not is_confirmed and (origin := _origin(annotation, job.key)):
            name = annotation.structure(job.key.label).name
            question = f"Frame {job.key.frame} has {origin} outline of the {name}. Replace it?"
            raise UnconfirmedError(question, submit)
        submit()

    def keep_on_image(self, helper: ManagedLayer) -> None:
        """Move a widget's layer along when the image is moved or calibrated."""
        self._helpers.add(helper)

    def stop(self, keys: list[Key] | None = None) -> None:
        """Drop the jobs that are waiting or under way: all, or those for some records."""
        self._jobs.cancel(self.annotation, keys)

    def remove_layers(self) -> None:
        """Take the layers on its image out of the viewer. They come back with the next change."""
        self.results.remove()
        for each in self._helpers:
            each.remove()

    def close(self) -> None:
        """Stop working, and leave the layers to the user."""
        self.results.close()
        self._connections.close()
        self.stop()

    def go_to(self, frame: int) -> None:
        """Move the sliders to this frame, or to the nearest that there is."""
        self.view.at(min(max(frame, 0), len(self.view.frames) - 1)).show_in(self._viewer)

    def show_calibration(self) -> None:
        """Give the image layer the calibration that was set on the annotation."""
        wanted, view = self.annotation.source, self.view
        spacing, frame_time = wanted.spacing or wanted.aspect, wanted.frame_time
        same_time = frame_time == view.frame_time and type(frame_time) is type(view.frame_time)
        same_unit = (wanted.spacing is None) == (view.spacing is None)
        if not (
            same_time and same_unit and np.allclose(spacing or 0, view.spacing or view.aspect or 0)
        ):
            calibrate(view, spacing, frame_time, self._viewer.layers, forget=True)
            view.show_in(self._viewer)
            if view.layer.visible:
                zoom_to(self._viewer, view.layer)

    def _connect(self) -> None:
        annotation, image = self.annotation, self.view.layer
        for signal, callback in (
            (annotation.interrupted, self.stop),
            (annotation.calibrated, self.show_calibration),
            (self._viewer.dims.events.point, self._on_sliders),
            (image.events.data, self._on_image_changed),
            (image.events.name, self._on_image_changed),
            *((getattr(image.events, name), self._on_moved) for name in PLACEMENT),
        ):
            self._connections.add(signal, callback)

    def _on_sliders(self) -> None:
        view = self.view.follow(self._viewer)
        if view.frame != self.view.frame:
            self.view, self.annotation.frame = view, view.frame
            self.results.show_frame(view)

    def _on_image_changed(self) -> None:
        if self.view.frames.sizes == self.sizes:  # or else the workspace is about to be closed
            self.annotation.source = self.view.source

    def _on_moved(self) -> None:
        self._place_layers()
        self._on_image_changed()

    def _place_layers(self) -> None:
        helpers = [each.layer for each in self._helpers if each.layer]
        place_like(self.view.layer, [*self.layers, *helpers])


def _origin(annotation: Annotation, key: Key) -> str | None:
    """Where a record's outline is from, if that is something other than segmenting this frame."""
    record = annotation[key]
    if record.outline is None or record.lost:
        return None
    if annotation.kind and record.is_edited:
        return "your corrected"
    if annotation.kind and key.label in annotation.state.labels and not record.keyframe:
        return "an analysed"
    return "an imported" if record.method == "import" else None
