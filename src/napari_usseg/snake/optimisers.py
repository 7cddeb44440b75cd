"""Choose a position for every node from a table of `Energy.table`.

Position 0 is where a node stands. Each optimiser returns one position for each node, whose energy
is never above that of standing still.
"""

import numpy as np

from napari_usseg.base.jit import kernel
from napari_usseg.base.types import Array

_ROUNDING = 1e-9


@kernel
def total(table: Array, choice: Array) -> float:
    """The energy of the contour that takes these positions."""
    count = len(choice)
    energy = 0.0
    for i in range(count):
        energy += table[i, choice[i - 1], choice[i], choice[i + 1 - count]]
    return energy


@kernel
def greedy(table: Array) -> Array:
    """Move one node at a time to its best position, until none moves (section 4.1).

    A move changes the terms of both neighbours too, and must strictly lower their sum, or the
    sweeps could cycle.
    """
    count, choices = table.shape[0], table.shape[1]
    choice = np.empty(count, dtype=np.int64)
    for i in range(count):
        choice[i] = 0
    moved = True
    while moved:
        moved = False
        for i in range(count):
            after = i + 1 - count  # negative indices wrap round the contour
            a, b, d, e = choice[i - 2], choice[i - 1], choice[after], choice[after + 1]
            lowest, best = np.inf, 0
            for c in range(choices):
                energy = table[i - 1, a, b, c] + table[i, b, c, d] + table[after, c, d, e]
                if c != choice[i]:
                    energy += _ROUNDING
                if energy < lowest:
                    lowest, best = energy, c
            moved |= best != choice[i]
            choice[i] = best
    return choice


@kernel
def dynamic_programming(table: Array, anchor: int) -> Array:
    """The best of all choices in which node `anchor` and the one before it stay (eq. 6 and 7).

    Holding two nodes opens the loop, so every term counts and a pass still costs O(n m^3).
    """
    count, choices = table.shape[0], table.shape[1]
    best = np.empty((count + 1, choices, choices))
    came_from = np.empty((count, choices, choices), dtype=np.int64)
    for a in range(choices):
        for b in range(choices):
            best[0, a, b] = 0.0 if a + b == 0 else np.inf
    for step in range(count):
        i = (anchor + step) % count
        for b in range(choices):
            for c in range(choices):
                lowest, origin = best[step, 0, b] + table[i, 0, b, c], 0
                for a in range(1, choices):
                    energy = best[step, a, b] + table[i, a, b, c] + _ROUNDING
                    if energy < lowest:
                        lowest, origin = energy, a
                best[step + 1, b, c], came_from[step, b, c] = lowest, origin
    choice = np.empty(count, dtype=np.int64)
    here, after = np.int64(0), np.int64(0)
    for step in range(count - 1, -1, -1):
        choice[(anchor + step) % count] = here
        here, after = came_from[step, here, after], here
    return choice
