"""One Image layer that shows an exam's scans in turn, since napari is slow to add a layer."""

from weakref import WeakKeyDictionary

import numpy as np
from napari.layers import Image, Layer

from napari_usseg.annotation.source import Source
from napari_usseg.plugin.layers.overlapping import scan_under, shares_file
from napari_usseg.plugin.layers.style import LIVE
from napari_usseg.plugin.reader import image_layer_data


def new_image(source: Source) -> Image:
    """An Image layer of the scan, with its file's calibration."""
    pixels, options, _ = image_layer_data(source.as_scan(), source.name)
    return Image(pixels, **options)


def can_show(image: Image, source: Source) -> bool:
    """Whether the layer has the scan's number of axes and colours, which it cannot change."""
    return (image.ndim, image.rgb) == (len(source.shape), source.as_scan().rgb)


def show_instead(image: Image, source: Source) -> None:
    """Make the layer the same as `new_image(source)`."""
    pixels, options, _ = image_layer_data(source.as_scan(), source.name)
    image.data = pixels
    for name in ("name", "metadata", "scale", "units", "axis_labels"):
        if name == "metadata" or not np.array_equal(getattr(image, name), options[name]):
            setattr(image, name, options[name])
    image.contrast_limits_range = image.contrast_limits = options["contrast_limits"]


class AbsentScanLayers:
    """The user's layers and the papers' results, hidden while their scan is not in the viewer."""

    def __init__(self) -> None:
        self._hidden: WeakKeyDictionary[Layer, tuple[Source, bool]] = WeakKeyDictionary()

    def __contains__(self, layer: Layer) -> bool:
        return layer in self._hidden

    def hide(self, source: Source, image: Image, layers: list[Layer], scans: list[Image]) -> None:
        """Hide those of `layers` that lie on `image`, which is about to stop showing `source`."""
        for layer in layers:
            is_loose = not (
                layer in scans or layer in self or layer.metadata.get(LIVE) == id(layer)
            )
            if is_loose and scan_under(layer, layers, scans) is image:
                self._hidden[layer] = source, layer.visible
                layer.visible = False

    def show(self, source: Source, image: Image) -> None:
        """Bring back the layers of the scan that `image` now shows."""
        for layer, (own, was_visible) in list(self._hidden.items()):
            if shares_file(layer, image) or own.is_same_scan(source):
                del self._hidden[layer]
                layer.visible = was_visible
