"""Find the frames in which the picture stands still, because the scanner was frozen."""

import numpy as np

from napari_usseg.base.types import Array
from napari_usseg.geometry.window import Window
from napari_usseg.image.frame import Frame

_SAMPLES = 32  # along the longer side of the structure's surroundings
_IDENTICAL = 0.004  # a change, in standard deviations of the grey levels, that is only rounding
_STILL = 0.12  # of the clip's usual change: compression noise on a picture that stands still
_LONGEST_HOLD = 2  # times as long as the clip's other pictures are shown


class FrameChanges:
    """How much the picture around a structure changes from each frame to the next."""

    def __init__(self, points: Array, aspect: Array) -> None:
        size = max(np.ptp(points * aspect, axis=0).max(), _SAMPLES)
        self._window = Window.around(points, aspect, 1.4 * size / _SAMPLES, 0.2 * size)
        self._last: tuple[int, Array] | None = None
        self._changes: dict[int, float] = {}

    def add(self, index: int, frame: Frame) -> None:
        """Note a frame. It is compared with the one added before, if they are neighbours."""
        grey = frame.pick(self._window)
        if self._last is not None and abs(index - self._last[0]) == 1:
            known = np.isfinite(grey + self._last[1])
            here, there = grey[known], self._last[1][known]
            spread = (here.std() + there.std()) / 2 if here.size else 0
            change = np.abs(here - there).mean() / spread if spread else np.nan
            self._changes[max(index, self._last[0])] = float(change)
        self._last = index, grey

    def frozen(self, count: int) -> Array:
        """Which of the `count` frames repeat the one before as part of a freeze."""
        return frozen_frames(np.array([self._changes.get(i, np.nan) for i in range(count)]))


def frozen_frames(changes: Array) -> Array:
    """Which frames are frozen, from each one's change since the frame before; NaN is unknown.

    A change of frame rate repeats frames too, now and then or all of them alike. That is no freeze.
    """
    moving = changes[changes > _IDENTICAL]
    usual = np.quantile(moving, 0.9) if len(moving) else 0.0
    repeats = changes <= max(_IDENTICAL, _STILL * usual)
    picture = np.cumsum(~repeats) - 1
    holds = np.bincount(picture)
    others = np.sort(holds)[:-1]
    return repeats & (holds[picture] > _LONGEST_HOLD * (np.median(others) if len(others) else 1))
