"""What the widgets of one viewer share."""

from typing import Any

from napari.components import ViewerModel
from napari.layers import Image, Layer
from psygnal import Signal

from napari_usseg.annotation.exam import Exam
from napari_usseg.annotation.model import Annotation, Choices
from napari_usseg.base.errors import InputError
from napari_usseg.io.labelled import TrainingSet
from napari_usseg.plugin import napari_internals
from napari_usseg.plugin.display.job_queue import JobQueue
from napari_usseg.plugin.display.managed_layers import Debouncer
from napari_usseg.plugin.display.workspace import Workspace
from napari_usseg.plugin.layers.calibration import calibrate
from napari_usseg.plugin.layers.overlapping import (
    fit_sliders,
    overlapping_scans,
    shares_file,
    zoom_to,
)
from napari_usseg.plugin.layers.style import RESULT
from napari_usseg.plugin.layers.view import View, view_of
from napari_usseg.plugin.runner import Runner
from napari_usseg.plugin.warm_up import warm_up
from napari_usseg.prior.model import Prior


class ViewerState:
    """The image being worked on, each image's workspace, and the loaded priors.

    An image has one workspace for each plane in which it is viewed.
    """

    switched = Signal()
    """To another image or plane."""
    changed = Signal()
    """The outlines, the calibration, the chosen structure or the image changed."""
    moved = Signal()
    """To another frame."""
    closed = Signal()
    """The current image was removed."""
    restored = Signal()
    """The settings of a study were put in place."""
    priors_changed = Signal()

    def __init__(self, viewer: ViewerModel) -> None:
        self.viewer = viewer
        self.choices, self.jobs = Choices(), JobQueue()
        self.priors: dict[str, Prior] = {}
        self.examples: dict[str, TrainingSet] = {}
        self.workspaces: list[Workspace] = []
        self.current: Workspace | None = None
        self.warming = Runner()
        self._newest: Layer | None = None
        self._announced: Workspace | None = None
        self._fitting = Debouncer(self._fit_sliders)
        self._choosing, self._moved = Debouncer(self._choose_image), Debouncer(self.moved.emit)
        viewer.layers.events.inserted.connect(self._on_inserted)
        viewer.layers.events.removing.connect(self._enter_canvas)
        viewer.layers.events.removed.connect(self._close_stale)
        viewer.dims.events.order.connect(self._choosing.ask)
        viewer.dims.events.range.connect(self._fitting.ask)
        viewer.dims.events.point.connect(self._moved.ask)
        self.choices.events.label.connect(self._on_change)
        self._choose_image()
        self.warming.start(warm_up(), lambda _: None)

    @classmethod
    def of(cls, viewer: ViewerModel) -> "ViewerState":
        """The viewer's one state, which lives as long as the viewer."""
        viewer = napari_internals.unwrapped(viewer)
        return napari_internals.kept_on(viewer, "usseg_state", lambda: cls(viewer))

    @property
    def scans(self) -> list[Image]:
        """The Image layers that are not the plugin's own output."""
        images = (layer for layer in self.viewer.layers if isinstance(layer, Image))
        return [image for image in images if RESULT not in image.metadata]

    @property
    def workspace(self) -> Workspace:
        """The current workspace, or an error if there is no image."""
        if self._choosing.pending:
            self._choose_image()
        if self.current is None:
            raise InputError("Open an image first, or a sample from the File menu.")
        return self.current

    def open(self, image: Image) -> Workspace:
        """Work on this image, in the plane in view."""
        self._newest = None
        view = view_of(image, viewer=self.viewer)
        found = [w for w in self.workspaces if w.view.layer is image and w.view.axes == view.axes]
        workspace = found[0] if found else self._new_workspace(view)
        self._switch(workspace)
        return workspace

    def show_scan(self, image: Image) -> Workspace:
        """Work on this image, and hide the scans that overlap it along with their outlines."""
        workspace = self.open(image)
        for each in self.workspaces:
            if each.view.layer not in self.viewer.layers:
                for layer in each.layers:
                    layer.visible = False
        clashing = (*overlapping_scans(image, self.scans), image)
        toggled = [scan for scan in clashing if scan.visible != (scan is image)]
        for scan in toggled:
            for layer in (scan, *self._layers_on(scan)):
                layer.visible = scan is image
            scan.events.visible.connect(self._fitting.ask)
        self._fit_sliders()
        if toggled:
            zoom_to(self.viewer, image)
        return workspace

    def annotation_with_outlines(self, image: Image) -> Annotation:
        """The annotation of any of the scans that has outlines of the chosen structure."""
        for workspace in self.workspaces:
            if workspace.view.layer is image and workspace.annotation.outlines(self.choices.label):
                return workspace.annotation
        raise InputError(f"{image.name} has no outline of structure {self.choices.label}.")

    def choose_prior(self, name: str, prior: Prior | None) -> None:
        """Choose a prior, or none, and list it in every widget."""
        if prior is not None:
            self.priors[name] = prior
        self.choices.prior, self.choices.prior_name = prior, name
        self.priors_changed.emit()

    def _layers_on(self, scan: Image) -> list[Layer]:
        own = (layer for w in self.workspaces if w.view.layer is scan for layer in w.layers)
        others = (layer for layer in self.viewer.layers if not isinstance(layer, Image))
        return [*own, *(layer for layer in others if shares_file(layer, scan))]

    def _new_workspace(self, view: View) -> Workspace:
        """A scan that was deleted and is opened again gets back its outlines and calibration."""
        annotation, image = Annotation(view.source, choices=self.choices), view.layer
        fingerprint, exam = annotation.fingerprint, Exam([annotation])
        deleted = (w for w in self.workspaces if w.view.layer not in self.viewer.layers)
        same = (w for w in deleted if fingerprint and w.annotation.fingerprint == fingerprint)
        old = next(
            (w for w in same if (w.view.axes, w.sizes) == (view.axes, view.frames.sizes)), None
        )
        if old is not None:
            layers = old.layers
            self._close(old)
            for layer in layers:
                self.viewer.layers.remove(layer)
            calibrate(view, old.view.spacing, old.view.frame_time)
            view = view.follow(self.viewer)
            annotation, exam = old.annotation, old.exam
            annotation.source = view.source
        workspace = Workspace(self.viewer, view, annotation, exam, self.jobs)
        self.workspaces.append(workspace)
        annotation.changed.connect(self._on_change, unique=True)
        image.events.scale.connect(self._on_change, position="last")
        image.events.units.connect(self._on_change, position="last")
        image.events.data.connect(self._close_stale)
        return workspace

    def _switch(self, workspace: Workspace | None) -> None:
        previous, self._announced, self.current = self._announced, workspace, workspace
        if previous is workspace:
            return
        if previous in self.workspaces and previous.annotation.is_blank:
            previous.remove_layers()
        self.switched.emit()
        self.changed.emit()

    def _choose_image(self) -> None:
        """Switch to a scan that was just opened; otherwise keep the current one."""
        self._choosing.drop()
        scans, current = self.scans, self.current and self.current.view.layer
        topmost = sorted(scans, key=lambda scan: scan.visible)[-1:]
        image = next((each for each in (self._newest, current, *topmost) if each in scans), None)
        if image is None:
            self._switch(None)
        elif image is current:
            self.open(image)
        else:
            self.show_scan(image)

    def _fit_sliders(self) -> None:
        scans = self.scans
        if self.current is not None and len(scans) > 1:
            view = self.current.view
            fit_sliders(self.viewer, view, [scan for scan in scans if scan.visible] == [view.layer])

    def _on_inserted(self, event: Any) -> None:
        layer = event.value
        if layer in self.scans:
            self._newest = layer
            self._choosing.ask()

    def _enter_canvas(self) -> None:
        napari_internals.enter_canvas_context(self.viewer)

    def _on_change(self) -> None:
        self.changed.emit()

    def _close_stale(self) -> None:
        """Close the workspaces whose image was resized, or removed along with all their layers.

        The widgets are told later: napari may be in the middle of removing several layers.
        """
        for workspace in list(self.workspaces):
            gone = workspace.view.layer not in self.viewer.layers
            resized = workspace.view.frames.sizes != workspace.sizes
            if workspace is self.current and (gone or resized):
                self.current = None
                workspace.stop()
                self.closed.emit()
                self._choosing.ask()
            if resized or (gone and not workspace.layers):
                self._close(workspace)

    def _close(self, workspace: Workspace) -> None:
        workspace.close()
        self.workspaces.remove(workspace)
