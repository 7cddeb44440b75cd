"""Minimise the snake's energy from the coarsest level to the finest (eq. 12)."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from napari_usseg.base.jit import kernel
from napari_usseg.base.types import Array, Shape
from napari_usseg.geometry.contours import first_crossing, signed_area
from napari_usseg.snake.energy import Energy
from napari_usseg.snake.nodes import Nodes, is_outline
from napari_usseg.snake.optimisers import dynamic_programming, greedy, total
from napari_usseg.snake.options import SnakeOptions

# Set by hand.
_TOLERANCE = 2e-3  # a pass that gains less has changed nothing
_SMALLEST_SHARE = 0.25  # of its area, that a contour keeps through one level
_MOST_PASSES = 400

_DESCENDANTS = np.array([[0, 0], [-1, -1], [-1, 1], [1, -1], [1, 1]]) / 2


@dataclass(frozen=True)
class Schedule:
    """The count of levels; and in blocks, the spacing of nodes and of the positions they try."""

    levels: int
    node_spacing: float
    step: float


@dataclass(frozen=True)
class Level:
    """The result of level `index` (l): its nodes in cells, and the energy after each pass."""

    index: int
    nodes: Nodes
    energies: Array


def level_count(radius: float, smallest_radius: float) -> int:
    """The most levels at which an object of `radius` cells keeps `smallest_radius` blocks."""
    return 1 + int(np.log2(max(radius / smallest_radius, 1)))


def descend(
    energy_of: Callable[[int, Nodes], Energy],
    start: Nodes,
    schedule: Schedule,
    options: SnakeOptions,
) -> Iterator[Level]:
    """Solve each level in turn, from `start` in cells of the finest grid.

    `energy_of(l, nodes)` is the energy of level l, on which the contour starts with these nodes.
    """
    by_dp = options.optimiser == "dp" or (options.optimiser, options.energy) == ("auto", "edge")
    nodes = Nodes(start.points + 0.5, start.pinned).scaled(2.0**-schedule.levels)
    for index in reversed(range(schedule.levels)):
        projected = nodes.scaled(2)
        nodes = projected.respaced(schedule.node_spacing)
        energy = energy_of(index, nodes)
        if options.printed_projection and index < schedule.levels - 1:
            nodes = _best_descendants(energy, projected).respaced(schedule.node_spacing)
        nodes, energies = relax(energy, nodes, by_dp, options.reach, schedule.step)
        yield Level(index, Nodes(nodes.points * 2**index - 0.5, nodes.pinned), energies)


def _best_descendants(energy: Energy, nodes: Nodes) -> Nodes:
    """Move each node to the one of its four descendants with the least external energy (Fig. 3)."""
    positions = nodes.points[:, None] + _DESCENDANTS * ~nodes.pinned[:, None, None]
    table = energy.table(np.ascontiguousarray(positions), curvature=False)
    external = (
        np.roll(table[:, 0, 0, 1:], 1, axis=0)
        + table[:, 0, 1:, 0]
        + np.roll(table[:, 1:, 0, 0], -1, axis=0)
    )
    points = positions[np.arange(len(positions)), 1 + external.argmin(axis=1)]
    return Nodes(points, nodes.pinned) if is_outline(points) else nodes


def relax(
    energy: Energy, nodes: Nodes, by_dp: bool, reach: int, step: float
) -> tuple[Nodes, Array]:
    """Move nodes along their normals until the energy stops falling; also its history."""
    points, held = np.ascontiguousarray(nodes.points), nodes.pinned
    smallest = _SMALLEST_SHARE * signed_area(points)
    energies: list[float] = []
    every, idle = np.arange(len(points)), 0
    for turn in range(_MOST_PASSES):
        positions = _along_normals(points, held, reach, step, energy.shape)
        table = energy.table(positions)
        energies = energies or [total(table, np.zeros(len(points), dtype=np.int64))]
        # Each pass of dynamic programming holds two nodes, far from those of the last pass.
        anchor = int(turn * 0.382 * len(points))
        choice = dynamic_programming(table, anchor) if by_dp else greedy(table)
        value = total(table, choice)
        if value >= energies[-1] - _TOLERANCE:
            idle += 1
            if idle > by_dp:
                break
            continue
        moved = positions[every, choice]
        if signed_area(moved) < smallest:
            break
        if (edges := first_crossing(moved)) is not None:
            held = held.copy()
            held[np.add.outer(edges, (0, 1)) % len(points)] = True
            continue
        points, idle = moved, 0
        energies.append(value)
    return Nodes(points, nodes.pinned), np.array(energies)


@kernel
def _along_normals(points: Array, held: Array, reach: int, step: float, shape: Shape) -> Array:
    """Each node's own position, then `reach` pairs of positions outside and inside it."""
    count = len(points)
    positions = np.empty((count, 2 * reach + 1, 2))
    for i in range(count):
        out_row = points[i + 1 - count, 1] - points[i - 1, 1]
        out_col = points[i - 1, 0] - points[i + 1 - count, 0]
        scale = 0.0 if held[i] else step / (np.sqrt(out_row**2 + out_col**2) + 1e-12)
        for k in range(2 * reach + 1):
            offset = scale * ((k + 1) // 2 if k % 2 else -(k // 2))
            row, col = points[i, 0] + offset * out_row, points[i, 1] + offset * out_col
            if not (0 <= row <= shape[0] and 0 <= col <= shape[1]):  # the grid ends here
                row, col = points[i, 0], points[i, 1]
            positions[i, k, 0], positions[i, k, 1] = row, col
    return positions
