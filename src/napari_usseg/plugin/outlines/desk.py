"""What the widgets of one viewer share."""

import inspect
from contextlib import suppress
from typing import Any

from napari.components import ViewerModel
from napari.layers import Image, Layer
from psygnal import Signal

from napari_usseg.base.errors import InputError
from napari_usseg.io.labelled import TrainingSet
from napari_usseg.plugin.functions.measuring import Outlined, spacing_of
from napari_usseg.plugin.layers.style import RESULT
from napari_usseg.plugin.layers.view import view_of
from napari_usseg.plugin.outlines.owned import Soon
from napari_usseg.plugin.outlines.solver import Solver
from napari_usseg.plugin.outlines.workspace import Choices, Workspace
from napari_usseg.plugin.runner import Runner
from napari_usseg.plugin.warm_up import warm_up
from napari_usseg.prior.model import Prior

BUILT_IN = "Built-in ventricle"


class Desk:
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
        self.choices, self.solver = Choices(), Solver()
        self.priors: dict[str, Prior] = {}
        self.examples: dict[str, TrainingSet] = {}
        self.workspaces: list[Workspace] = []
        self.current: Workspace | None = None
        self.warming = Runner()
        self._newest: Layer | None = None
        self._review, self._moved = Soon(self._choose_image), Soon(self.moved.emit)
        viewer.layers.events.inserted.connect(self._on_inserted)
        viewer.layers.events.removing.connect(self._enter_canvas)
        viewer.layers.events.removed.connect(self._close_stale)
        viewer.dims.events.order.connect(self._review.ask)
        viewer.dims.events.point.connect(self._moved.ask)
        self.choices.events.label.connect(self._on_change)
        self._choose_image()
        self.warming.start(warm_up(), lambda _: None)

    @classmethod
    def of(cls, viewer: ViewerModel) -> "Desk":
        """The viewer's desk. It is kept on the layer list, and so lives as long as the viewer."""
        viewer = inspect.unwrap(viewer)  # napari hands widgets a proxy
        if not hasattr(viewer.layers, "usseg_desk"):
            viewer.layers.usseg_desk = cls(viewer)
        return viewer.layers.usseg_desk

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
        if not found:
            found = [Workspace(self.viewer, view, self.choices, self.solver)]
            self.workspaces += found
            for signal in (found[0].outlines.changed, image.events.scale, image.events.units):
                signal.connect(self._on_change)
            image.events.data.connect(self._close_stale)
        self._switch(found[0])
        return found[0]

    def bring_up(self, image: Image) -> None:
        """Work on this image, and hide the scans that cover it along with their outlines."""
        scans, (low, high) = self.scans, image.extent.world[:, -2:]
        shown = {image: True}
        for other in scans[scans.index(image) + 1 :]:
            start, stop = other.extent.world[:, -2:]
            if (start < high).all() and (stop > low).all():
                shown[other] = False
        for scan, visible in shown.items():
            own = [w.display.parts for w in self.workspaces if w.view.layer is scan]
            for layer in (scan, *(part.layer for parts in own for part in parts if part.layer)):
                layer.visible = visible
        self.open(image)

    def outlined(self, image: Image) -> Outlined:
        """The chosen structure's outlines on any of the scans."""
        for workspace in self.workspaces:
            contours = workspace.outlines.contours(self.choices.label)
            if workspace.view.layer is image and contours:
                spacing, beats = (
                    spacing_of(workspace.view, contours),
                    workspace.measuring.get("beats"),
                )
                return Outlined(image.name, contours, spacing, beats)
        raise InputError(f"{image.name} has no outline of structure {self.choices.label}.")

    def offer(self, name: str, prior: Prior | None) -> None:
        """Choose a prior, or none, and list it in every widget."""
        if prior is not None:
            self.priors[name] = prior
        self.choices.prior = prior
        self.priors_changed.emit()

    def _switch(self, workspace: Workspace | None) -> None:
        previous, self.current = self.current, workspace
        if previous is workspace:
            return
        if previous in self.workspaces and not (
            previous.outlines.records or previous.outlines.can_undo
        ):
            for part in previous.display.parts:
                part.remove()
        self.switched.emit()
        self.changed.emit()

    def _choose_image(self) -> None:
        """Turn to a scan that was just opened; otherwise stay with the current one."""
        self._review.drop()
        scans = self.scans
        wanted = (self._newest, self.current and self.current.view.layer, *scans[-1:])
        image = next((layer for layer in wanted if layer in scans), None)
        if image is not None:
            self.open(image)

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
        for workspace in list(self.workspaces):
            view = workspace.view
            if view.layer not in self.viewer.layers or view.frames.sizes != workspace.sizes:
                workspace.close()
                self.workspaces.remove(workspace)
                if workspace is self.current:
                    self.closed.emit()
                    self._switch(None)
                    self._review.ask()
