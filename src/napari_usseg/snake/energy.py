"""The snake's energy at one level (eq. 9), tabulated over the positions that each node may take.

Positions are (n, m, 2): m for each of the n nodes of an anticlockwise contour. They are in blocks
of the level, measured from the corner of the first block. A table is (n, m, m, m): entry
[i, a, b, c] is node i's share of the energy when nodes i - 1, i and i + 1 take their positions a,
b and c (eq. 6).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from napari_usseg.base.jit import kernel
from napari_usseg.base.types import Array, Shape
from napari_usseg.speckle.labelling import block_sums

BAND = 2
"""N_in and N_out of eq. 4, as in Fig. 1."""

_SHORTEST_EDGE = 0.05  # blocks; coincident nodes have no angle
_FORBIDDEN = 1e9

ExternalTerm: TypeAlias = Callable[[Array, Array, Array, float], None]
"""`term(table, positions, maps, weight)` adds its energy to the table."""


@dataclass(frozen=True)
class Energy:
    """Eq. 9 on a grid of `shape`.

    Attributes
    ----------
    shape : (rows, cols)
    internal : callable
        E_int, from the cosine of the turning angle at a node.
    bending : float
        The weight of E_int.
    external : sequence of (term, maps, weight)
        The parts of E_ext.
    """

    shape: Shape
    internal: Callable[[Array], Array]
    bending: float
    external: Sequence[tuple[ExternalTerm, Array, float]] = ()

    def table(self, positions: Array, curvature: bool = True) -> Array:
        """The energy's table; without `curvature`, that of E_ext alone."""
        cosines, table = _turns(positions)
        if curvature:
            table += self.bending * self.internal(cosines)
        for term, maps, weight in self.external:
            term(table, positions, maps, weight)
        return table

    def __call__(self, contour: Array) -> float:
        """The energy of an (n, 2) contour."""
        return float(self.table(np.ascontiguousarray(contour)[:, None]).sum())


def turning_angle(cosines: Array) -> Array:
    """Eq. 2: the angle between the two edges at a node."""
    return np.arccos(np.clip(cosines, -1, 1))


def coarser(maps: Array) -> Array:
    """The maps of the next level. Block sums times beta_l = beta / 4**l are block means."""
    return block_sums(maps, 1) / 4


@kernel
def region_term(table: Array, positions: Array, maps: Array, weight: float) -> None:
    """Eq. 4 and 10: the mean of `maps`, -ln P_in and -ln P_out, on each side of a node."""
    count, choices, _ = positions.shape
    outward = outward_normals(positions)
    for i in range(count):
        for a, b, c in np.ndindex(choices, choices, choices):
            row, col = positions[i, b, 0], positions[i, b, 1]
            energy = 0.0
            for k in range(BAND):
                down, across = (k + 0.5) * outward[i, a, c, 0], (k + 0.5) * outward[i, a, c, 1]
                energy += _sample(maps[0], row - down, col - across) / BAND
                energy += _sample(maps[1], row + down, col + across) / BAND
            table[i, a, b, c] += weight * energy


def edge_term(table: Array, positions: Array, maps: Array, weight: float) -> None:
    """Eq. 3 and 11: minus the one map, the gradient's norm, at a node."""
    table -= weight * at_nodes(maps, positions)[0][:, None, :, None]


@kernel
def outward_normals(positions: Array) -> Array:
    """(n, m, m, 2): the unit normal at node i, square to the line from node i - 1 to i + 1."""
    count, choices, _ = positions.shape
    normals = np.empty((count, choices, choices, 2))
    for i in range(count):
        for a, c in np.ndindex(choices, choices):
            row = positions[i + 1 - count, c, 1] - positions[i - 1, a, 1]
            col = positions[i - 1, a, 0] - positions[i + 1 - count, c, 0]
            scale = 1 / (np.sqrt(row * row + col * col) + 1e-12)
            normals[i, a, c, 0], normals[i, a, c, 1] = row * scale, col * scale
    return normals


@kernel
def at_nodes(maps: Array, positions: Array) -> Array:
    """(maps, n, m): each map at each position."""
    values = np.empty((len(maps), positions.shape[0], positions.shape[1]))
    for k, i, b in np.ndindex(values.shape):
        values[k, i, b] = _sample(maps[k], positions[i, b, 0], positions[i, b, 1])
    return values


@kernel
def _sample(values: Array, row: float, col: float) -> float:
    """A map, interpolated between the centres of its blocks."""
    rows, cols = values.shape
    row, col = min(max(row - 0.5, 0.0), rows - 1.0), min(max(col - 0.5, 0.0), cols - 1.0)
    top, left = int(row), int(col)
    bottom, right = min(top + 1, rows - 1), min(left + 1, cols - 1)
    down, across = row - top, col - left
    upper = (1 - across) * values[top, left] + across * values[top, right]
    lower = (1 - across) * values[bottom, left] + across * values[bottom, right]
    return (1 - down) * upper + down * lower


@kernel
def _turns(positions: Array) -> tuple[Array, Array]:
    """Two tables: the cosine of each turning angle, and a ban on moves that join two nodes."""
    count, choices, _ = positions.shape
    headings = np.empty((count, choices, choices, 2))  # from each node to the next
    cosines = np.empty((count, choices, choices, choices))
    bans = np.empty_like(cosines)
    for i in range(count):
        for b, c in np.ndindex(choices, choices):
            row = positions[i + 1 - count, c, 0] - positions[i, b, 0]
            col = positions[i + 1 - count, c, 1] - positions[i, b, 1]
            length = np.sqrt(row * row + col * col) + 1e-12
            headings[i, b, c, 0], headings[i, b, c, 1] = row / length, col / length
            for a in range(choices):
                # Position 0 is where a node stands, and staying is always allowed.
                bans[i, a, b, c] = _FORBIDDEN if length < _SHORTEST_EDGE and b + c else 0.0
    for i in range(count):
        for a, b in np.ndindex(choices, choices):
            row, col = headings[i - 1, a, b, 0], headings[i - 1, a, b, 1]
            for c in range(choices):
                cosines[i, a, b, c] = row * headings[i, b, c, 0] + col * headings[i, b, c, 1]
    return cosines, bans
