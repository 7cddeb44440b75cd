"""One smooth motion of the heart from all frames' observations, by robust least squares.

For each point x, the sum over frames t of three terms is minimised:

    w_t |x_t - z_t|^2                      z: the networks' outline, w: its precision
    m_t |x_t - x_(t-1) - u_t|^2            u: the speckle's motion, on the cavity only
    a_t |x_(t-1) - 2 x_t + x_(t+1)|^2      where the speckle shows that the frames are consecutive

The system is banded, and it treats all frames alike: none is a start.
"""

from dataclasses import dataclass

import numpy as np

from napari_usseg.base.jit import kernel
from napari_usseg.base.types import Array
from napari_usseg.prior import outlines as ol
from napari_usseg.prior.network.appearance import Fit
from napari_usseg.prior.structures import Structures
from napari_usseg.workflow.heart.fitting import distances
from napari_usseg.workflow.heart.observations import Observations

# Chosen on the cines of CAMUS patients 1 to 3 and on the heart phantom; see benchmarks/heart.py.
_MOTION_WEIGHT, _ACCELERATION_WEIGHT = 14.0, 2.0  # beside an outline of the usual error
_OUTLIER = 0.06  # object sizes from the smooth cavity, at which a frame's outline counts a quarter
_SUPPORT_DECAY = 0.93  # for each frame over which the speckle alone carries the outline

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


def smooth(
    fits: list[Fit], seen: Observations, presence: Array, structures: Structures
) -> SmoothOutlines:
    """Fuse the observations. `presence` says, from 0 to 1, which frames' fits lie on a heart."""
    observed = np.array([fit.outlines for fit in fits])
    spread = np.array([fit.spread for fit in fits])
    relative = (presence + 0.01) / (presence.max() + 0.01)
    precision = (np.median(spread[relative > 0.5]) / spread) ** 2 * relative[:, None, None]
    links = seen.links
    motion = (seen.motion * (links > 0)[:, None])[1:]
    by_motion = _LEAST_WEIGHT + _MOTION_WEIGHT * links[1:, None]
    unbroken = ~np.isin(np.arange(1, len(links) - 1), list(seen.breaks))
    by_acceleration = _ACCELERATION_WEIGHT * (links[1:-1] * links[2:] * unbroken)[:, None]
    agreement = with_median = _agreement_with_median(observed)
    sets = observed.copy()
    for _ in range(_ROUNDS):  # the cavity alone decides which frames are outliers
        weights = precision * agreement[:, None, None] + _LEAST_WEIGHT**2
        sets[:, 0] = solve_chain(observed[:, 0], weights[:, 0], motion, by_motion, by_acceleration)
        agreement = np.minimum(_agreement(distances(observed, sets)), with_median**0.5)
    for border in range(1, observed.shape[1]):
        at_rest = np.zeros_like(motion), np.array(_LEAST_WEIGHT)
        sets[:, border] = solve_chain(
            observed[:, border], weights[:, border], *at_rest, by_acceleration
        )
        # Points on the cavity's border, such as the atrium's base, stay there.
        shared, template = structures.shared[border] == 0, structures.template
        twins = np.abs(template[border, shared, None] - template[0]).argmin(axis=1)
        sets[:, border, shared] = observed[:, border, shared] + (sets - observed)[:, 0, twins]
    return SmoothOutlines(sets, agreement, _support(presence * np.minimum(4 * agreement, 1), links))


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
    solution = right.reshape(count, -1).astype(complex)
    _solve_banded(bands.reshape(3, count, -1), solution)
    return (solution if np.iscomplexobj(right) else solution.real).reshape(values.shape)


@kernel
def _solve_banded(bands: Array, right: Array) -> None:
    """Gaussian elimination in place, for each column of `right`. Entry (t + k, t) is `bands[k, t]`.

    The matrices are symmetric and definite, so they need no pivoting. Importing SciPy's solver
    takes longer than all the solving for a cine.
    """
    count, chains = right.shape
    for t in range(count):
        for k in range(1, min(3, count - t)):
            for chain in range(chains):
                factor = bands[k, t, chain] / bands[0, t, chain]
                right[t + k, chain] -= factor * right[t, chain]
                for j in range(3 - k):
                    bands[j, t + k, chain] -= factor * bands[k + j, t, chain]
    for t in range(count - 1, -1, -1):
        for chain in range(chains):
            for k in range(1, min(3, count - t)):
                right[t, chain] -= bands[k, t, chain] * right[t + k, chain]
            right[t, chain] *= 1 / bands[0, t, chain]


def _agreement(distance: Array) -> Array:
    return 1 / (1 + (distance / _OUTLIER) ** 2) ** 2


def _agreement_with_median(observed: Array) -> Array:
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
