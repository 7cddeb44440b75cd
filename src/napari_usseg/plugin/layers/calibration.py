"""Give an image, and the layers that lie exactly on it, a real scale."""

from collections.abc import Iterable

import numpy as np
from napari.layers import Layer

from napari_usseg.base.checks import check_spacing
from napari_usseg.base.types import PixelAspect, Spacing
from napari_usseg.plugin.layers.view import FRAME_TIME, View, conversion, last_plane, place_like


def calibrate(
    view: View,
    spacing: Spacing | None,
    frame_time: float | None,
    layers: Iterable[Layer] = (),
    forget: bool = False,
) -> None:
    """Set millimetres per pixel and seconds per frame. None leaves either, unless to `forget` it.

    A `PixelAspect` sets only the shape of a pixel. Those of `layers` that shared the
    image's grid go with it.
    """
    image = view.layer
    followers = [layer for layer in layers if layer is not image and _same_grid(layer, image)]
    scale, units = np.array(image.scale, dtype=float), list(image.units)
    if forget and view.spacing and check_spacing(spacing) is None:
        spacing = spacing or PixelAspect((1.0, 1.0))
        units[view.axes[0]] = units[view.axes[1]] = "pixel"
    if forget and view.frame_time and frame_time is None:
        scale[view.frames.frame_axes[-1]], units[view.frames.frame_axes[-1]] = 1, "pixel"
    if isinstance(spacing, PixelAspect):
        scale[list(view.axes)] *= np.divide(spacing, view.scale)
    elif (spacing := check_spacing(spacing)) is not None:
        for axis, wanted, now in zip(view.axes, spacing, view.scale, strict=True):
            scale[axis], units[axis] = scale[axis] * wanted / now, "mm"
    if frame_time is not None and view.frames.frame_axes:
        axis = view.frames.frame_axes[-1]
        scale[axis], units[axis] = frame_time, "s"
        image.metadata[FRAME_TIME] = frame_time
    image.scale, image.units = scale, units
    place_like(image, followers)


def _same_grid(layer: Layer, image: Layer) -> bool:
    if layer.ndim != image.ndim or None in map(conversion, layer.units, image.units):
        return False
    probes = np.eye(image.ndim + 1, image.ndim)
    return np.allclose(last_plane(image).locate(layer, probes), probes)
