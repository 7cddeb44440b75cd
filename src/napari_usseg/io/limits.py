"""Size limits, decoder errors, and the ranges of plausible calibrations."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from napari_usseg.base.checks import MAX_PIXEL_ASPECT
from napari_usseg.base.errors import InputError
from napari_usseg.base.types import PixelAspect, Spacing

MAX_FRAME_PIXELS = 8192 * 8192
MAX_FRAMES = 50_000
MAX_VOLUME_BYTES = 4 << 30
SPACING_RANGE_MM = (0.001, 5.0)
FRAME_TIME_RANGE_S = (5e-5, 2.0)
_SQUARE = 1e-3  # sides that differ by less were rounded
MOST_CHANNELS = 4
"""More channels than this are the frames of a stack that was saved without its axes."""
FEW_VALUES = 16
"""A picture with no more values holds class numbers, whatever colours it is shown in."""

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


def check_size(name: str, frames: int, rows: int, cols: int) -> None:
    """Refuse what the header of the file `name` claims, if it is empty or past a limit."""
    if min(frames, rows, cols) < 1:
        raise InputError(f"{name} holds no pixels.")
    if rows * cols > MAX_FRAME_PIXELS:
        raise InputError(
            f"{name} claims frames of {rows} x {cols} pixels; "
            f"the limit is {MAX_FRAME_PIXELS:,} pixels a frame."
        )
    if frames > MAX_FRAMES:
        raise InputError(f"{name} claims {frames:,} frames; the limit is {MAX_FRAMES:,}.")


def truncated(path: Path) -> InputError:
    """The error for a file that ends before its pixels do."""
    return InputError(f"{path.name} is truncated: it ends before its last pixel.")


@contextmanager
def decoding(path: Path) -> Iterator[None]:
    """Turn whatever a decoder raises into an `InputError` that names the file."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # decoders raise every kind of error on damaged input
        reason = (str(error).strip() or type(error).__name__).splitlines()[-1].strip(" .")
        raise InputError(f"{path.name} cannot be read; it may be damaged ({reason}).") from error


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
