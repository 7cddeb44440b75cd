"""The snake's energy at one level (eq. 9), tabulated over the positions that each node may take.

Positions are in blocks of the level, measured from the corner of the first block.
"""

from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np

from napari_usseg.base.jit import kernel
from napari_usseg.base.types import Array
from napari_usseg.speckle.labelling import block_sums

BAND = 2
"""N_in and N_out of eq. 4, as in Fig. 1."""

_SHORTEST_EDGE = 0.05  # blocks; coincident nodes have no angle
_FORBIDDEN = 1e9


class NodeTerm(IntEnum):
    """An external energy that is read at the nodes, and the maps that it reads."""

    NONE = 0
    BAND = 1
    """Eq. 10 as printed: -ln P_in and -ln P_out."""
    GRADIENT = 2
    """Eq. 11: the gradient's norm."""
    FLUX = 3
    """The gradient's two components; rising outward is rewarded."""
    ABSOLUTE_FLUX = 4
    """The same, rising either way."""


@dataclass(frozen=True)
class Evidence:
    """What the external energy reads, on the finest grid.

    Attributes
    ----------
    gain : (rows, cols) array, optional
        What the contour gains by enclosing each cell, such as ln P_in - ln P_out.
    term : NodeTerm
    maps : (count, rows, cols) array
        The maps of `term`.
    """

    gain: Array | None = None
    term: NodeTerm = NodeTerm.NONE
    maps: Array = field(default_factory=lambda: np.zeros((0, 0, 0), dtype=np.float32))

    def plus(self, gain: Array) -> "Evidence":
        """The evidence with a further gain for each cell."""
        return Evidence(gain if self.gain is None else self.gain + gain, self.term, self.maps)

    def coarser(self) -> "Evidence":
        """The next level. Block sums times beta_l = beta / 4**l are block means."""
        gain = None if self.gain is None else block_sums(self.gain, 1) / 4
        maps = self.maps if self.term == NodeTerm.NONE else block_sums(self.maps, 1) / 4
        return Evidence(gain, self.term, maps)

    def leans_down(self) -> bool:
        """A property that holds for exactly one of an evidence and its transpose."""
        mass = np.abs(self.maps).sum(axis=0) if self.gain is None else self.gain
        rows, cols = mass.shape
        if rows != cols:
            return rows > cols
        return bool((mass.sum(axis=1) - mass.sum(axis=0)) @ np.arange(rows) > 0)

    def transposed(self) -> "Evidence":
        """The evidence of the transposed image."""
        maps = self.maps[::-1] if self.term >= NodeTerm.FLUX else self.maps
        return Evidence(None if self.gain is None else self.gain.T, self.term, maps.swapaxes(1, 2))


class Energy:
    """The energy of anticlockwise contours on one level's evidence.

    It is `bending` times the curvature term, minus `area_weight` times the enclosed gain, plus
    `node_weight` times the node term. The curvature term is the sum of squared turning angles per
    unit length, or with `printed_curvature` the sum of the angles (eq. 2).
    """

    def __init__(
        self,
        evidence: Evidence,
        bending: float,
        area_weight: float = 1.0,
        node_weight: float = 1.0,
        printed_curvature: bool = False,
    ) -> None:
        self.evidence = evidence
        self.bending, self.node_weight = float(bending), float(node_weight)
        self.printed_curvature = bool(printed_curvature)
        self._maps = np.ascontiguousarray(evidence.maps, dtype=np.float32)
        self._integrals = None
        if evidence.gain is not None:
            gain = np.ascontiguousarray(evidence.gain, dtype=np.float32)
            self._integrals = _row_integrals(gain, float(area_weight))

    def table(self, positions: Array, curvature: bool = True) -> Array:
        """The terms of eq. 6 for (n, m, 2) positions, m for each node.

        Entry [i, a, b, c] is node i's share of the energy when nodes i - 1, i and i + 1 take their
        positions a, b and c.
        """
        table = _curvatures(positions, self.bending * curvature, self.printed_curvature)
        if self._integrals is not None:
            _subtract_enclosed(table, positions, self._integrals)
        if self.evidence.term != NodeTerm.NONE:
            _add_node_terms(table, positions, self._maps, int(self.evidence.term), self.node_weight)
        return table

    def __call__(self, contour: Array) -> float:
        """The energy of an (n, 2) contour."""
        return float(self.table(np.array(contour[:, None], dtype=np.float64, order="C")).sum())


