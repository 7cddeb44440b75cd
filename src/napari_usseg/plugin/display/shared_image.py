"""One Image layer that shows an exam's scans in turn, since napari is slow to add a layer."""

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image

from napari_usseg.annotation.source import Source
from napari_usseg.plugin.display.signals import Debouncer
from napari_usseg.plugin.display.workspace import Workspace
from napari_usseg.plugin.layers.style import LIVE, RESULT
from napari_usseg.plugin.napari_internals import add_unselected
from napari_usseg.plugin.reader import image_layer_data


class SharedImage:
    """The layer, and its replacement by one with other axes or colours, which it cannot change.

    A replacement takes napari 0.2 s in all, so it is done in steps: a hidden spare layer is added
    beforehand, and the old one is removed afterwards.
    """

    def __init__(self, viewer: ViewerModel) -> None:
        self._viewer = viewer
        self.workspace: Workspace | None = None
        self._spares: list[Image] = []
        self.tidying = Debouncer(self._remove_spare, 1)

    @property
    def image(self) -> Image | None:
        """The layer, while it is in the viewer."""
        layer = self.workspace and self.workspace.view.layer
        return layer if layer in self._viewer.layers else None

    def can_show(self, source: Source) -> bool:
        """Whether the layer has the scan's number of axes and colours."""
        return self.image is not None and _fits(self.image, source)

    def prepare_step(self, source: Source) -> bool:
        """Do one step towards having a layer for the scan, and say whether one was left to do."""
        viewer, old, axes = self._viewer, self.workspace, len(source.shape)
        self.tidying.drop()
        if self.can_show(source) or self._spare_for(source):
            return False
        if old is not None and old.layers and old.view.layer.ndim != axes:
            old.results.is_covered = True
            old.results.finish_edits()
            viewer.layers.remove(old.layers[-1])
        elif viewer.dims.ndim < axes and not viewer.layers:
            viewer.dims.ndim = axes  # makes the slider
        else:
            pixels, options, _ = image_layer_data(source.as_scan(), "next scan")
            self._set_aside(spare := Image(pixels, **options), self.image)
            place = None if self.image is None else viewer.layers.index(self.image) + 1
            add_unselected(viewer, spare, place)
        return True

    def replace(self, source: Source) -> Image:
        """The new layer that `prepare_step` made. The old one is hidden, and soon removed."""
        old, image = self.image, self._spare_for(source)
        assert image is not None
        self._spares.remove(image)
        if old is not None and self.workspace is not None:
            self.workspace.stop_following_image()
            old.name = "previous scan"
        show_instead(image, source)
        if old is not None:
            self._set_aside(old, image)
        image.visible = True
        return image

    def match_units(self, shown: Image) -> None:
        """Give the hidden layers the units of this one, or napari would warn that they differ."""
        for spare in self._spares:
            shared = min(spare.ndim, shown.ndim)
            spare.units = (*spare.units[:-shared], *shown.units[-shared:])

    def _spare_for(self, source: Source) -> Image | None:
        present = (each for each in self._spares if each in self._viewer.layers)
        return next((each for each in present if _fits(each, source)), None)

    def _set_aside(self, spare: Image, shown: Image | None) -> None:
        """Hide a layer from the user and the widgets."""
        spare.metadata, spare.visible = {RESULT: True, LIVE: id(spare)}, False
        self._spares.append(spare)
        if shown is not None:
            self.match_units(shown)

    def _remove_spare(self) -> None:
        layers = self._viewer.layers
        if self.image is not None and layers.selection.active in (None, *self._spares):
            layers.selection.active = self.image
        elif self._spares and (spare := self._spares.pop()) in layers:
            layers.remove(spare)
        if self._spares:
            self.tidying.ask()


def show_instead(image: Image, source: Source) -> None:
    """Give the layer another scan, with its file's calibration."""
    pixels, options, _ = image_layer_data(source.as_scan(), source.name)
    image.data = pixels
    for name in ("metadata", "name", "scale", "units", "axis_labels"):
        if name == "metadata" or not np.array_equal(getattr(image, name), options[name]):
            setattr(image, name, options[name])
    image.contrast_limits_range = image.contrast_limits = options["contrast_limits"]


def _fits(image: Image, source: Source) -> bool:
    return (image.ndim, image.rgb) == (len(source.shape), source.as_scan().rgb)
