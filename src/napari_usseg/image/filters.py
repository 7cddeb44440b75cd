"""Gaussian blur of small windows as two matrix products, which needs no slow import."""

import numpy as np

from napari_usseg.base.types import Array


def blur(images: Array, deviation: float) -> Array:
    """Small images (..., rows, cols) under a Gaussian window, with zeros beyond their border."""
    rows, cols = (_gaussian_window(size, deviation) for size in images.shape[-2:])
    return rows @ images @ cols


def blur_known(images: Array, deviation: float) -> tuple[Array, Array]:
    """`blur` with NaN left out of every mean, and the share of each window that was known."""
    known = ~np.isnan(images)
    total, share = blur(np.stack([np.where(known, images, 0), known]), deviation)
    return total / (share + 1e-6), share


def _gaussian_window(size: int, deviation: float) -> Array:
    """The symmetric matrix that blurs along an axis of this size."""
    at = np.arange(size, dtype=np.float32) / deviation
    exponent = np.minimum((at[:, None] - at) ** 2 / 2, 20)  # denormal numbers are slow
    return np.exp(-exponent) / np.float32(deviation * np.sqrt(2 * np.pi))
