"""Reshape a contour locally: bend it through points, or thin out its vertices.

Contours here are isotropic and anticlockwise.
"""

import heapq

import numpy as np

from napari_usseg.base.types import Array
from napari_usseg.geometry import contours
from napari_usseg.geometry.contours import arc_positions, points_at

_REACH_PER_MOVE = 3.0  # a long move draws a longer stretch along
_VERTICES_PER_REACH = 4
_LEAST_MOVE = 1e-6


def bell(distance: Array) -> Array:
    """Falls smoothly from 1 at distance 0 to 0 at distance 1 and beyond."""
    return (1 + np.cos(np.pi * np.minimum(distance, 1))) / 2


def bend(contour: Array, pins: Array, reach: float, sources: Array | None = None) -> Array:
    """A simple polygon that has the distinct `pins` among its vertices, exactly.

    The contour's point nearest to each pin, or to its entry in `sources`, moves onto the pin. Its
    neighbours follow less and less up to the next pin, or up to `reach` along the contour.
    """
    if len(pins) == 0:
        return contour
    positions = contours.nearest_on(contour, pins if sources is None else sources)[1]
    moves = pins - points_at(contour, positions)
    anchors, perimeter = arc_positions(contour, positions)
    # Pins beyond a corner all project onto it, and go round it in the order of their directions.
    tangents = points_at(contour, positions + 0.01) - points_at(contour, positions - 0.01)
    distances = np.hypot(*moves.T)
    order = np.lexsort(((moves * tangents).sum(axis=1) / (distances + _LEAST_MOVE), anchors))
    pins, moves, anchors, distances = pins[order], moves[order], anchors[order], distances[order]
    reaches = np.minimum(
        np.maximum(reach, _REACH_PER_MOVE * distances * (reach > 0)), perimeter / 3
    )

    at, points = _free_vertices(contour, anchors, reaches * (distances > _LEAST_MOVE))
    after = np.searchsorted(anchors, at)
    before, after = after - 1, after % len(pins)
    behind, ahead = (at - anchors[before]) % perimeter, (anchors[after] - at) % perimeter
    for pin, distance in ((before, behind), (after, ahead)):
        span = np.maximum(np.minimum(reaches[pin], behind + ahead), _LEAST_MOVE)
        points = points + moves[pin] * bell(distance / span)[:, None]
    merged = np.argsort(np.concatenate((anchors, at)), kind="stable")
    return _simple(np.vstack((pins, points))[merged], pins)


def bend_curve(curve: Array, pins: Array, reach: float, sources: Array) -> Array:
    """As `bend`, for an open curve. A pin beyond an end moves that end."""
    distinct = np.unique(pins, axis=0, return_index=True)[1]
    pins, sources = pins[distinct], sources[distinct]
    arc = arc_positions(curve)[0]
    positions = contours.nearest_on(curve, sources, closed=False)[1]
    anchors = np.interp(positions, np.arange(len(curve)), arc)
    moves = pins - points_at(curve, positions)
    distances = np.hypot(*moves.T)
    # Pins beyond an end all project onto it, and extend it in the order of their distances.
    order = np.lexsort((np.where(positions > 0, distances, -distances), anchors))
    pins, anchors, moves = pins[order], anchors[order], moves[order]
    reaches = np.maximum(reach, _REACH_PER_MOVE * distances[order]) * (reach > 0)

    free = np.abs(arc[:, None] - anchors).min(axis=1) > 1e-3 * arc[-1]
    at, points = arc[free], curve[free]
    gaps = np.diff(anchors, prepend=-np.inf, append=np.inf)
    offsets = at[:, None] - anchors
    spans = np.minimum(reaches, np.where(offsets < 0, gaps[:-1], gaps[1:]))
    points = points + bell(np.abs(offsets) / np.maximum(spans, _LEAST_MOVE)) @ moves
    return np.vstack((pins, points))[np.argsort(np.concatenate((anchors, at)), kind="stable")]


