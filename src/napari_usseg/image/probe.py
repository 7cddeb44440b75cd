"""Tell from a fan's outline on which side of the display the probe is."""

import numpy as np

from napari_usseg.base.types import Array
from napari_usseg.geometry.contours import centroid, edge_lengths, following, nearest_on

# Set by hand, on generated screens and scanners' sample files.
_SAME_DIRECTION = np.cos(np.radians(5))
_SHORTEST_FLANK = 0.07  # of the perimeter
_ASYMMETRY = 0.015  # of the perimeter: the mean distance between a fan and its mirror image


def probe_side(sector: Array, aspect: Array) -> Array | None:
    """The unit (row, column) direction from a fan's centre to the probe, in isotropic units.

    It is where two straight flanks converge that mirror each other, as on a display with the
    probe at the top, the bottom or a side. Any other sector gives None.
    """
    outline = sector * aspect
    lengths = edge_lengths(outline)
    outward = (following(outline) - outline)[:, ::-1] * (1, -1) / lengths[:, None]
    # Upright and level edges are where the screen cuts the fan off.
    oblique = lengths * (np.abs(outward).max(axis=1) < _SAME_DIRECTION)
    perimeter = lengths.sum()
    best, side = _SHORTEST_FLANK * perimeter, None
    if oblique.sum() <= best:
        return None
    outline -= centroid(outline)
    straight = (outward @ outward.T > _SAME_DIRECTION) @ oblique
    for axis, direction in enumerate(np.eye(2)):
        mirror = 2 * direction - 1
        partner = ((outward * mirror) @ outward.T > _SAME_DIRECTION) @ oblique
        flanks, facing = np.minimum(straight, partner), outward[:, axis]
        lead = (flanks * (facing > 0)).max() - (flanks * (facing < 0)).max()
        if abs(lead) <= best:
            continue
        if nearest_on(outline, outline * mirror)[0].mean() < _ASYMMETRY * perimeter:
            best, side = abs(lead), np.sign(lead) * direction
    return side
