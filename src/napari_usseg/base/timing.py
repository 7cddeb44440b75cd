"""The times of a cine's frames, which need not be evenly spaced."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from napari_usseg.base.checks import as_numbers
from napari_usseg.base.errors import InputError
from napari_usseg.base.types import Array

_ROUNDING_S = 1.001e-3  # many files state times in whole milliseconds
_ROUNDING_STEPS = 0.1


class UnevenFrameTime(float):
    """The median step of unevenly spaced frames, which carries the time of each as `times`.

    Code that hands on a scan's `frame_time` thus hands on every frame's time. Arithmetic gives a
    plain float.
    """

    times: Array

    def __new__(cls, times: Array) -> "UnevenFrameTime":
        """`times` are increasing seconds, one for each frame."""
        step = super().__new__(cls, np.median(np.diff(times)))
        step.times = times
        return step

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.times,)


def frame_time_of(times: Array) -> float:
    """The step of two or more increasing `times`: an `UnevenFrameTime` unless they are even."""
    even, step = np.linspace(times[0], times[-1], len(times), retstep=True)
    if np.abs(times - even).max() <= min(_ROUNDING_S, _ROUNDING_STEPS * step):
        return float(step)
    return UnevenFrameTime(times)


def times_of(frame_time: float | ArrayLike, count: int) -> Array:
    """The seconds of the first `count` frames, from one step or from a time for each frame."""
    if isinstance(frame_time, UnevenFrameTime):
        frame_time = frame_time.times
    times = as_numbers(frame_time, "frame time").astype(np.float64)
    if times.ndim == 0:
        if not 0 < times < np.inf:
            raise InputError(f"The frame time must be a positive number, not {frame_time!r}.")
        return np.arange(count) * times
    if times.ndim > 1 or not np.isfinite(times).all() or (np.diff(times) <= 0).any():
        raise InputError("The frame times must be increasing seconds, one for each frame.")
    if len(times) < count:
        raise InputError(f"There are {len(times)} frame times, so frame {count - 1} has none.")
    return times[:count]
