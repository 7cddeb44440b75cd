"""Terms of the snake's energy that stand in for eq. 2, 3 and 4. `snake.energy` has the layout."""

import numpy as np

from napari_usseg.base.jit import kernel
from napari_usseg.base.types import Array
from napari_usseg.snake.energy import at_nodes, outward_normals


def squared_angle(cosines: Array) -> Array:
    """The squared turning angle, to second order. Unlike eq. 2, it smooths convex contours."""
    return 2 - 2 * cosines


def flux_term(table: Array, positions: Array, maps: Array, weight: float) -> None:
    """Minus the outward component of the gradient, whose two components are the `maps`."""
    table -= weight * _flux(at_nodes(maps, positions), outward_normals(positions))


def absolute_flux_term(table: Array, positions: Array, maps: Array, weight: float) -> None:
    """`flux_term` for an edge of either sign."""
    table -= weight * np.abs(_flux(at_nodes(maps, positions), outward_normals(positions)))


@kernel
def _flux(gradient: Array, outward: Array) -> Array:
    _, count, choices = gradient.shape
    flux = np.empty((count, choices, choices, choices))
    for i in range(count):
        for a, b in np.ndindex(choices, choices):
            down, across = gradient[0, i, b], gradient[1, i, b]
            for c in range(choices):
                flux[i, a, b, c] = down * outward[i, a, c, 0] + across * outward[i, a, c, 1]
    return flux


@kernel
def running_sums(gain: Array) -> Array:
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
    gradient = (last_row - row) / max(right - left, 1e-12)
    per_row, step = 1 / max(abs(gradient), 1e-12), 1 if gradient >= 0 else -1
    block_row, block_col = int(row), int(left)
    next_col = block_col + 1.0
    next_row = left + (block_row + 1 - row if step > 0 else row - block_row) * per_row
    gain, here = 0.0, left
    while here < right:
        until = min(next_col, next_row, right)
        r, c = min(max(block_row, 0), len(sums) - 2), min(max(block_col, 0), sums.shape[1] - 1)
        share = row + gradient * ((here + until) / 2 - left) - r
        gain += (until - here) * ((1 - share) * sums[r, c] + share * sums[r + 1, c])
        if next_col <= next_row:
            block_col, next_col = block_col + 1, next_col + 1
        else:
            block_row, next_row = block_row + step, next_row + per_row
        here = until
    return gain


@kernel
def enclosed_term(table: Array, positions: Array, sums: Array, weight: float) -> None:
    """Minus the gain inside the contour, from its `running_sums`.

    By Green's theorem, that is the gain above the lower edges less the gain above the upper ones.
    """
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
