"""Label pixels from their costs -ln P_k(y): by blocks (section 4.1), or by a Potts model (eq. 14).

Costs are (classes, rows, cols), as `Mixture.costs` gives them, with NaN where there is no evidence.
Labels count from 1 for the first class; 0 marks no evidence.
"""

import numpy as np

from napari_usseg.base.jit import kernel
from napari_usseg.base.ranges import check_number
from napari_usseg.base.types import Array

MAX_LEVEL = 12
MAX_SMOOTHNESS = 1e6


def block_sums(values: Array, level: int) -> Array:
    """Sums over blocks of side 2**level in the last two axes; the last blocks may be partial."""
    for _ in range(level):
        rows, cols = values.shape[-2:]
        if rows % 2 or cols % 2:
            even = np.zeros((*values.shape[:-2], rows + rows % 2, cols + cols % 2), values.dtype)
            even[..., :rows, :cols] = values
            values = even
        values = values[..., ::2, :] + values[..., 1::2, :]
        values = values[..., ::2] + values[..., 1::2]
    return values


def block_labels(costs: Array, level: int = 0) -> Array:
    """The most likely class of each block of side 2**level, painted on the block's pixels.

    Log-likelihoods are summed; the image is never averaged, which would change its statistics.
    """
    check_number(level, 0, MAX_LEVEL, "level")
    known = ~np.isnan(costs[0])
    blocks = block_sums(np.where(known, costs, 0), level).argmin(axis=0).astype(np.uint8) + 1
    rows, cols = (np.arange(size) >> level for size in known.shape)
    return blocks[rows][:, cols] * known


def icm_labels(costs: Array, smoothness: float = 1.0) -> Array:
    """A local minimum of eq. 14 by iterated conditional modes, from the pixelwise ML labels.

    `smoothness` (beta) is the cost of each pair of 8-neighbours whose labels differ.
    """
    check_number(smoothness, 0.0, MAX_SMOOTHNESS, "smoothness")
    labels = np.ascontiguousarray(np.pad(block_labels(costs), 1))
    _relax(np.array(costs, dtype=np.float32, order="C"), labels, float(smoothness))
    return labels[1:-1, 1:-1]


@kernel
def _relax(costs: Array, labels: Array, beta: float) -> None:
    """Sweep labels that have a border of 0 until no change lowers the energy."""
    classes, rows, cols = costs.shape
    votes = np.empty(classes + 1)
    changed = True
    while changed:
        changed = False
        for row in range(rows):
            for col in range(cols):
                now = np.int64(labels[row + 1, col + 1])
                if now == 0:
                    continue
                for k in range(classes + 1):
                    votes[k] = -1.0 if k == now else 0.0  # a pixel is not its own neighbour
                for r in range(row, row + 3):
                    for c in range(col, col + 3):
                        votes[labels[r, c]] += 1
                lowest = costs[now - 1, row, col] - beta * votes[now] - 1e-9
                for k in range(1, classes + 1):
                    energy = costs[k - 1, row, col] - beta * votes[k]
                    if energy < lowest:
                        lowest, changed = energy, True
                        labels[row + 1, col + 1] = k
