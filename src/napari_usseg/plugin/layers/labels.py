"""A Labels layer as it lies on an image, whatever its own grid."""

from collections.abc import Callable

import numpy as np
from napari.layers import Labels
from scipy import ndimage

from napari_usseg.base.errors import InputError
from napari_usseg.base.types import Array
from napari_usseg.plugin.layers.view import View, view_of


def labels_on(layer: Labels, view: View) -> Callable[[int], Array]:
    """A function, safe for any thread, from a frame of the image to its labels in its pixels.

    A layer with fewer axes than the image labels only the frame of `view`.
    """
    shift = layer.ndim - view.layer.ndim
    if view.axes[0] + shift < 0:
        raise InputError(f"{layer.name} does not lie in the plane in view.")
    axes = view.axes[0] + shift, view.axes[1] + shift
    own = View(layer, axes, view_of(layer).frame if shift > 0 else 0)
    source, target = own.frames, view.frames
    offset, *ends = own.locate(view.layer, np.eye(view.layer.ndim + 1, view.layer.ndim, -1))
    matrix = (ends - offset).T
    in_plane = matrix[np.ix_(axes, view.axes)]

    def read(frame: int) -> Array:
        corner = matrix @ target.corner(frame) + offset
        index = source.frame_at(corner)
        if index is None or (shift < 0 and frame != view.frame):
            return np.zeros(target.frame_shape, dtype=np.uint8)
        values, start = source[index], corner[list(axes)]
        aligned = np.allclose(in_plane, np.eye(2)) and np.allclose(start, 0, atol=1e-3)
        if aligned and values.shape == target.frame_shape:
            return values
        return ndimage.affine_transform(
            values, in_plane, start, target.frame_shape, order=0, mode="grid-constant"
        )

    return read
