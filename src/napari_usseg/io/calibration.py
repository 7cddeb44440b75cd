"""The units that files name, and which of their scales and frame times can be believed."""

import math

from napari_usseg.base.checks import MAX_PIXEL_ASPECT
from napari_usseg.base.types import PixelAspect, Spacing

SPACING_RANGE_MM = (0.001, 5.0)
FRAME_TIME_RANGE_S = (5e-5, 2.0)
_SQUARE = 1e-3  # sides that differ by less were rounded

_SECONDS = {
    **dict.fromkeys(("us", "µs", "μs", "usec", "microsecond", "microseconds"), 1e-6),
    **dict.fromkeys(("ms", "msec", "millisecond", "milliseconds"), 1e-3),
    **dict.fromkeys(("s", "sec", "second", "seconds"), 1.0),
    **dict.fromkeys(("min", "minute", "minutes"), 60.0),
}
_MILLIMETRES = {
    "nm": 1e-6,
    **dict.fromkeys(("um", "µm", "μm", "\\u00b5m", "micron", "microns"), 1e-3),
    **dict.fromkeys(("micrometer", "micrometers"), 1e-3),
    **dict.fromkeys(("mm", "millimeter", "millimeters"), 1.0),
    **dict.fromkeys(("cm", "centimeter", "centimeters"), 10.0),
    **dict.fromkeys(("m", "meter", "meters"), 1e3),
}


def plausible_spacing(row_mm: float, col_mm: float) -> Spacing | None:
    """The spacing, or None if no scanner gives it. Writers put 1 x 1 where they know none."""
    low, high = SPACING_RANGE_MM
    if not (low <= row_mm <= high and low <= col_mm <= high):
        return None
    if math.isclose(row_mm, 1, abs_tol=1e-6) and math.isclose(col_mm, 1, abs_tol=1e-6):
        return None
    if max(row_mm, col_mm) > MAX_PIXEL_ASPECT * min(row_mm, col_mm):
        return None
    return float(row_mm), float(col_mm)


def pixel_aspect(height: float, width: float) -> PixelAspect | None:
    """A pixel's shape, its shorter side being 1; None if it is square or no scanner gives it."""
    short, long = sorted((float(height), float(width)))
    if not (short > 0 and short * (1 + _SQUARE) < long <= short * MAX_PIXEL_ASPECT < math.inf):
        return None
    return PixelAspect((float(height) / short, float(width) / short))


def plausible_frame_time(seconds: float) -> float | None:
    """The time between frames, or None if no scanner gives it. Exactly 1 is a placeholder."""
    low, high = FRAME_TIME_RANGE_S
    return float(seconds) if low <= seconds <= high and seconds != 1 else None


def seconds_per(unit: str) -> float:
    """The duration of a unit as files name it; NaN for one that is no time."""
    return _SECONDS.get(unit.strip().lower(), math.nan)


def millimetres_per(unit: str) -> float:
    """The length of a unit as files name it; NaN for one that is no length."""
    return _MILLIMETRES.get(unit.strip().lower().replace("metre", "meter"), math.nan)