@kernel
def _curvatures(positions: Array, weight: float, printed: bool) -> Array:
    count, choices, _ = positions.shape
    edges = np.empty((count, choices, choices, 3))  # direction and length, from each node on
    for i in range(count):
        k = i + 1 if i + 1 < count else 0
        for a in range(choices):
            for b in range(choices):
                row, col = (
                    positions[k, b, 0] - positions[i, a, 0],
                    positions[k, b, 1] - positions[i, a, 1],
                )
                length = np.sqrt(row * row + col * col) + 1e-12
                edges[i, a, b, 0], edges[i, a, b, 1] = row / length, col / length
                edges[i, a, b, 2] = length
    table = np.empty((count, choices, choices, choices))
    for i in range(count):
        for a in range(choices):
            for b in range(choices):
                row, col = edges[i - 1, a, b, 0], edges[i - 1, a, b, 1]
                before = edges[i - 1, a, b, 2]
                for c in range(choices):
                    cosine = row * edges[i, b, c, 0] + col * edges[i, b, c, 1]
                    after = edges[i, b, c, 2]
                    if printed:
                        turn = np.arccos(min(max(cosine, -1.0), 1.0))
                    else:  # 2 - 2 cos is the squared angle, to second order
                        turn = 4 * (1 - cosine) / (before + after)
                    # Position 0 is where a node stands, and staying is always allowed.
                    collapsed = after < _SHORTEST_EDGE and b + c > 0
                    table[i, a, b, c] = _FORBIDDEN if collapsed else weight * turn
    return table


@kernel
def _row_integrals(gain: Array, weight: float) -> Array:
    """Along each row: the gain's second and first integrals up to each block, and the gain."""
    rows, cols = gain.shape
    integrals = np.empty((rows, cols, 3))
    for row in range(rows):
        first, second = 0.0, 0.0
        for col in range(cols):
            value = weight * gain[row, col]
            integrals[row, col, 0], integrals[row, col, 1] = second, first
            integrals[row, col, 2] = value
            second += first + value / 2
            first += value
    return integrals


@kernel
def _subtract_enclosed(table: Array, positions: Array, integrals: Array) -> None:
    """Green's theorem: the enclosed gain is the exact sum, over the edges, of what lies left.

    Beyond the grid, the border's blocks go on for ever.
    """
    count, choices, _ = positions.shape
    rows, cols, _ = integrals.shape
    for i in range(count):
        k = i + 1 if i + 1 < count else 0
        for b in range(choices):
            for c in range(choices):
                top, col = positions[i, b, 0], positions[i, b, 1]
                bottom, last_col = positions[k, c, 0], positions[k, c, 1]
                sign = -1.0  # an anticlockwise contour runs down its left side
                if top > bottom:
                    top, col, bottom, last_col, sign = bottom, last_col, top, col, 1.0
                slope = (last_col - col) / max(bottom - top, 1e-12)
                left = 0.0
                while top < bottom:
                    strip = np.floor(top)
                    height = min(strip + 1, bottom) - top
                    row, run = min(max(int(strip), 0), rows - 1), slope * height
                    start, end = min(max(int(col), 0), cols - 1), min(max(int(col + run), 0), cols - 1)
                    x, y = col - start, col + run - end
                    first, value = integrals[row, start, 1], integrals[row, start, 2]
                    if start == end or abs(run) < 1e-6:
                        left += height * (first + value * (x + run / 2))
                    else:
                        low = integrals[row, start, 0] + x * (first + value * x / 2)
                        rise = integrals[row, end, 1] + integrals[row, end, 2] * y / 2
                        left += height * (integrals[row, end, 0] + y * rise - low) / run
                    top, col = strip + 1, col + run
                for a in range(choices):
                    table[i, a, b, c] -= sign * left


@kernel
def _sample(maps: Array, index: int, row: float, col: float) -> float:
    """One map, interpolated between the centres of its blocks."""
    _, rows, cols = maps.shape
    row, col = min(max(row - 0.5, 0.0), rows - 1.0), min(max(col - 0.5, 0.0), cols - 1.0)
    top, left = int(row), int(col)
    bottom, right = min(top + 1, rows - 1), min(left + 1, cols - 1)
    down, across = row - top, col - left
    upper = (1 - across) * maps[index, top, left] + across * maps[index, top, right]
    lower = (1 - across) * maps[index, bottom, left] + across * maps[index, bottom, right]
    return (1 - down) * upper + down * lower


@kernel
def _add_node_terms(table: Array, positions: Array, maps: Array, term: int, weight: float) -> None:
    count, choices, _ = positions.shape
    for i in range(count):
        k = i + 1 if i + 1 < count else 0
        for b in range(choices):
            row, col = positions[i, b, 0], positions[i, b, 1]
            first, last = _sample(maps, 0, row, col), _sample(maps, len(maps) - 1, row, col)
            for a in range(choices):
                for c in range(choices):
                    out_row = positions[k, c, 1] - positions[i - 1, a, 1]
                    out_col = positions[i - 1, a, 0] - positions[k, c, 0]
                    scale = 1 / (np.sqrt(out_row * out_row + out_col * out_col) + 1e-12)
                    out_row, out_col = out_row * scale, out_col * scale
                    if term == NodeTerm.BAND:
                        energy = 0.0
                        for step in range(BAND):
                            down, across = (step + 0.5) * out_row, (step + 0.5) * out_col
                            energy += _sample(maps, 0, row - down, col - across) / BAND
                            energy += _sample(maps, 1, row + down, col + across) / BAND
                    elif term == NodeTerm.GRADIENT:
                        energy = -first
                    else:
                        flux = first * out_row + last * out_col
                        energy = -flux if term == NodeTerm.FLUX else -abs(flux)
                    table[i, a, b, c] += weight * energy
