"""The snake's energy at one level (eq. 9), tabulated over the positions that each node may take.

Positions are in blocks of the level, measured from the corner of the first block.
"""

from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np

from napari_usseg.base.jit import kernel
from napari_usseg.base.types import Array, Shape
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

    @property
    def shape(self) -> Shape:
        """The grid's rows and columns."""
        rows, cols = (self.maps if self.gain is None else self.gain).shape[-2:]
        return rows, cols

    def plus(self, gain: Array) -> "Evidence":
        """The evidence with a further gain for each cell."""
        return Evidence(gain if self.gain is None else self.gain + gain, self.term, self.maps)

    def coarser(self) -> "Evidence":
        """The next level. Block sums times beta_l = beta / 4**l are block means."""
        gain = None if self.gain is None else block_sums(self.gain, 1) / 4
        maps = self.maps if self.term == NodeTerm.NONE else block_sums(self.maps, 1) / 4
        return Evidence(gain, self.term, maps)


class Energy:
    """The energy of anticlockwise contours on one level's evidence.

    It is `bending` times the curvature term, minus `area_weight` times the enclosed gain, plus
    `node_weight` times the node term. The curvature term is the sum of the squared turning angles,
    or with `printed_curvature` the sum of the angles (eq. 2).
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
        self.bending = float(bending)
        self.area_weight, self.node_weight = float(area_weight), float(node_weight)
        self.printed_curvature = bool(printed_curvature)
        self._maps = np.ascontiguousarray(evidence.maps, dtype=np.float32)
        self._sums = None
        if evidence.gain is not None:
            self._sums = _running_sums(np.ascontiguousarray(evidence.gain, dtype=np.float32))

    def table(self, positions: Array, curvature: bool = True) -> Array:
        """The terms of eq. 6 for (n, m, 2) positions, m for each node.

        Entry [i, a, b, c] is node i's share of the energy when nodes i - 1, i and i + 1 take their
        positions a, b and c.
        """
        table = _curvatures(positions, self.bending * curvature, self.printed_curvature)
        if self._sums is not None:
            _subtract_enclosed(table, positions, self._sums, self.area_weight)
        if self.evidence.term:
            _add_node_terms(table, positions, self._maps, int(self.evidence.term), self.node_weight)
        return table

    def __call__(self, contour: Array) -> float:
        """The energy of an (n, 2) contour."""
        return float(self.table(np.ascontiguousarray(contour)[:, None]).sum())


@kernel
def _curvatures(positions: Array, weight: float, printed: bool) -> Array:
    count, choices, _ = positions.shape
    headings = np.empty((count, choices, choices, 2))  # from each node to the next
    table = np.empty((count, choices, choices, choices))
    for i in range(count):
        for b in range(choices):
            for c in range(choices):
                row = positions[i + 1 - count, c, 0] - positions[i, b, 0]
                col = positions[i + 1 - count, c, 1] - positions[i, b, 1]
                length = np.sqrt(row * row + col * col) + 1e-12
                headings[i, b, c, 0], headings[i, b, c, 1] = row / length, col / length
                # Position 0 is where a node stands, and staying is always allowed.
                table[i, 0, b, c] = _FORBIDDEN if length < _SHORTEST_EDGE and b + c else 0.0
    for i in range(count):
        for a in range(choices - 1, -1, -1):  # a = 0 last, as its entries hold the ban
            for b in range(choices):
                row, col = headings[i - 1, a, b, 0], headings[i - 1, a, b, 1]
                for c in range(choices):
                    cosine = row * headings[i, b, c, 0] + col * headings[i, b, c, 1]
                    # 2 - 2 cos is the squared angle, to second order.
                    turn = np.arccos(min(max(cosine, -1.0), 1.0)) if printed else 2 - 2 * cosine
                    table[i, a, b, c] = table[i, 0, b, c] + weight * turn
    return table


@kernel
def _running_sums(gain: Array) -> Array:
    """The gain above each block's upper edge, down each column."""
    rows, cols = gain.shape
    sums = np.empty((rows + 1, cols), dtype=np.float32)
    for col in range(cols):
        sums[0, col] = 0
    for row in range(rows):
        for col in range(cols):
            sums[row + 1, col] = sums[row, col] + gain[row, col]
    return sums


@kernel
def _gain_above(sums: Array, row: float, left: float, last_row: float, right: float) -> float:
    """The exact integral of the gain above an edge that runs rightward, block by block."""
    slope = (last_row - row) / max(right - left, 1e-12)
    per_row, step = 1 / max(abs(slope), 1e-12), 1 if slope >= 0 else -1
    block_row, block_col = int(row), int(left)
    next_col = block_col + 1.0
    next_row = left + (block_row + 1 - row if step > 0 else row - block_row) * per_row
    gain, here = 0.0, left
    while here < right:
        until = min(next_col, next_row, right)
        r, c = min(max(block_row, 0), len(sums) - 2), min(max(block_col, 0), sums.shape[1] - 1)
        share = row + slope * ((here + until) / 2 - left) - r
        gain += (until - here) * ((1 - share) * sums[r, c] + share * sums[r + 1, c])
        if next_col <= next_row:
            block_col, next_col = block_col + 1, next_col + 1
        else:
            block_row, next_row = block_row + step, next_row + per_row
        here = until
    return gain


@kernel
def _subtract_enclosed(table: Array, positions: Array, sums: Array, weight: float) -> None:
    """Green's theorem: what lies above the lower edges, less what lies above the upper ones."""
    count, choices, _ = positions.shape
    for i in range(count):
        for b in range(choices):
            for c in range(choices):
                row, col = positions[i, b, 0], positions[i, b, 1]
                to_row, to_col = positions[i + 1 - count, c, 0], positions[i + 1 - count, c, 1]
                sign = 1.0  # an anticlockwise contour runs rightward along its lower side
                if col > to_col:
                    row, col, to_row, to_col, sign = to_row, to_col, row, col, -1.0
                gain = sign * _gain_above(sums, row, col, to_row, to_col)
                for a in range(choices):
                    table[i, a, b, c] -= weight * gain


@kernel
def _sample(maps: Array, index: int | np.int64, row: float, col: float) -> float:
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
    front, back = np.int64(0), len(maps) - 1  # a literal 0 would compile `_sample` again
    for i in range(count):
        k = i + 1 if i + 1 < count else 0
        for b in range(choices):
            row, col = positions[i, b, 0], positions[i, b, 1]
            first, last = _sample(maps, front, row, col), _sample(maps, back, row, col)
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
                            energy += _sample(maps, front, row - down, col - across) / BAND
                            energy += _sample(maps, back, row + down, col + across) / BAND
                    elif term == NodeTerm.GRADIENT:
                        energy = -first
                    else:
                        flux = first * out_row + last * out_col
                        energy = -flux if term == NodeTerm.FLUX else -abs(flux)
                    table[i, a, b, c] += weight * energy
