"""Several scans in one viewer. napari lays them over each other, on one set of sliders."""

import numpy as np
from napari.components import ViewerModel
from napari.layers import Image, Layer

from napari_usseg.plugin.layers.style import RESULT
from napari_usseg.plugin.layers.view import SCAN, View


def scans_in(viewer: ViewerModel) -> list[Image]:
    """The Image layers that are not the plugin's own output, from the bottom up."""
    images = (layer for layer in viewer.layers if isinstance(layer, Image))
    return [image for image in images if RESULT not in image.metadata]


def overlapping_scans(image: Image, scans: list[Image]) -> list[Image]:
    """Those of `scans`, listed from the bottom up, that cover `image` or show from under it."""
    own, place = image.extent.world, scans.index(image)

    def clashes(index: int, scan: Image) -> bool:
        other = scan.extent.world
        alike = other.shape == own.shape and np.allclose(other, own)
        return overlaps(scan, image) and (index > place or not alike)

    return [scan for index, scan in enumerate(scans) if clashes(index, scan)]


def overlaps(first: Layer, second: Layer) -> bool:
    """Whether two layers share any part of the canvas."""
    one, other = first.extent.world[:, -2:], second.extent.world[:, -2:]
    return bool((one[0] < other[1]).all() and (one[1] > other[0]).all())


def shares_file(layer: Layer, scan: Layer) -> bool:
    """Whether the layer is known to lie on this scan's file."""
    paths = {getattr(each.metadata.get(SCAN), "path", None) for each in (layer, scan)}
    return len(paths) == 1 and None not in paths


def scan_under(layer: Layer, layers: list[Layer], scans: list[Image]) -> Image | None:
    """The scan that a layer labels: the one it was read for, or else the nearest below it."""
    own = [scan for scan in scans if shares_file(layer, scan)]
    below = [scan for scan in scans if layers.index(scan) < layers.index(layer)]
    return next(reversed(own or below or scans), None)


def zoom_to(viewer: ViewerModel, image: Image) -> None:
    """Fill the canvas with this image. `reset_view` would make room for hidden layers too."""
    viewer.reset_view()
    shown = np.subtract(viewer.dims.displayed, viewer.dims.ndim)
    if -shown.min() <= image.ndim:
        own = viewer.layers.get_extent([image]).world[:, shown]
        camera, whole = viewer.scene.camera, viewer.layers.extent.world[:, shown]
        camera.center = own.mean(axis=0)
        camera.zoom *= min(np.ptp(whole, axis=0) / np.maximum(np.ptp(own, axis=0), 1e-9))


def fit_sliders(viewer: ViewerModel, view: View, alone: bool) -> None:
    """Have the sliders count the frames of a scan that is shown `alone`, or else span all layers.

    napari counts hidden layers too, so a slider's number would not be the frame's.
    """
    frames, ranges, whole = view.frames, list(viewer.dims.range), viewer.layers.extent
    first, last = (view.at(frame).sliders(viewer) for frame in (0, len(frames) - 1))
    for axis, count in zip(first, np.take(frames.sizes, frames.frame_axes), strict=True):
        low, high = sorted((first[axis], last[axis]))
        own = alone and count > 1
        step = (high - low) / (count - 1) if own else whole.step[axis]
        ranges[axis] = (low, high, step) if own else (*whole.world[:, axis], step)
    if not np.allclose(ranges, viewer.dims.range):
        viewer.dims.range = ranges
        view.show_in(viewer)  # a slider that gets shorter drags the frame with it
