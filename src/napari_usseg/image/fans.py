"""Tell apart the fans of a dual or quad display whose file declares no panes."""

import numpy as np

from napari_usseg.base.types import Array
from napari_usseg.image.grid import hull_of
from napari_usseg.image.probe import probe_side
from napari_usseg.image.screen import Screen

# Set by hand, on echoes that were put side by side.
_WAIST = 0.85  # the most samples on a line between two fans, beside the fullest line of either
_MOST_CUTS = 2


def separate_fans(scan: Array, screen: Screen, cuts: int = _MOST_CUTS) -> tuple[Array, ...]:
    """The convex outline of each fan in pixels, if the samples `scan` are two to four of them.

    A shadow also parts a scan, but its halves are no fans: they are not symmetric.
    """
    for axis in (0, 1):
        if (at := _waist(scan.sum(axis=1 - axis))) is None:
            continue
        before = np.expand_dims(np.arange(scan.shape[axis]) < at, 1 - axis)
        first = _fans(scan & before, screen, cuts - 1)
        if first and (second := _fans(scan & ~before, screen, cuts - 1)):
            return first + second
    return ()


def _fans(scan: Array, screen: Screen, cuts: int) -> tuple[Array, ...]:
    if cuts and (parts := separate_fans(scan, screen, cuts)):
        return parts
    outline = screen.to_pixels(hull_of(scan))
    return (outline,) if len(outline) > 2 and probe_side(outline, np.ones(2)) is not None else ()


def _waist(counts: Array) -> int | None:
    """The emptiest line in the middle half of a scan, if lines on both sides are fuller."""
    (filled,) = counts.nonzero()
    quarter = (filled[-1] - filled[0]) // 4
    start = filled[0] + quarter
    middle = counts[start : filled[-1] + 1 - quarter]
    at = start + int(middle.argmin())
    fullest = min(counts[: at + 1].max(), counts[at:].max())
    return int(at) if counts[at] < _WAIST * fullest else None
