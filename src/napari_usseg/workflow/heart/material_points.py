"""Points that move with the tissue along the endocardium, as the strain of a segment needs.

The networks space their points evenly. The speckle shows how the tissue slips past them.
"""

import numpy as np

from napari_usseg.base.types import Array
from napari_usseg.prior import outlines as ol
from napari_usseg.workflow.heart.observations import Observations
from napari_usseg.workflow.heart.smoothing import solve_chain

_SLIP_WEIGHT = 200.0  # of the speckle's slip, beside even spacing. Chosen on the heart phantom.
_EVEN_SHARE = 0.01  # keeps any two points apart


def material_positions(cavities: Array, seen: Observations) -> Array:
    """Where each material point lies on each frame's smooth wall, as fractional vertex indices.

    `cavities` are (frames, POINTS) upright outlines. A smooth wall has twice their points.
    """
    wall = np.s_[: ol.SECOND_HINGE + 1]
    points = cavities[:, wall]
    tangents = np.gradient(points, axis=1) + 1e-12
    slips = ((seen.motion[1:, wall] - np.diff(points, axis=0)) / tangents[1:]).real
    # The hinges are anatomy, so slip there is the speckle's error, which its neighbours share.
    along = np.linspace(0, 1, points.shape[1])
    slips -= slips[:, :1] * (1 - along) + slips[:, -1:] * along
    weights = np.broadcast_to(_SLIP_WEIGHT * seen.links[1:, None], slips.shape)
    shifts = solve_chain(np.zeros(points.shape), np.ones(points.shape), slips, weights, np.zeros(1))
    even = np.arange(2 * ol.SECOND_HINGE + 1)
    shifts = shifts[:, even // 2] + shifts[:, (even + 1) // 2]
    positions = np.maximum.accumulate(np.clip(even + shifts, 0, even[-1]), axis=1)
    return positions + _EVEN_SHARE * (even - positions)


def points_along(walls: Array, positions: Array) -> Array:
    """The points of (frames, n, 2) open paths at (frames, m) fractional vertex indices."""
    edges = np.minimum(positions.astype(int), walls.shape[1] - 2)
    frames, share = np.arange(len(walls))[:, None], (positions - edges)[..., None]
    return (1 - share) * walls[frames, edges] + share * walls[frames, edges + 1]
