"""Tell apart the fans of a dual or quad display whose file declares no panes."""

import numpy as np

from napari_usseg.base.types import Array
from napari_usseg.image.grid import hull_of
from napari_usseg.image.probe import probe_side
from napari_usseg.image.screen import Screen

# Set by hand, on echoes that were put side by side.
_WAIST = 0.85  # the greatest width of a line between two fans, beside the widest line of either
_ALIKE = 0.75  # the least width or height of one fan, beside that of another
_MOST_CUTS = 2


def separate_fans(scan: Array, screen: Screen, cuts: int = _MOST_CUTS) -> tuple[Array, ...]:
    """The convex outline of each fan in pixels, if the samples `scan` are two to four of them.

    A shadow or black blood also parts a scan, but not into symmetric fans of about one size.
    """
    for axis in (0, 1):
        if (at := _waist(_widths(scan.swapaxes(0, axis)))) is None:
            continue
        before = np.expand_dims(np.arange(scan.shape[axis]) < at, 1 - axis)
        first = _fans(scan & before, screen, cuts - 1)
        if first and (second := _fans(scan & ~before, screen, cuts - 1)):
            sizes = np.array([np.ptp(fan, axis=0) for fan in first + second])
            if (sizes >= _ALIKE * sizes.max(axis=0)).all():
                return first + second
    return ()


def _fans(scan: Array, screen: Screen, cuts: int) -> tuple[Array, ...]:
    if cuts and (parts := separate_fans(scan, screen, cuts)):
        return parts
    outline = screen.to_pixels(hull_of(scan))
    return (outline,) if len(outline) > 2 and probe_side(outline, np.ones(2)) is not None else ()


def _widths(scan: Array) -> Array:
    """The length of each row from its first sample to its last, so that black blood counts."""
    return scan.any(axis=1) * (scan.shape[1] - scan.argmax(axis=1) - scan[:, ::-1].argmax(axis=1))


def _waist(widths: Array) -> int | None:
    """The narrowest line in the middle half of a scan, if lines on both sides are wider."""
    (filled,) = widths.nonzero()
    quarter = (filled[-1] - filled[0]) // 4
    start = filled[0] + quarter
    middle = widths[start : filled[-1] + 1 - quarter]
    at = start + int(middle.argmin())
    widest = min(widths[: at + 1].max(), widths[at:].max())
    return int(at) if widths[at] < _WAIST * widest else None
