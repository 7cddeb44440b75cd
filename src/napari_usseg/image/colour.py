"""Grey levels from colour pixels, and which pixels are overlays and not echoes."""

import numpy as np

from napari_usseg.base.types import Array

_LUMA = np.array([0.299, 0.587, 0.114], dtype=np.float32)
# Two axes across the grey line. A primary colour at full brightness lies 1 from it.
_CHROMA = np.array([[1.0, -0.5, -0.5], [0.0, 0.866, -0.866]], dtype=np.float32)

_LEAST_COLOUR = 0.12  # of the brightest value
_JPEG_NOISE = 22.0  # 8-bit levels of chroma
_TINT_SAMPLES = 512
_STRONGEST_TINT = 1.1  # chroma over grey level; flow maps lie above
_TINT_RANGE = 3.0  # a tint map's shadows are this much more saturated than its highlights


def split_colour(rgb: Array) -> tuple[Array, Array]:
    """Separate a colour image's echoes from what the scanner drew over them in colour.

    Parameters
    ----------
    rgb : (rows, cols, 3 or 4) array
        Any range of values. NaN is allowed.

    Returns
    -------
    grey : (rows, cols) float32 array
        NaN where a channel is not finite.
    overlay : (rows, cols) bool array
        Colour Doppler and coloured traces. A tint of the whole B-mode image is no overlay.
    """
    with np.errstate(invalid="ignore", over="ignore"):
        pixels = rgb[..., :3].astype(np.float32, copy=False).reshape(-1, 3)
        grey = pixels @ _LUMA
        chroma = _CHROMA @ pixels.T
        grey[np.isinf(grey)] = np.nan
        white = np.fmax.reduce(grey, initial=0)
        least = max(_LEAST_COLOUR * white, _JPEG_NOISE / (255 if _runs_to_one(pixels) else 1))
        overlay = np.square(chroma).sum(axis=0) > least**2
        if overlay.any():
            overlay &= np.square(chroma - _tint(grey, chroma, white)).sum(axis=0) > least**2
    return grey.reshape(rgb.shape[:2]), overlay.reshape(rgb.shape[:2])


def _runs_to_one(pixels: Array) -> bool:
    """Whether these are fractions of white, as opposed to a dark patch of whole levels."""
    return not (pixels > 1).any() and bool((pixels % 1 > 0).any())


def _tint(grey: Array, chroma: Array, white: float) -> Array:
    """The part of each pixel's chroma that a tint map explains.

    The tint is read from the least saturated pixels, which are echoes even where flow fills most
    of the picture.
    """
    lit = np.flatnonzero(grey > 0.1 * white)
    lit = lit[:: len(lit) // _TINT_SAMPLES + 1]
    if len(lit) == 0:
        return np.zeros_like(chroma)
    shades = chroma[:, lit] / grey[lit]
    palest = np.hypot(*shades).argsort()[: len(lit) // 3 + 1]
    tint = np.median(shades[:, palest], axis=1)
    if not 0 < np.hypot(*tint) < _STRONGEST_TINT:
        return np.zeros_like(chroma)
    return tint[:, None] * np.clip(tint @ chroma / (tint @ tint), 0, _TINT_RANGE * grey)
