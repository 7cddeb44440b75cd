"""Gaussian blur of small windows as two matrix products, which needs no slow import."""

import numpy as np

from napari_usseg.base.types import Array


def blur(images: Array, deviation: float) -> Array:
    """Small images (..., rows, cols) under a Gaussian window, with zeros beyond their border."""
    height, width = images.shape[-2:]
    window = _gaussian_window(max(height, width), deviation)
    rows, cols = window[:height, :height], window[:width, :width]
    return rows @ (images.reshape(-1, len(cols)) @ cols).reshape(images.shape)


def blur_known(images: Array, deviation: float) -> tuple[Array, Array]:
    """`blur` with NaN left out of every mean, and the share of each window that was known."""
    known = ~np.isnan(images)
    total, share = blur(np.stack([np.where(known, images, 0), known]), deviation)
    return total / (share + 1e-6), share


def _gaussian_window(size: int, deviation: float) -> Array:
    """The symmetric matrix that blurs along an axis of this size."""
    at = np.arange(1 - size, size, dtype=np.float32) / deviation
    exponent = np.minimum(at * at / 2, 20)  # denormal numbers are slow
    bell = np.exp(-exponent) / np.float32(deviation * np.sqrt(2 * np.pi))
    # Row i starts i places before the bell's middle.
    step = bell.itemsize
    return np.ndarray((size, size), bell.dtype, bell, (size - 1) * step, (-step, step)).copy()
