"""Find the hollow under a curved probe, which the convex hull of the echoes takes in."""

import numpy as np

from napari_usseg.base.types import Array
from napari_usseg.geometry.contours import anticlockwise, edge_lengths, following
from napari_usseg.image.screen import Screen

# Set by hand, on generated screens, scanners' sample files and the training stills.
_CHORDS = 0.08, 0.8  # of the scan's longer side
_TILT = np.tan(np.radians(8))  # of a chord, against the rows or the columns
_OFF_AXIS = 0.1  # of the scan's width, from the chord's middle to the scan's
_SHALLOWEST = 1.5  # samples
_ON_ARC = 0.3  # the least share of the first echoes that lie on the arc
_FLANK_ERROR = np.radians(15)
_ALONG = np.linspace(-0.85, 0.85, 18)  # half chords from the middle
_VERTICES = 17


def hollow_of(outline: Array, screen: Screen) -> Array | None:
    """The circular segment between the probe's face and the convex `outline` of a fan, if any.

    Its vertices run along the arc. A dark cavity at the scan's edge is no hollow: the flanks do
    not spread from its centre.
    """
    shares = edge_lengths(outline) / np.ptp(outline, axis=0).max()
    halves = (following(outline) - outline) / 2
    is_level = np.abs(halves).min(axis=1) < _TILT * np.abs(halves).max(axis=1)
    for edge in np.flatnonzero(is_level & (_CHORDS[0] < shares) & (shares < _CHORDS[1])):
        if (hollow := _under_chord(outline[edge], halves[edge], outline, screen)) is not None:
            return hollow
    return None


def _under_chord(start: Array, half: Array, outline: Array, screen: Screen) -> Array | None:
    """The hollow within the edge of `outline` that runs from `start` by twice `half`, if any."""
    sample = max(screen.rows[-1] / len(screen.rows), screen.cols[-1] / len(screen.cols), 1)
    middle, length = start + half, np.hypot(*half)
    axes = np.array([half, half[::-1] * (-1, 1)]) / length  # along the chord, and inward
    sides = (outline - middle) @ axes[0]
    if abs(sides.min() + sides.max()) / 2 > _OFF_AXIS * np.ptp(sides):
        return None
    if not _is_blank(screen, middle + _SHALLOWEST * sample * axes[1:]):
        return None
    steps = np.arange(sample / 2, length, sample / 2)
    rays = middle + _ALONG[:, None, None] * half + steps[:, None] * axes[1]
    depths = steps[_is_blank(screen, rays).argmin(axis=1)]
    if (circle := _fit_circle(_ALONG * length, depths, sample)) is None:
        return None
    behind, radius = circle
    centre, angle = middle - behind * axes[1], np.arccos(behind / radius)
    far = outline[np.hypot(*(outline - centre).T) > 1.5 * radius] - centre
    if not len(far) or abs(np.ptp(np.arctan2(*(axes @ far.T))) / 2 - angle) > _FLANK_ERROR:
        return None
    arc = np.linspace(-angle, angle, _VERTICES)
    return anticlockwise(centre + radius * np.c_[np.sin(arc), np.cos(arc)] @ axes)


def _fit_circle(along: Array, depths: Array, sample: float) -> tuple[float, float] | None:
    """How far behind the chord's middle the face's centre lies, and its radius; None for no arc.

    Black tissue only deepens the first echoes, so many lie on the circle and none within it.
    """
    squares = along**2 + depths**2
    deeper, other = np.nonzero(depths[:, None] > depths)  # each pair gives a circle
    behind = (squares[other] - squares[deeper]) / (2 * (depths[deeper] - depths[other]))
    distances = np.hypot(along, depths + behind[:, None])
    radii = np.hypot(along[deeper], depths[deeper] + behind)
    gaps = (distances - radii[:, None]) / sample
    scores = np.maximum(1 - gaps**2, 0).mean(axis=1)
    scores *= (behind >= 0) & (radii - behind > _SHALLOWEST * sample) & (gaps > -1.5).all(axis=1)
    if scores.max(initial=0) < _ON_ARC:
        return None
    return behind[scores.argmax()], radii[scores.argmax()]


def _is_blank(screen: Screen, points: Array) -> Array:
    """Whether the sample nearest to each of (..., 2) pixels shows no echo."""
    rows, cols = np.rint(screen.to_grid(points.reshape(-1, 2))).astype(int).T
    return screen.blank[rows, cols].reshape(points.shape[:-1])
