"""The convex two-phase step (Tenbrinck et al., eq. 23), solved through ROF.

The region that minimises sum(chi * g) + beta * length(chi) is {u > 0}, where u minimises
|u + g|^2 / 2 + beta * TV(u). Length is counted on the eight-neighbour graph, for which that
threshold is exact and no direction is much favoured. Everything beyond the grid is outside.
"""

from itertools import product

import numpy as np

from napari_usseg.base.jit import kernel
from napari_usseg.base.types import Array, Shape

LINKS = {
    (0, 1): np.pi / 8,
    (1, 0): np.pi / 8,
    (1, 1): np.pi / 8 / np.sqrt(2),
    (1, -1): np.pi / 8 / np.sqrt(2),
}
"""For each step to a neighbour, the length that cutting it stands for (Cauchy-Crofton)."""

_SWEEPS_PER_ROUND = 2
_MOST_ROUNDS = 1500


class TwoPhaseSolver:
    """Solves eq. 23 on one grid again and again, each time from the last solution.

    The unknowns are ROF's dual variables: a bounded flow along each link, with u = div(flow) - g.
    They are found by exact block descent with Nesterov's momentum. Cells are stored in four planes,
    by the parity of their row and column, so each block is one long loop over separate arrays.

    Attributes
    ----------
    energy : float
        That of the last region found.
    gap : float
        The duality gap: no region has an energy below `energy - gap`.
    rounds : int
        How many the last call took.
    """

    def __init__(self, shape: Shape, smoothness: float) -> None:
        self._cells = np.s_[1 : shape[0] + 1, 1 : shape[1] + 1]
        rows, cols = self._plane = (shape[0] + 3) // 2, (shape[1] + 3) // 2
        size = rows * cols
        blocks: list[tuple[int, int, int, int]] = []
        for (down, right), row, col in product(LINKS, (0, 1), (0, 1)):
            shift = (row + down) // 2 * cols + (col + right) // 2
            here = (2 * row + col) * size + max(-shift, 0)
            there = (2 * ((row + down) % 2) + (col + right) % 2) * size + max(shift, 0)
            blocks.append((here, there, (len(blocks) + 4) * size, max(size - abs(shift), 0)))
        self._blocks = np.array(blocks)
        self._limits = np.repeat([smoothness * length for length in LINKS.values()], 4).astype("f4")
        self._state = np.zeros(20 * size, dtype=np.float32)  # u, then each block's flows
        self._previous = np.zeros_like(self._state)
        self.energy, self.gap, self.rounds = 0.0, 0.0, 0

    @property
    def decisive(self) -> float:
        """A cost of this size settles a cell, whatever its neighbours are."""
        return float(self._limits.sum()) + 1

    def solve(self, cost: Array, tolerance: float = 1e-3) -> Array:
        """The best region for the cost g of each cell, to within `tolerance` of its energy."""
        rows, cols = self._plane
        grid = np.full((2 * rows, 2 * cols), -self.decisive, dtype=np.float32)
        np.negative(cost, out=grid[self._cells])
        u = self._state[: grid.size].reshape(2, 2, rows, cols)
        u[:] = grid.reshape(rows, 2, cols, 2).transpose(1, 3, 0, 2)
        self.energy, self.gap, self.rounds = _descend(
            self._state, self._previous, self._blocks, self._limits, float(tolerance)
        )
        inside = np.empty(grid.shape, dtype=bool)
        for row, col in product((0, 1), (0, 1)):
            inside[row::2, col::2] = u[row, col] > 0
        return inside[self._cells]


@kernel
def _descend(
    state: Array, previous: Array, blocks: Array, limits: Array, tolerance: float
) -> tuple[float, float, int]:
    for block in range(len(blocks)):
        here, there, flow = _parts(state, blocks, block)
        for i in range(len(flow)):
            here[i] += flow[i]
            there[i] -= flow[i]
    rounds = 0
    while True:
        # The first two rounds only record the state.
        momentum = np.float32(max(rounds - 1, 0) / (rounds + 3))
        for i in range(len(state)):
            value = state[i]
            state[i] = value + momentum * (value - previous[i])
            previous[i] = value
        for _ in range(_SWEEPS_PER_ROUND):
            for block in range(len(blocks)):
                here, there, flow = _parts(state, blocks, block)
                limit = limits[block]
                for i in range(len(flow)):
                    a, b, old = here[i], there[i], flow[i]
                    new = old + np.float32(0.5) * (b - a)
                    new = new if new < limit else limit
                    new = new if new > -limit else -limit
                    here[i], there[i], flow[i] = a + (new - old), b - (new - old), new
        rounds += 1
        if rounds % 2:  # the certificate costs about a sweep
            continue
        bound, gap = _certificate(state, blocks, limits)
        if not gap > tolerance * abs(bound + gap) or rounds == _MOST_ROUNDS:
            return bound + gap, gap, rounds


@kernel
def _certificate(state: Array, blocks: Array, limits: Array) -> tuple[float, float]:
    """The dual bound, and the capacity left unused on the links that {u > 0} cuts."""
    bound, gap = 0.0, 0.0
    for i in range(blocks[0, 2]):
        bound -= state[i] if state[i] > 0 else 0.0
    for block in range(len(blocks)):
        here, there, flow = _parts(state, blocks, block)
        limit, unused = limits[block], np.float32(0)
        for i in range(len(flow)):
            side = np.float32(here[i] > 0) - np.float32(there[i] > 0)
            unused += side * (side * limit + flow[i])
        gap += float(unused)
    return bound, gap


@kernel
def _parts(state: Array, blocks: Array, block: int) -> tuple[Array, Array, Array]:
    """u at both ends of a block's links, and their flows."""
    here, there = blocks[block, 0], blocks[block, 1]
    flow, count = blocks[block, 2], blocks[block, 3]
    return state[here : here + count], state[there : there + count], state[flow : flow + count]
