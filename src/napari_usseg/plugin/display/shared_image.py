"""One Image layer that shows an exam's scans in turn, since napari is slow to add a layer."""

import numpy as np
from napari.layers import Image

from napari_usseg.annotation.source import Source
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