def thin_out(contour: Array, keep: Array, count: int) -> Array:
    """About `count` vertices that enclose the same area, with those of the mask `keep` unmoved."""
    left = main_vertices(contour, keep, count)
    thinned = contour[left]
    lost = contours.signed_area(contour) - contours.signed_area(thinned)
    outward = lost / contours.perimeter(thinned) * contours.normals(thinned)
    return _simple(thinned + outward * ~keep[left, None], contour[keep])


def main_vertices(contour: Array, keep: Array, count: int) -> Array:
    """A mask of about `count` vertices that give a contour its shape, with those of `keep`.

    The vertex that cuts off the least area goes first (Visvalingam's rule), so corners stay.
    """
    points = (contour @ np.array([1, 1j])).tolist()
    size = len(points)
    before, after = [size - 1, *range(size - 1)], [*range(1, size), 0]

    # A little of the gap's length counts too, so that straight stretches keep some handles.
    def loss(i: int) -> float:
        gap = points[after[i]] - points[before[i]]
        return abs(((points[i] - points[before[i]]).conjugate() * gap).imag) + 0.01 * abs(gap) ** 2

    losses = {i: loss(i) for i in np.flatnonzero(~keep).tolist()}
    heap = sorted((value, i) for i, value in losses.items())
    while heap and len(losses) > max(count - keep.sum(), count // 2):
        value, i = heapq.heappop(heap)
        if losses.get(i) != value:
            continue
        del losses[i]
        after[before[i]], before[after[i]] = after[i], before[i]
        for neighbour in (before[i], after[i]):
            if neighbour in losses:
                losses[neighbour] = loss(neighbour)
                heapq.heappush(heap, (losses[neighbour], neighbour))
    left = keep.copy()
    left[list(losses)] = True
    return left


def is_among(points: Array, others: Array) -> Array:
    """Which of `points` equal one of `others` exactly."""
    return (points[:, None] == others).all(axis=2).any(axis=1)


def snapped(contour: Array, pins: Array) -> Array:
    """The contour with its pins exact again, after a change of coordinates cost the last digit."""
    contour = contour.copy()
    for pin in pins:
        contour[np.abs(contour - pin).sum(axis=1).argmin()] = pin
    return contour


def _free_vertices(contour: Array, anchors: Array, reaches: Array) -> tuple[Array, Array]:
    """The vertices that are not pins, with more where a moving stretch has too few to curve."""
    at, perimeter = arc_positions(contour)
    offsets = np.linspace(-1, 1, 2 * _VERTICES_PER_REACH + 1)
    points = contour

    def gap(these: Array, those: Array) -> Array:
        return contours.apart(these, those, perimeter).min(axis=1)

    corners = np.append(at, perimeter)
    for anchor, reach in zip(anchors[reaches > 0], reaches[reaches > 0], strict=True):
        extra = (anchor + reach * offsets) % perimeter
        extra = extra[gap(extra, np.concatenate((at, anchors))) > 0.6 * reach / _VERTICES_PER_REACH]
        at = np.concatenate((at, extra))
        positions = np.interp(extra, corners, np.arange(len(corners)))
        points = np.vstack((points, points_at(contour, positions)))
    free = gap(at, anchors) > 1e-3 * perimeter
    return at[free], points[free]


def _simple(contour: Array, pins: Array) -> Array:
    """Remove crossings without losing a pin: cut off loops, or else reverse them (2-opt)."""
    untangled = contours.untangle(contour)
    if untangled is contour or is_among(pins, untangled).all():
        return contours.anticlockwise(untangled[contours.edge_lengths(untangled) > 1e-9])
    contour = contour.copy()
    while (edges := contours.first_crossing(contour)) is not None:  # each reversal shortens it
        loop = slice(edges[0] + 1, edges[1] + 1)
        contour[loop] = contour[loop][::-1]
    return contours.anticlockwise(contour)
