"""Find the points of a given outline that correspond to the vertices of a tracked one."""

import numpy as np

from napari_usseg.base.types import Array
from napari_usseg.geometry.contours import along, arc_positions, centroid, closed_path, size_of
from napari_usseg.geometry.outline import Outline

_STARTS = 4  # tried per vertex when two contours are lined up
_CANDIDATES = 25  # for each vertex, in each round
_REACHES = (0.12, 0.012, 0.0012)  # of the length, to each side, in each round
_STIFFNESS = 0.1  # of the length: how far along the outline a displacement is shared


def by_length(reference: Array, contour: Array, aspect: Array) -> Array:
    """Points that divide `contour` as the vertices of `reference` divide it; both anticlockwise."""
    path = closed_path(contour * aspect)
    return along(path, _proportional(reference * aspect, path) % 1) / aspect


def correspond(reference: Array, contour: Array, aspect: Array, closed: bool = True) -> Array:
    """The point of `contour` that corresponds to each vertex of `reference`, in the same order.

    The displacements are as small and as smooth as they can be. So a stretch that was corrected
    does not slide the vertices elsewhere, and corners go to corners. A curve's ends go to its ends.
    """
    reference, path = reference * aspect, contour * aspect
    count = len(reference)
    arc, length = arc_positions(reference)
    if closed:
        path = closed_path(path)
        fractions = _proportional(reference, path)
        # Half a lap more at each end stands in for the loop.
        laps, order = np.divmod(np.arange(-(count // 2), count + count // 2), count)
        fractions, reference, shares = fractions[order] + laps, reference[order], arc / length
        shares = shares[order] + laps
    else:
        ends = reference[[0, -1]]
        if np.linalg.norm(path[[-1, 0]] - ends) < np.linalg.norm(path[[0, -1]] - ends):
            path = path[::-1]
        fractions = shares = arc / max(arc[-1], 1e-12)
    for reach in _REACHES:
        choices = fractions[:, None] + reach * np.linspace(-1, 1, _CANDIDATES)
        if not closed:
            choices = choices.clip(0, 1)
            choices[0], choices[-1] = 0, 1
        points = along(path, (choices % 1 if closed else choices).ravel())
        moves = points.reshape(*choices.shape, 2) - reference[:, None]
        fractions = _smoothest(choices, moves @ np.array([1, 1j]), np.diff(shares))
    if closed:
        fractions = fractions[count // 2 :][:count] % 1
    return along(path, fractions) / aspect


def match_paths(tracked: Outline, given: Outline, aspect: Array) -> dict[int, int]:
    """For each path of `given` that `tracked` has too: its number there."""
    if len(tracked.paths) == len(given.paths) == 1:
        return {0: 0}
    from scipy.optimize import linear_sum_assignment

    here, there = (
        np.array([(*centroid(path * aspect), size_of(path * aspect)) for path in outline.paths])
        for outline in (given, tracked)
    )
    # The difference in place and size, in sizes of the larger path.
    costs = np.linalg.norm(here[:, None] - there, axis=2) / np.maximum.outer(
        here[:, 2], there[:, 2]
    )
    alike = np.equal.outer(given.is_hole, tracked.is_hole)
    same_parts = sorted(given.is_hole) == sorted(tracked.is_hole)
    allowed = alike & (same_parts | (costs < 0.75))
    allowed[0, 0] |= not (allowed[0].any() or allowed[:, 0].any())
    rows, cols = linear_sum_assignment(np.where(allowed, costs, 1e9))
    return {int(row): int(col) for row, col in zip(rows, cols, strict=True) if allowed[row, col]}


def _proportional(reference: Array, path: Array) -> Array:
    """Rising fractions of a closed `path`, spaced as `reference` is, from the start that fits."""
    count = len(reference)
    arc, perimeter = arc_positions(reference)
    fractions = np.arange(_STARTS * count)[:, None] / (_STARTS * count) + arc / perimeter
    choices = along(path, fractions.ravel() % 1).reshape(-1, count, 2)
    return fractions[((choices - reference) ** 2).sum(axis=(1, 2)).argmin()]


def _smoothest(choices: Array, moves: Array, gaps: Array) -> Array:
    """One of the `choices` for each vertex, in rising order, by dynamic programming.

    It minimises the integral of |move|^2 + (_STIFFNESS |move'|)^2 along the outline. `moves` are
    complex, and `gaps` are the shares of the length between the vertices.
    """
    gaps = np.maximum(gaps, 1e-6)[:, None, None]
    costs = _STIFFNESS**2 * np.abs(moves[1:, :, None] - moves[:-1, None]) ** 2 / gaps
    costs += gaps * np.abs(moves[1:, :, None]) ** 2
    costs[choices[1:, :, None] <= choices[:-1, None]] += 1e12
    total, best = np.zeros(choices.shape[1]), []
    for cost in costs:
        best.append((cost + total).argmin(axis=1))
        total = (cost + total).min(axis=1)
    chosen = [total.argmin()]
    for before in reversed(best):
        chosen.append(before[chosen[-1]])
    return choices[np.arange(len(choices)), chosen[::-1]]
