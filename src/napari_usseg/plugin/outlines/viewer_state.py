"""What the widgets of one viewer share."""

import inspect
from contextlib import suppress
from itertools import chain
from typing import Any

from napari.components import ViewerModel
from napari.layers import Image, Layer
from psygnal import Signal

from napari_usseg.base.errors import InputError
from napari_usseg.io.labelled import TrainingSet
from napari_usseg.plugin.functions.measuring import Outlined, spacing_of
from napari_usseg.plugin.layers.calibration import calibrate
from napari_usseg.plugin.layers.staging import fit_sliders, in_the_way, read_for, zoom_to
from napari_usseg.plugin.layers.style import RESULT
from napari_usseg.plugin.layers.view import View, fingerprint_of, view_of
from napari_usseg.plugin.outlines.job_queue import JobQueue
from napari_usseg.plugin.outlines.managed_layers import Debouncer
from napari_usseg.plugin.outlines.model import Outlines
from napari_usseg.plugin.outlines.workspace import Choices, Workspace
from napari_usseg.plugin.runner import Runner
from napari_usseg.plugin.warm_up import warm_up
from napari_usseg.prior.model import Prior

BUILT_IN = "Built-in ventricle"


class ViewerState:
    """The image being worked on, each image's outlines, and the priors at hand.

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
        self.choices, self.solver = Choices(), JobQueue()
        self.priors: dict[str, Prior] = {}
        self.examples: dict[str, TrainingSet] = {}
        self.workspaces: list[Workspace] = []
        self.current: Workspace | None = None
        self.warming = Runner()
        self._newest: Layer | None = None
        self._announced: Workspace | None = None
        self._fitting = Debouncer(self._fit_sliders)
        self._review, self._moved = Debouncer(self._choose_image), Debouncer(self.moved.emit)
        viewer.layers.events.inserted.connect(self._on_inserted)
        viewer.layers.events.removing.connect(self._enter_canvas)
        viewer.layers.events.removed.connect(self._close_stale)
        viewer.dims.events.order.connect(self._review.ask)
        viewer.dims.events.range.connect(self._fitting.ask)
        viewer.dims.events.point.connect(self._moved.ask)
        self.choices.events.label.connect(self._on_change)
        self._choose_image()
        self.warming.start(warm_up(), lambda _: None)

    @classmethod
    def of(cls, viewer: ViewerModel) -> "ViewerState":
        """The viewer's state. It is kept on the layer list, so it lives as long as the viewer."""
        viewer = inspect.unwrap(viewer)  # napari hands widgets a proxy
        if not hasattr(viewer.layers, "usseg_state"):
            viewer.layers.usseg_state = cls(viewer)
        return viewer.layers.usseg_state

    @property
    def scans(self) -> list[Image]:
        """The Image layers that are not the plugin's own output."""
        images = (layer for layer in self.viewer.layers if isinstance(layer, Image))
        return [image for image in images if RESULT not in image.metadata]

    @property
    def workspace(self) -> Workspace:
        """The current workspace, or an error if there is no image."""
        if self._review.pending:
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

    def bring_up(self, image: Image) -> Workspace:
        """Work on this image, and hide the scans that are in its way along with their outlines."""
        workspace = self.open(image)
        for each in self.workspaces:
            if each.view.layer not in self.viewer.layers:
                for layer in each.display.layers:
                    layer.visible = False
        clashing = (*in_the_way(image, self.scans), image)
        toggled = [scan for scan in clashing if scan.visible != (scan is image)]
        for scan in toggled:
            for layer in (scan, *self._layers_on(scan)):
                layer.visible = scan is image
            scan.events.visible.connect(self._fitting.ask)
        self._fit_sliders()
        if toggled:
            zoom_to(self.viewer, image)
        return workspace

    def outlined(self, image: Image) -> Outlined:
        """The chosen structure's outlines on any of the scans."""
        for workspace in self.workspaces:
            contours = workspace.outlines.contours(self.choices.label)
            if workspace.view.layer is image and contours:
                spacing = spacing_of(workspace.view, contours)
                return Outlined(image.name, contours, spacing, workspace.measuring.get("beats"))
        raise InputError(f"{image.name} has no outline of structure {self.choices.label}.")

    def offer(self, name: str, prior: Prior | None) -> None:
        """Choose a prior, or none, and list it in every widget."""
        if prior is not None:
            self.priors[name] = prior
        self.choices.prior = prior
        self.priors_changed.emit()

    def _layers_on(self, scan: Image) -> list[Layer]:
        own = (w.display.layers for w in self.workspaces if w.view.layer is scan)
        others = (layer for layer in self.viewer.layers if not isinstance(layer, Image))
        return [*chain.from_iterable(own), *(layer for layer in others if read_for(layer, scan))]

    def _new_workspace(self, view: View) -> Workspace:
        """A scan that was deleted and is opened again gets back its outlines and calibration."""
        mark, image = fingerprint_of(view.scan), view.layer
        left = (w for w in self.workspaces if w.view.layer not in self.viewer.layers)
        same = (w for w in left if mark and w.fingerprint == mark and w.view.axes == view.axes)
        old = next(same, None)
        if old is not None:
            layers = old.display.layers
            self._close(old)
            for layer in layers:
                self.viewer.layers.remove(layer)
            calibrate(view, old.view.spacing, old.view.frame_time)
            view = view.follow(self.viewer)
        outlines = Outlines() if old is None else old.outlines
        workspace = Workspace(self.viewer, view, self.choices, self.solver, outlines)
        workspace.settings = {} if old is None else old.settings
        self.workspaces.append(workspace)
        outlines.changed.connect(self._on_change, unique=True)
        image.events.scale.connect(self._on_change)
        image.events.units.connect(self._on_change)
        image.events.data.connect(self._close_stale)
        return workspace

    def _switch(self, workspace: Workspace | None) -> None:
        previous, self._announced, self.current = self._announced, workspace, workspace
        if previous is workspace:
            return
        if previous in self.workspaces and previous.is_blank:
            for part in previous.display.parts:
                part.remove()
        self.switched.emit()
        self.changed.emit()

    def _choose_image(self) -> None:
        """Turn to a scan that was just opened; otherwise stay with the current one."""
        self._review.drop()
        scans, current = self.scans, self.current and self.current.view.layer
        topmost = sorted(scans, key=lambda scan: scan.visible)[-1:]
        image = next((each for each in (self._newest, current, *topmost) if each in scans), None)
        if image is None:
            self._switch(None)
        elif image is current:
            self.open(image)
        else:
            self.bring_up(image)

    def _fit_sliders(self) -> None:
        scans = self.scans
        if self.current is not None and len(scans) > 1:
            view = self.current.view
            fit_sliders(self.viewer, view, [scan for scan in scans if scan.visible] == [view.layer])

    def _on_inserted(self, event: Any) -> None:
        layer = event.value
        if layer in self.scans:
            self._newest = layer
            self._review.ask()

    def _enter_canvas(self) -> None:
        """napari frees a removed layer's textures in whichever OpenGL context is current.

        In any but the canvas's, a later draw can crash the process, and the user's work with it.
        """
        with suppress(AttributeError, RuntimeError):  # there is no window, or it is closed
            self.viewer.window._qt_viewer.canvas.native.makeCurrent()

    def _on_change(self) -> None:
        self.changed.emit()

    def _close_stale(self) -> None:
        """Outlines outlive their image for as long as one of their own layers is left.

        The widgets hear of it a turn later: napari may be in the middle of removing several layers.
        """
        for workspace in list(self.workspaces):
            gone = workspace.view.layer not in self.viewer.layers
            resized = workspace.view.frames.sizes != workspace.sizes
            if workspace is self.current and (gone or resized):
                self.current = None
                workspace.stop()
                self.closed.emit()
                self._review.ask()
            if resized or (gone and not workspace.display.layers):
                self._close(workspace)

    def _close(self, workspace: Workspace) -> None:
        workspace.close()
        self.workspaces.remove(workspace)
