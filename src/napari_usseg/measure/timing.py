"""The time of each frame."""

import numpy as np
from numpy.typing import ArrayLike

from napari_usseg.base.checks import as_numbers
from napari_usseg.base.errors import InputError
from napari_usseg.base.types import Array


def times_of(frames: ArrayLike, frame_time: ArrayLike | None) -> Array | None:
    """The times of `frames` in seconds, from one frame time or a time for each frame of the cine."""
    if frame_time is None:
        return None
    numbers = np.asarray(frames, dtype=int)
    times = as_numbers(frame_time, "frame time").astype(np.float64)
    if times.ndim == 0:
        if not 0 < times < np.inf:
            raise InputError(f"The frame time must be a positive number, not {frame_time!r}.")
        return numbers * times
    if times.ndim != 1 or not np.isfinite(times).all() or (np.diff(times) <= 0).any():
        raise InputError("The frame times must be one number a frame, each later than the last.")
    if (beyond := numbers[(numbers < 0) | (numbers >= len(times))]).size:
        raise InputError(f"There are {len(times)} frame times, so frame {beyond[0]} has none.")
    return times[numbers]
