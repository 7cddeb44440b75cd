"""Find the frames in which the picture stands still, because the scanner was frozen."""

import numpy as np
import scipy

from napari_usseg.base.types import Array
from napari_usseg.geometry.window import Window
from napari_usseg.image.frame import Frame

# Set by hand on scanners' clips of hearts and an artery, with and without a freeze.
_MARGIN = 0.2  # of the image's shorter side
_SAMPLES = 48  # along the longer side of the structure's surroundings
_IDENTICAL = 1e-4  # a change, in standard deviations of the grey levels, that is only rounding
_STILL = 0.12  # of the change while the picture moves: compression noise on one that stands still
_REFRESH = 0.5  # likewise, for the single frames in which a codec sends the picture anew
_CUT = 0.7  # a change to an unrelated picture, which says nothing about the motion
_LONGEST_HOLD = 2  # times as long as the clip's other pictures are shown


class FrameChanges:
    """How much the picture around a structure changes from each frame to the next."""

    def __init__(self, frame: Frame, points: Array) -> None:
        # The margin takes in tissue: a video's black lumen may not change for many frames.
        margin = _MARGIN * (frame.aspect * frame.shape).min()
        size = np.ptp(points * frame.aspect, axis=0).max() + 2 * margin
        self._window = Window.around(points, frame.aspect, max(size / _SAMPLES, 1), margin)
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

    def identical(self, first: int, second: int) -> bool:
        """Whether two neighbouring frames, both added already, show exactly the same picture."""
        return self._changes[max(first, second)] <= _IDENTICAL

    def frozen(self, count: int) -> Array:
        """Which of the `count` frames repeat the one before as part of a freeze."""
        return frozen_frames(np.array([self._changes.get(i, np.nan) for i in range(count)]))


def frozen_frames(changes: Array) -> Array:
    """Which frames are frozen, from each one's change since the frame before; NaN is unknown.

    A change of frame rate repeats frames too, now and then or all of them alike. That is no freeze.
    """
    repeats = _repeats(changes)
    picture = np.cumsum(~repeats) - 1
    holds = np.bincount(picture)
    others = np.sort(holds)[:-1]
    return repeats & (holds[picture] > _LONGEST_HOLD * (np.median(others) if len(others) else 1))


def _repeats(changes: Array) -> Array:
    """Which frames show the picture of the frame before, exactly or but for compression."""
    changes = np.where(changes < _CUT, changes, np.nan)
    repeats = changes <= _IDENTICAL
    if not (changes > _IDENTICAL).any():
        return repeats
    usual = np.quantile(changes[changes > _IDENTICAL], 0.9)
    quiet = changes <= _STILL * usual
    moving = np.flatnonzero(changes > _STILL * usual)
    # A vessel at rest is quiet too, but it slows down gradually. A freeze begins or ends at once.
    for (run,) in scipy.ndimage.find_objects(scipy.ndimage.label(quiet)[0]):
        split = moving.searchsorted(run.start)
        sides = (moving[:split][-3:], moving[split:][:3])
        around = max((np.median(changes[side]) for side in sides if len(side) == 3), default=0)
        repeats[run] |= np.median(changes[run]) <= _STILL * around
    before_a_hold = np.append(repeats[1:-1] & repeats[2:], (False, False))
    return repeats | (before_a_hold & (changes < _REFRESH * usual))
