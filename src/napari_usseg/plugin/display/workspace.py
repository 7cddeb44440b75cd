"""One annotation in a viewer: the layers that show it, kept in step with it and with its image."""

from collections.abc import Callable
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer

from napari_usseg.annotation.exam import Exam
from napari_usseg.annotation.model import Annotation
from napari_usseg.annotation.painting import draw_strokes
from napari_usseg.annotation.records import MAX_LABEL, Key
from napari_usseg.base import palette
from napari_usseg.base.steps import Step
from napari_usseg.base.types import Array
from napari_usseg.geometry.prompt import Prompt
from napari_usseg.io.record import Record
from napari_usseg.plugin.display.job_queue import JobQueue
from napari_usseg.plugin.display.managed_layers import Connections, Debouncer, ManagedLayer
from napari_usseg.plugin.display.marks_layer import MarksLayer
from napari_usseg.plugin.display.outline_layer import OutlineLayer
from napari_usseg.plugin.display.painted_labels import PaintedLabels
from napari_usseg.plugin.layers.calibration import calibrate
from napari_usseg.plugin.layers.overlapping import zoom_to
from napari_usseg.plugin.layers.view import PLACEMENT, View, place_like
from napari_usseg.workflow.result import Segmentation


class Workspace:
    """The layers of one annotation. They stay editable when every widget is closed.

    Attributes
    ----------
    annotation : Annotation
    exam : Exam
        What is saved together with the annotation.
    view : View
        The image layer and the frame under the viewer's sliders.
    labels, outlines, marks, strokes : ManagedLayer
        The filled structures, their editable shapes, the pins and doubtful stretches, and the
        chosen structure's strokes.
    """

    def __init__(
        self, viewer: ViewerModel, view: View, annotation: Annotation, exam: Exam, jobs: JobQueue
    ) -> None:
        self.annotation, self.exam, self.view = annotation, exam, view
        self.sizes = view.frames.sizes
        self._viewer, self._jobs = viewer, jobs
        self._stroked_label = annotation.choices.label
        self.labels = PaintedLabels(
            viewer, view, annotation, "labels", self._draw_labels, self._on_labels_painted
        )
        self.strokes = PaintedLabels(
            viewer,
            view,
            annotation,
            "strokes",
            self._draw_strokes,
            self._on_strokes_painted,
            (palette.INSIDE, palette.OUTSIDE),
        )
        self.outlines = OutlineLayer(viewer, view, annotation, jobs)
        self.marks = MarksLayer(viewer, view)
        self._results: tuple[ManagedLayer, ...] = self.labels, self.outlines, self.marks
        self._own = (*self._results, self.strokes)
        self._on_image = set(self._own)
        self._changed_frames: set[int] = set()
        self._shown_frame = annotation.frame = view.frame
        self._redraw, self._redraw_rest = Debouncer(self._draw), Debouncer(self._draw_rest, 1)
        self._connections = Connections()
        self._connect()

    def change_to(
        self, annotation: Annotation, exam: Exam, load_scan: Callable[[], None] = lambda: None
    ) -> None:
        """Show another reading in the same layers. `load_scan` gives the image layer its scan."""
        self.collect_paint()
        self._connections.close()
        shown = [
            layer for layer in (self.labels.layer, self.strokes.layer) if layer and layer.visible
        ]
        for layer in shown:  # or napari would draw the old reading on the new scan's frames
            layer.visible = False
        load_scan()
        view = self.view.at(annotation.frame)
        self.annotation, self.exam, self.view, self.sizes = (
            annotation,
            exam,
            view,
            view.frames.sizes,
        )
        self.labels.reuse(view, annotation)
        self.strokes.reuse(view, annotation)
        self.outlines.reuse(view, annotation)
        self.marks.reuse(view)
        helpers = self._on_image - set(self._own)
        place_like(view.layer, [each.layer for each in helpers if each.layer])
        for layer in shown:
            layer.visible = True
        self.show_calibration()
        view.show_in(self._viewer)
        self._connect()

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
        """Those of its own layers that are in the viewer."""
        return [each.layer for each in self._own if each.layer is not None]

    @property
    def settled(self) -> bool:
        """Whether the layers show the annotation as it is."""
        return not (self._redraw.pending or self._redraw_rest.pending)

    def segment(
        self,
        prompt: Prompt | None = None,
        on_result: Callable[[Record, Segmentation], object] | None = None,
        on_steps: Callable[[list[Step]], object] | None = None,
        **options: Any,
    ) -> None:
        """`Annotation.segment` of the chosen structure, in another thread."""
        self._jobs.submit(self.annotation.segment_job(prompt, **options), on_result, on_steps)

    def add_missing_layer(self) -> bool:
        """Add one of the result layers that are missing, and say whether one was.

        napari takes long to add a layer, so callers let the window respond after each.
        """
        missing = [each for each in self._results if each.layer is None]
        if missing:
            missing[0].ensure()
        return bool(missing)

    def keep_on_image(self, managed: ManagedLayer) -> None:
        """Move another layer along when the image is moved or calibrated."""
        self._on_image.add(managed)

    def collect_paint(self) -> None:
        """Take in paint that napari has not announced: a stroke under way, or the console's."""
        self.labels.collect_paint()
        self.strokes.collect_paint()

    def stop(self, keys: list[Key] | None = None) -> None:
        """Drop the jobs that are waiting or under way: all, or those for some records."""
        self._jobs.cancel(self.annotation, keys)

    def remove_layers(self) -> None:
        """Take the layers on its image out of the viewer. They come back with the next change."""
        for each in self._on_image:
            each.remove()

    def close(self) -> None:
        """Stop working, and leave the layers to the user."""
        self.collect_paint()
        self._connections.close()
        self.stop()
        self._redraw.drop()
        self._redraw_rest.drop()
        for each in self._own:
            each.release()

    def go_to(self, frame: int) -> None:
        """Move the sliders to this frame, or to the nearest that there is."""
        self.view.at(min(max(frame, 0), len(self.view.frames) - 1)).show_in(self._viewer)

    def redraw(self) -> None:
        """Draw the outlines afresh, as after a preview."""
        self.outlines.forget()
        self._redraw.ask()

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
            (annotation.changed, self._on_changed),
            (annotation.interrupted, self.stop),
            (annotation.reading, self.collect_paint),
            (annotation.calibrated, self.show_calibration),
            (annotation.choices.events.label, self._on_label),
            (self._viewer.dims.events.point, self._on_sliders),
            (self._jobs.runner.ended, self._redraw.ask),
            (self.outlines.released, self._redraw.ask),
            (image.events.data, self._on_image_changed),
            (image.events.name, self._on_image_changed),
            *((getattr(image.events, name), self._on_moved) for name in PLACEMENT),
        ):
            self._connections.add(signal, callback)
        self._on_changed({self.view.frame})

    def _on_sliders(self) -> None:
        view = self.view.follow(self._viewer)
        if view.frame != self.view.frame:
            self.view, self.annotation.frame = view, view.frame
            self._redraw.ask()

    def _on_label(self) -> None:
        self.strokes.collect_paint()
        self._stroked_label = self.annotation.choices.label
        self.strokes.redraw()
        if self.labels.layer is not None:
            self.labels.layer.selected_label = self._stroked_label

    def _on_image_changed(self) -> None:
        if self.view.frames.sizes == self.sizes:  # or else the workspace is about to be closed
            self.annotation.source = self.view.source

    def _on_moved(self) -> None:
        place_like(self.view.layer, [each.layer for each in self._on_image if each.layer])
        self._on_image_changed()

    def _on_changed(self, frames: set[int]) -> None:
        self._changed_frames |= frames
        self._redraw.ask()

    def _on_labels_painted(self, frame: int, before: Array, after: Array) -> None:
        with self._jobs.reporting():
            self._jobs.submit_all(self.annotation.paint_labels(frame, before, after))

    def _on_strokes_painted(self, frame: int, before: Array, after: Array) -> None:
        key = Key(self._stroked_label, frame)
        self._jobs.submit_all(self.annotation.paint_strokes(key, before, after))

    def _draw_labels(self, frame: int) -> Array:
        return self.annotation.labels(frame)

    def _draw_strokes(self, frame: int) -> Array:
        record = self.annotation[self._stroked_label, frame]
        return draw_strokes(record, self.annotation.source.frame_shape)

    def _colours(self) -> tuple[str, ...]:
        """Of labels 1, 2 and so on, in whole rounds of the palette, which later labels repeat."""
        rounds = -(-max(self.annotation.structures, default=1) // len(palette.COLOURS))
        labels = range(1, min(rounds * len(palette.COLOURS), MAX_LABEL) + 1)
        return tuple(self.annotation.structure(label).colour for label in labels)

    def _draw(self) -> None:
        """Draw the outlines now, and the slower layers on the event loop's next turn."""
        self.collect_paint()
        frame, job = self.view.frame, self._jobs.waiting(self.annotation, self.key)
        if job is not None and job.is_refit and frame == self._shown_frame:
            return  # the user's edit is on screen, and its refit is about to follow
        self._shown_frame = frame
        self.outlines.show(frame)
        self._redraw_rest.ask()

    def _draw_rest(self) -> None:
        if self._changed_frames and self.annotation.records and self.add_missing_layer():
            self._redraw.ask()
            return
        self.collect_paint()
        frame, changed, self._changed_frames = self.view.frame, self._changed_frames, set()
        records = list(self.annotation.on_frame(frame).values())
        self.marks.show(frame, records, self.annotation.hinges(frame))
        self.labels.recolour(self._colours())
        if frame in changed:  # napari redraws Labels by itself when only the slider moves
            self.labels.redraw()
            self.strokes.redraw()
