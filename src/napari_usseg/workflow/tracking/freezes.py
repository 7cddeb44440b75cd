"""Find where a clip repeats its pictures: it is frozen, restarts or is played backward."""

import numpy as np
import scipy

from napari_usseg.base.jit import kernel
from napari_usseg.base.types import Array
from napari_usseg.geometry.window import Window
from napari_usseg.image.frame import Frame
from napari_usseg.measure.beats import RESTART, REVERSAL
from napari_usseg.measure.curve import runs_of

# Set by hand on scanners' clips of hearts and an artery, with and without a freeze.
_MARGIN = 0.2  # of the image's shorter side
_SAMPLES = 48  # along the longer side of the structure's surroundings
_IDENTICAL = 1e-4  # a change, in standard deviations of the grey levels, that is only rounding
_STILL = 0.12  # of the change while the picture moves: compression noise on one that stands still
_REFRESH = 0.5  # likewise, for the single frames in which a codec sends the picture anew
_CUT = 0.7  # a change to an unrelated picture, which says nothing about the motion
_LONGEST_HOLD = 2  # times as long as the clip's other pictures are shown

# The pictures on the two sides of a frame differ by 0.8 or more of their change from it, in CAMUS
# cines, a scanner's clip and the phantoms. A picture shown again differs by compression only.
_SAME_PICTURE = 0.5
_JUMP = 1.1  # times the largest change near it, where a loop begins again
_REACH = 3  # frames from one side of a reversal to the other, if its frame is shown twice


class FrameChanges:
    """How much the picture around a structure changes from each frame to the next."""

    def __init__(self, frame: Frame, points: Array) -> None:
        # The margin takes in tissue: a video's black lumen may not change for many frames.
        margin = _MARGIN * (frame.aspect * frame.shape).min()
        size = np.ptp(points * frame.aspect, axis=0).max() + 2 * margin
        self._window = Window.around(points, frame.aspect, max(size / _SAMPLES, 1), margin)
        self._waiting: dict[int, Array] = {}  # pictures with a neighbour that has not come yet
        self._first: Array | None = None
        self._from_first: dict[int, float] = {}
        self._added: set[int] = set()
        self._changes: dict[tuple[int, int], float] = {}

    def add(self, index: int, frame: Frame) -> None:
        """Note a frame, and compare it with those near it. Frames may come in any order."""
        if index in self._added:
            return
        self._added.add(index)
        picture = self._waiting[index] = frame.pick(self._window)
        if self._first is None:
            self._first = picture
        else:
            self._from_first[index] = _change(picture, self._first)
        for other in self._waiting.keys() & _near(index):
            if other != index:
                pair = min(index, other), max(index, other)
                self._changes[pair] = _change(picture, self._waiting[other])
            if self._added.issuperset(_near(other)):
                del self._waiting[other]

    def identical(self, first: int, second: int) -> bool:
        """Whether two neighbouring frames, both added already, show exactly the same picture."""
        return self._changes[min(first, second), max(first, second)] <= _IDENTICAL

    def frozen(self, count: int) -> Array:
        """Which of the `count` frames repeat the one before as part of a freeze."""
        return frozen_frames(self._steps(count))

    def breaks(self, count: int) -> dict[int, str]:
        """The frames at which the playback leaves the recording's order, as `find_beats` takes."""
        steps = self._steps(count)
        # A codec also makes pictures jump, so only a clip that shows its first one again is a loop.
        is_loop = any(
            change / _SAME_PICTURE < steps[index] < _CUT and steps[index] > _IDENTICAL
            for index, change in self._from_first.items()
        )
        restarts = dict.fromkeys(_jumps(steps).tolist() if is_loop else (), RESTART)
        return restarts | {index: REVERSAL for index in range(count) if self.reverses_at(index)}

    def reverses_at(self, index: int) -> bool:
        """Whether the pictures after a frame, which may be shown twice, are those before it."""
        for back, on in ((1, 1), (1, 2), (2, 1)):
            before, after = index - back, index + on
            least = max(self._between(before, after) / _SAME_PICTURE, _IDENTICAL)
            sides = self._between(before, before + 1), self._between(after - 1, after)
            if all(least < side < _CUT for side in sides):
                return True
        return False

    def _steps(self, count: int) -> Array:
        return np.array([self._between(index - 1, index) for index in range(count)])

    def _between(self, first: int, second: int) -> float:
        return self._changes.get((first, second), np.nan)


def _near(index: int) -> range:
    return range(index - _REACH, index + _REACH + 1)


@kernel
def _change(first: Array, second: Array) -> float:
    """The mean difference where both are known, in standard deviations; NaN if both are flat."""
    count = difference = sum_a = sum_b = squares_a = squares_b = 0.0
    for row in range(first.shape[0]):
        for col in range(first.shape[1]):
            a, b = np.float64(first[row, col]), np.float64(second[row, col])
            if not np.isnan(a + b):
                count, difference = count + 1, difference + abs(a - b)
                sum_a, sum_b = sum_a + a, sum_b + b
                squares_a, squares_b = squares_a + a * a, squares_b + b * b
    spread_a = max(squares_a / count - (sum_a / count) ** 2, 0.0) ** 0.5
    spread_b = max(squares_b / count - (sum_b / count) ** 2, 0.0) ** 0.5
    return 2 * difference / count / (spread_a + spread_b) if spread_a + spread_b > 0 else np.nan


def frozen_frames(changes: Array) -> Array:
    """Which frames are frozen, from each one's change since the frame before; NaN is unknown.

    A change of frame rate repeats frames too, now and then or all of them alike. That is no freeze.
    """
    repeats = _repeats(changes)
    picture = np.cumsum(~repeats) - 1
    holds = np.bincount(picture)
    others = np.sort(holds)[:-1]
    return repeats & (holds[picture] > _LONGEST_HOLD * (np.median(others) if len(others) else 1))


def _jumps(changes: Array) -> Array:
    """The frames that change more than any near them, not counting repeated pictures."""
    moving = np.flatnonzero(changes > _STILL * np.nanmax(changes, initial=0))
    if len(moving) <= _REACH:
        return moving[:0]
    others = np.arange(-_REACH, _REACH + 1) != 0
    around = scipy.ndimage.maximum_filter(changes[moving], footprint=others, mode="constant")
    return moving[changes[moving] > _JUMP * around]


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
    for start, stop in runs_of(quiet):
        run, split = slice(start, stop), moving.searchsorted(start)
        sides = (moving[:split][-3:], moving[split:][:3])
        around = max((np.median(changes[side]) for side in sides if len(side) == 3), default=0)
        repeats[run] |= np.median(changes[run]) <= _STILL * around
    before_a_hold = np.append(repeats[1:-1] & repeats[2:], (False, False))
    return repeats | (before_a_hold & (changes < _REFRESH * usual))
