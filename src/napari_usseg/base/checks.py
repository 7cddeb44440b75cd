"""Input checks. None of them reads every pixel of an image."""

from collections.abc import Collection
from typing import Any

import numpy as np

from napari_usseg.base.errors import InputError
from napari_usseg.base.types import Array, PixelAspect, Spacing

MAX_PIXEL_ASPECT = 20.0
SPACING_RANGE = (1e-6, 1e6)


def as_numbers(value: object, name: str) -> Array:
    """Return `value` as an array of real numbers, without a copy where it already is one."""
    try:
        array = np.asarray(value)
    except ValueError:
        raise InputError(f"The {name} is not a regular array of numbers.") from None
    if array.dtype.kind not in "buif":
        raise InputError(f"The {name} must hold real numbers, not {array.dtype.name} values.")
    return array


def check_image(image: object, name: str = "image") -> Array:
    """Return one frame: (rows, cols) grey, or (rows, cols, 3 or 4) colour."""
    array = as_numbers(image, name)
    if array.ndim != 2 and not (array.ndim == 3 and array.shape[2] in (3, 4)):
        raise InputError(f"The {name} must be one 2D frame, but its shape is {array.shape}.")
    if array.size == 0:
        raise InputError(f"The {name} has no pixels: its shape is {array.shape}.")
    return array


def check_mask(mask: object, shape: tuple[int, ...] | None = None, name: str = "mask") -> Array:
    """Return a 2D boolean mask of the non-zero values; NaN counts as zero."""
    array = as_numbers(mask, name)
    if array.ndim != 2:
        raise InputError(f"The {name} must be 2D, but its shape is {array.shape}.")
    if shape is not None and array.shape != tuple(shape):
        raise InputError(f"The {name} has shape {array.shape}, but the image has {tuple(shape)}.")
    if array.dtype.kind == "f":
        return np.abs(array) > 0
    return array.astype(bool, copy=False)


def check_points(points: object, name: str) -> Array:
    """Return finite (n, 2) float coordinates."""
    array = as_numbers(points, name).astype(np.float64, order="C")
    if array.size == 0:
        return array.reshape(0, 2)
    if array.ndim != 2 or array.shape[1] != 2:
        raise InputError(f"The {name} must be (row, column) pairs, not of shape {array.shape}.")
    if not np.isfinite(array).all():
        raise InputError(f"A coordinate of the {name} is NaN or infinite.")
    return array


def check_spacing(spacing: Any) -> Spacing | None:
    """Return (row_mm, col_mm) from a pair or one number; None for None or a `PixelAspect`."""
    if spacing is None or isinstance(spacing, PixelAspect):
        return None
    array = as_numbers(spacing, "spacing").astype(np.float64)
    if array.shape not in ((), (2,)) or not (np.isfinite(array) & (array > 0)).all():
        raise InputError(f"The spacing must be one or two positive numbers, not {spacing!r}.")
    if array.min() < SPACING_RANGE[0] or array.max() > SPACING_RANGE[1]:
        raise InputError(f"The spacing {spacing!r} is no plausible pixel size in millimetres.")
    if array.max() > MAX_PIXEL_ASPECT * array.min():
        raise InputError(
            f"The spacing {spacing!r} makes pixels over {MAX_PIXEL_ASPECT:g} times as long as wide."
        )
    return float(array.flat[0]), float(array.flat[-1])


def pixel_size(spacing: Any) -> Array:
    """A pixel's (height, width): millimetres, or without a calibration its shorter side is 1."""
    if isinstance(spacing, PixelAspect):
        return np.array(spacing) / min(spacing)
    return np.array(check_spacing(spacing) or (1.0, 1.0))


def check_scales(spacing: Any, count: int) -> list[Spacing | None]:
    """Return a spacing or `PixelAspect` for each of `count` images, from one for all or one each.

    Two bare numbers always mean (row_mm, col_mm), also when there are two images.
    """
    single = spacing is None or np.isscalar(spacing) or getattr(spacing, "ndim", 1) == 0
    if single or (len(spacing) == 2 and all(np.isscalar(value) for value in spacing)):
        spacing = [spacing] * count
    if len(spacing) != count:
        raise InputError(f"There are {len(spacing)} spacings for {count} images.")
    return [each if isinstance(each, PixelAspect) else check_spacing(each) for each in spacing]


def check_spacings(spacing: Any, count: int) -> list[Spacing | None]:
    """`check_scales`, with None for each image that has no size in millimetres."""
    return [check_spacing(each) for each in check_scales(spacing, count)]


def check_choice(value: object, choices: Collection[str], name: str) -> None:
    """Refuse a `value` that is not among `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"The {name} must be one of {', '.join(choices)}, not {value!r}.")
