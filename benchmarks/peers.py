"""The peer that several benchmarks are timed against, and the timer."""

import time
from collections.abc import Callable

import numpy as np
from skimage.segmentation import morphological_chan_vese

from napari_usseg.geometry.contours import ellipse_in
from napari_usseg.geometry.masks import rasterise

BOX_MARGIN = 0.25


def blind_ellipse(shape, box) -> np.ndarray:
    """The ellipse inside the box: what a box gives with the image ignored."""
    return rasterise(ellipse_in(np.reshape(box, (2, 2))), shape)


def box_crop(box) -> tuple[slice, slice]:
    corners = np.reshape(box, (2, 2))
    margin = BOX_MARGIN * (corners[1] - corners[0])
    low, high = np.maximum(corners[0] - margin, 0).astype(int), (corners[1] + margin).astype(int)
    return slice(low[0], high[0]), slice(low[1], high[1])


def chan_vese(image, box) -> np.ndarray:
    """scikit-image's morphological Chan-Vese: 10 steps, smoothing 3, on the box's crop."""
    crop, mask = box_crop(box), blind_ellipse(image.shape, box)
    mask[crop] = morphological_chan_vese(image[crop], 10, init_level_set=mask[crop], smoothing=3)
    return mask


def timed(function: Callable, *args, **kwargs) -> tuple[object, float]:
    """The function's result and its wall time in milliseconds."""
    start = time.perf_counter()
    result = function(*args, **kwargs)
    return result, 1000 * (time.perf_counter() - start)
