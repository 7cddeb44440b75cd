"""One smooth motion of the heart from all frames' observations, by robust least squares.

For each point x, the sum over frames t of three terms is minimised:

    w_t |x_t - z_t|^2                      z: the networks' outline, w: its precision
    m_t |x_t - x_(t-1) - u_t|^2            u: the speckle's motion, on the cavity only
    a_t |x_(t-1) - 2 x_t + x_(t+1)|^2      where the speckle shows that the frames are consecutive

The system is banded, and it treats all frames alike: none is a start.
"""

from dataclasses import dataclass

import numpy as np
import scipy

from napari_usseg.base.types import Array
from napari_usseg.prior import outlines as ol
from napari_usseg.workflow.heart.observations import Observations, distances

# Chosen on the cines of CAMUS patients 1 to 3 and on the heart phantom; see benchmarks/heart.py.
_MOTION_WEIGHT, _ACCELERATION_WEIGHT = 14.0, 2.0  # beside an outline of the usual error
_UNRELATED, _RELATED = 0.45, 0.6  # correlations of speckle: by chance, and in consecutive frames
_OUTLIER = 0.06  # object sizes from the smooth cavity, at which a frame's outline counts a quarter
_SUPPORT_DECAY = 0.93  # for each frame over which the speckle alone carries the outline
_SLIP_WEIGHT = 200.0  # of the speckle's motion along the wall, beside even spacing

_ROUNDS = 4
_LEAST_WEIGHT = 1e-4  # keeps the system definite, and bridges frames without evidence


@dataclass(frozen=True)
class SmoothOutlines:
    """Axis 0 is the frame.

    Attributes
    ----------
    sets : (frames, borders, POINTS) complex array
    agreement : (frames,) array
        From 0 to 1: how far the networks' own outline was believed.
    support : (frames,) array
        From 0 to 1: how surely the heart was seen, here or in a frame that speckle links to it.
    """

    sets: Array
    agreement: Array
    support: Array


def smooth(seen: Observations, presence: Array) -> SmoothOutlines:
    """Fuse the observations. `presence` says, from 0 to 1, which frames' fits lie on a heart."""
    observed = np.array([fit.outlines for fit in seen.fits])
    spread = np.array([fit.spread for fit in seen.fits])
    relative = (presence + 0.01) / (presence.max() + 0.01)
    precision = (np.median(spread[relative > 0.5]) / spread) ** 2 * relative[:, None, None]
    links = links_of(seen)
    motion, by_motion = np.zeros_like(observed), np.full(observed.shape, _LEAST_WEIGHT)
    motion[:, 0] = seen.motion * (links > 0)[:, None]
    by_motion[:, 0] += _MOTION_WEIGHT * links[:, None]
    by_acceleration = _ACCELERATION_WEIGHT * (links[1:-1] * links[2:])[:, None, None]
    agreement = with_median = _first_agreement(observed)
    for _ in range(_ROUNDS):
        weights = precision * agreement[:, None, None] + _LEAST_WEIGHT**2
        sets = solve_chain(observed, weights, motion[1:], by_motion[1:], by_acceleration)
        agreement = np.minimum(_agreement(distances(observed, sets)), with_median**0.5)
    return SmoothOutlines(sets, agreement, _support(presence * np.minimum(4 * agreement, 1), links))


def links_of(seen: Observations) -> Array:
    """From 0 to 1: how surely each frame's speckle continues that of the frame before."""
    links = np.interp(seen.correlation, (_UNRELATED, _RELATED), (0, 1))
    return links * (len(links) > 2)  # two frames are two stills


def is_linked(seen: Observations, first: int, last: int) -> bool:
    """Whether these frames are a cine's, and not stills whose speckle has nothing in common."""
    return last - first > 1 and bool(np.median(links_of(seen)[first + 1 : last + 1]) > 0.5)


def material_points(sets: Array, walls: Array, seen: Observations) -> Array:
    """The (frames, n, 2) `walls`, from hinge to hinge, as points that move with the tissue.

    The networks space the points of the cavities in `sets` evenly. The speckle shows how the
    tissue slips past them.
    """
    wall = np.s_[: ol.SECOND_HINGE + 1]
    points = sets[:, 0, wall]
    tangents = np.gradient(points, axis=1) + 1e-12
    slips = ((seen.motion[1:, wall] - np.diff(points, axis=0)) / tangents[1:]).real
    # The hinges are anatomy, so slip there is the speckle's error, which its neighbours share.
    along = np.linspace(0, 1, points.shape[1])
    slips -= slips[:, :1] * (1 - along) + slips[:, -1:] * along
    weights = np.broadcast_to(_SLIP_WEIGHT * links_of(seen)[1:, None], slips.shape)
    shifts = solve_chain(np.zeros(points.shape), np.ones(points.shape), slips, weights, np.zeros(1))
    fine, moved = np.linspace(0, 1, walls.shape[1]), []
    for shift, row in zip(shifts / ol.SECOND_HINGE, ol.as_complex(walls), strict=True):
        places = np.maximum.accumulate(np.clip(fine + np.interp(fine, along, shift), 0, 1))
        moved.append(np.interp(0.99 * places + 0.01 * fine, fine, row))  # no two coincide
    return ol.as_points(np.array(moved))


def solve_chain(
    values: Array, weights: Array, steps: Array, step_weights: Array, bend_weights: Array
) -> Array:
    """The minimiser of the module's three terms along axis 0, for every other index at once.

    `steps` has one frame fewer than `values`, and `bend_weights` broadcasts to two fewer.
    """
    count = len(values)
    bands, right = np.zeros((3, *values.shape)), weights * values
    bands[0] += weights
    bands[0, 1:] += step_weights
    bands[0, :-1] += step_weights
    bands[1, :-1] -= step_weights
    right[1:] += step_weights * steps
    right[:-1] -= step_weights * steps
    if count > 2:
        stencil = (1, -2, 1)
        for i in range(3):
            for j in range(i, 3):
                bands[j - i, i : count - 2 + i] += stencil[i] * stencil[j] * bend_weights
    # The chains follow one another in one system, with zeros where one ends.
    flat = np.moveaxis(right, 0, -1).ravel()
    parts = scipy.linalg.solveh_banded(
        np.moveaxis(bands, 1, -1).reshape(3, -1), np.c_[flat.real, flat.imag], lower=True
    )
    solution = parts @ (1, 1j) if np.iscomplexobj(right) else parts[:, 0]
    return np.moveaxis(solution.reshape(*values.shape[1:], count), -1, 0)


def _agreement(distance: Array) -> Array:
    return 1 / (1 + (distance / _OUTLIER) ** 2) ** 2


def _first_agreement(observed: Array) -> Array:
    """Agreement with the median of five frames, which one or two bad frames cannot move."""
    if len(observed) < 5:
        return np.ones(len(observed))
    padded = np.pad(ol.as_points(observed[:, :1]), ((2, 2), *[(0, 0)] * 3), mode="reflect")
    windows = np.lib.stride_tricks.sliding_window_view(padded, 5, axis=0)
    return _agreement(distances(observed, ol.as_complex(np.median(windows, axis=-1))))


def _support(own: Array, links: Array) -> Array:
    """Each frame's own support, or a neighbour's where the speckle carries it there."""
    support, carried = own.copy(), _SUPPORT_DECAY * np.minimum(2 * links, 1)
    for frame in range(1, len(own)):
        support[frame] = max(support[frame], support[frame - 1] * carried[frame])
    for frame in range(len(own) - 1, 0, -1):
        support[frame - 1] = max(support[frame - 1], support[frame] * carried[frame])
    return support
