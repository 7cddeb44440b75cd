"""Minimise the snake's energy from the coarsest level to the finest (eq. 12)."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from napari_usseg.base.jit import kernel
from napari_usseg.base.types import Array, Shape
from napari_usseg.geometry.contours import first_crossing, perimeter, radius_of, signed_area
from napari_usseg.snake.energy import Energy, Evidence
from napari_usseg.snake.nodes import Nodes, is_outline
from napari_usseg.snake.optimisers import dynamic_programming, greedy, total
from napari_usseg.snake.options import SnakeOptions

_NODE_SPACING = 4.0  # blocks
_STEP = 0.5  # blocks between the positions that a node tries
_BENDING = {"region": 0.01, "edge": 0.005}
_TOLERANCE = 2e-3  # a pass that gains less has changed nothing
# In blocks of the coarsest level. Large blocks would merge an edge with its neighbours.
_SMALLEST_RADIUS = {"region": 2.5, "edge": 4.5}
_SMALLEST_SHARE = 0.25  # of its area, that a contour keeps through one level
_MOST_PASSES = 400
_DESCENDANTS = np.array([[0, 0], [-1, -1], [-1, 1], [1, -1], [1, 1]]) / 2


@dataclass(frozen=True)
class Level:
    """The result of level `index` (l): its nodes in cells, and the energy after each pass."""

    index: int
    nodes: Nodes
    energies: Array


def descend(evidence: Evidence, start: Nodes, options: SnakeOptions) -> Iterator[Level]:
    """Solve each level in turn, from `start` in cells of the finest grid."""
    radius = radius_of(start.points)
    count = options.levels or 1 + int(np.log2(max(radius / _SMALLEST_RADIUS[options.energy], 1)))
    pyramid = [evidence]
    while len(pyramid) < count:
        pyramid.append(pyramid[-1].coarser())
    nodes = Nodes(start.points + 0.5, start.pinned).scaled(2.0**-count)
    for index in reversed(range(count)):
        # Lengths are in radii, so every level handles the same energy, whatever the object's size.
        size = radius / 2**index
        projected = nodes.scaled(2)
        nodes = projected.respaced(_NODE_SPACING)
        spacing = perimeter(nodes.points) / len(nodes.points) / size
        bending = (
            options.smoothness
            * _BENDING[options.energy]
            / (1 if options.printed_curvature else spacing)
        )
        energy = Energy(
            pyramid[index], bending, size**-2, spacing / (2 * np.pi), options.printed_curvature
        )
        if options.printed_projection and index < count - 1:
            nodes = _best_descendants(energy, projected).respaced(_NODE_SPACING)
        by_dp = options.optimiser == "dp" or (options.optimiser, options.energy) == ("auto", "edge")
        nodes, energies = relax(energy, nodes, by_dp, options.reach)
        yield Level(index, Nodes(nodes.points * 2**index - 0.5, nodes.pinned), energies)


def _best_descendants(energy: Energy, nodes: Nodes) -> Nodes:
    """Move each node to the one of its four descendants with the least external energy."""
    positions = nodes.points[:, None] + _DESCENDANTS * ~nodes.pinned[:, None, None]
    table = energy.table(np.ascontiguousarray(positions), curvature=False)
    external = (
        np.roll(table[:, 0, 0, 1:], 1, axis=0)
        + table[:, 0, 1:, 0]
        + np.roll(table[:, 1:, 0, 0], -1, axis=0)
    )
    points = positions[np.arange(len(positions)), 1 + external.argmin(axis=1)]
    return Nodes(points, nodes.pinned) if is_outline(points) else nodes


def relax(energy: Energy, nodes: Nodes, by_dp: bool, reach: int) -> tuple[Nodes, Array]:
    """Move nodes along their normals until the energy stops falling; also its history."""
    points, held = np.ascontiguousarray(nodes.points), nodes.pinned
    smallest = _SMALLEST_SHARE * signed_area(points)
    energies: list[float] = []
    every, idle = np.arange(len(points)), 0
    for turn in range(_MOST_PASSES):
        positions = _along_normals(points, held, reach, _STEP, energy.evidence.shape)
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
