"""Grey levels from colour pixels, and which pixels are overlays and not echoes."""

import numpy as np

from napari_usseg.base.jit import kernel
from napari_usseg.base.types import Array

_LUMA = np.array([0.299, 0.587, 0.114], dtype=np.float32)
# Two axes across the grey line. A primary colour at full brightness lies 1 from it.
_CHROMA = np.array([[1.0, -0.5, -0.5], [0.0, 0.866, -0.866]], dtype=np.float32)

_LEAST_COLOUR = 0.12  # of the brightest value
_JPEG_NOISE = 22.0  # 8-bit levels of chroma
_TINT_SAMPLES, _SEARCHED_PER_SAMPLE = 512, 16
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
        NaN where a channel is not finite. Flow is painted over blood, so its brightness must not
        pass for tissue's: an overlay has the level of its darkest channel.
    overlay : (rows, cols) bool array
        Colour Doppler and coloured traces. A tint of the whole B-mode image is no overlay.
    """
    is_8_bit = rgb.dtype == np.uint8
    with np.errstate(over="ignore"):
        pixels = np.ascontiguousarray(rgb[..., :3], None if is_8_bit else np.float32).reshape(-1, 3)
    grey, overlay = np.empty(len(pixels), np.float32), np.empty(len(pixels), bool)
    _luma(pixels.ravel(), grey)
    white = grey.max(initial=0) if is_8_bit else np.fmax.reduce(grey, initial=0)
    noise = _JPEG_NOISE / (255 if not is_8_bit and _runs_to_one(pixels) else 1)
    least = np.float32(max(_LEAST_COLOUR * white, noise))
    _beyond_tint(pixels.ravel(), grey, _tint(pixels, grey, white), least, overlay)
    return grey.reshape(rgb.shape[:2]), overlay.reshape(rgb.shape[:2])


def _runs_to_one(pixels: Array) -> bool:
    """Whether these are fractions of white, as opposed to a dark patch of whole levels."""
    return not (pixels > 1).any() and bool((pixels % 1 > 0).any())


def _tint(pixels: Array, grey: Array, white: float) -> Array:
    """The chroma that a tint map gives to each grey level; zeros without one.

    It is read from the least saturated pixels, which are echoes even where flow fills most of the
    picture.
    """
    stride = len(grey) // (_SEARCHED_PER_SAMPLE * _TINT_SAMPLES) | 1
    lit = stride * np.flatnonzero(grey[::stride] > 0.1 * white)
    lit = lit[:: len(lit) // _TINT_SAMPLES + 1]
    if len(lit) == 0:
        return np.zeros(2, np.float32)
    shades = _CHROMA @ pixels[lit].T / grey[lit]
    palest = np.hypot(*shades).argsort()[: len(lit) // 3 + 1]
    tint = np.sort(shades[:, palest])[:, len(palest) // 2]  # `median` takes five times as long
    return tint if np.hypot(*tint) < _STRONGEST_TINT else np.zeros(2, np.float32)


@kernel
def _luma(channels: Array, grey: Array) -> None:
    """Fill in each pixel's grey level from its three successive `channels`."""
    for i in range(len(grey)):
        red, green, blue = channels[3 * i], channels[3 * i + 1], channels[3 * i + 2]
        level = _LUMA[0] * red + _LUMA[1] * green + _LUMA[2] * blue
        grey[i] = level if abs(level) < np.inf else np.float32(np.nan)


@kernel
def _beyond_tint(
    channels: Array, grey: Array, tint: Array, least: np.float32, overlay: Array
) -> None:
    """Mark and darken the pixels whose chroma exceeds `least`, also without the part of `tint`."""
    tint_u, tint_v = tint[0], tint[1]
    norm = max(tint_u * tint_u + tint_v * tint_v, np.float32(1e-12))
    for i in range(len(grey)):
        red, green, blue = channels[3 * i], channels[3 * i + 1], channels[3 * i + 2]
        u = _CHROMA[0, 0] * red + _CHROMA[0, 1] * green + _CHROMA[0, 2] * blue
        v = _CHROMA[1, 1] * green + _CHROMA[1, 2] * blue
        level = max((u * tint_u + v * tint_v) / norm, np.float32(0))
        level = min(level, np.float32(_TINT_RANGE) * grey[i])
        rest_u, rest_v = u - level * tint_u, v - level * tint_v
        chroma = min(u * u + v * v, rest_u * rest_u + rest_v * rest_v)
        overlay[i] = (chroma > least * least) & (grey[i] == grey[i])
        grey[i] = np.float32(min(red, green, blue)) if overlay[i] else grey[i]
