"""Closed polygons: (n, 2) float (row, column) vertices, the first not repeated at the end.

A position on a contour is an edge's index plus a fraction.
"""

from collections.abc import Sequence

import numpy as np

from napari_usseg.base.jit import kernel
from napari_usseg.base.types import Array


def following(values: Array) -> Array:
    """Each vertex's successor. Much cheaper than `np.roll` on arrays this small."""
    return np.concatenate((values[1:], values[:1]))


def preceding(values: Array) -> Array:
    """Each vertex's predecessor."""
    return np.concatenate((values[-1:], values[:-1]))


def edges_of(paths: Sequence[Array]) -> Array:
    """The (n, 4) start and end of every edge of some contours."""
    edges = [np.concatenate((path, following(path)), axis=1) for path in paths]
    return _plain(edges[0] if len(edges) == 1 else np.concatenate(edges))


def closed_path(contour: Array) -> Array:
    """The contour as an open path that ends at its first vertex."""
    return np.concatenate((contour, contour[:1]))


def path_length(path: Array) -> float:
    """The length of an open path."""
    return float(edge_lengths(path)[:-1].sum())


def signed_area(contour: Array) -> float:
    """The enclosed area: positive when the contour runs anticlockwise on screen."""
    return _area_and_perimeter(_plain(contour))[0]


def perimeter(contour: Array) -> float:
    """The length all round."""
    return _area_and_perimeter(_plain(contour))[1]


def size_of(contour: Array) -> float:
    """The root of the enclosed area."""
    return abs(signed_area(contour)) ** 0.5


def radius_of(contour: Array) -> float:
    """Twice the area over the perimeter: a disc's radius, or the width of a long band."""
    area, length = _area_and_perimeter(_plain(contour))
    return 2 * area / length


def corners_of(points: Array) -> Array:
    """The top-left and bottom-right corners of the box around `points`."""
    axes = np.ascontiguousarray(points.T)  # NumPy reduces along rows many times faster
    return np.array([axes.min(axis=1), axes.max(axis=1)])


def extent_of(points: Array) -> float:
    """The longer side of the box around `points`."""
    (top, left), (bottom, right) = corners_of(points).tolist()
    return max(bottom - top, right - left)


def transposed(contour: Array) -> Array:
    """The contour in the transposed image, still running the same way round."""
    return contour[::-1, ::-1].copy()


def anticlockwise(contour: Array) -> Array:
    """The contour with a positive signed area."""
    return contour if signed_area(contour) >= 0 else contour[::-1].copy()


def centroid(contour: Array) -> Array:
    """The centre of the enclosed area."""
    here = contour - contour[0]
    after = following(here)
    cross = here[:, 0] * after[:, 1] - here[:, 1] * after[:, 0]
    return contour[0] + cross @ (here + after) / (3 * cross.sum())


def second_moments(contour: Array) -> Array:
    """The (2, 2) covariance of the enclosed area."""
    here = contour - centroid(contour)
    after = following(here)
    cross = here[:, 0] * after[:, 1] - here[:, 1] * after[:, 0]
    points = np.concatenate((here, after, here + after))
    return (points.T * np.tile(cross, 3)) @ points / (12 * cross.sum())


def edge_lengths(contour: Array) -> Array:
    """The distance from each vertex to the next."""
    return np.hypot(*(following(contour) - contour).T)


def normals(contour: Array) -> Array:
    """Unit normals at the vertices: outward for an anticlockwise contour."""
    tangent = following(contour) - preceding(contour)
    length = np.maximum(np.hypot(*tangent.T), 1e-12)
    return tangent[:, ::-1] * (1, -1) / length[:, None]


def points_at(contour: Array, positions: Array) -> Array:
    """The points at these positions on the contour."""
    edges = np.floor(positions).astype(int)
    start, end = contour[edges % len(contour)], contour[(edges + 1) % len(contour)]
    return start + (positions - edges)[:, None] * (end - start)


def arc_positions(contour: Array, positions: Array | None = None) -> tuple[Array, float]:
    """How far along the contour its vertices, or else `positions`, lie; and its perimeter."""
    arc = np.concatenate(([0.0], np.cumsum(edge_lengths(contour))))
    at = arc[:-1] if positions is None else np.interp(positions, np.arange(len(arc)), arc)
    return at, float(arc[-1])


def apart(these: Array, those: Array, period: float) -> Array:
    """The distance from each of `these` to each of `those`, the shorter way round a loop."""
    return np.abs((these[:, None] - those + period / 2) % period - period / 2)


def along(path: Array, fractions: Array) -> Array:
    """Points at `fractions` (0 to 1) of the length of an open path."""
    line = _plain(path).view(complex)[:, 0]
    arc = np.zeros(len(line))
    np.abs(line[1:] - line[:-1]).cumsum(out=arc[1:])
    return np.interp(fractions * arc[-1], arc, line)[:, None].view(float)


def resample(contour: Array, count: int) -> Array:
    """`count` points at equal distances along the contour, from its first vertex."""
    return along(closed_path(contour), np.arange(count) / count)


def ellipse_in(corners: Array, count: int = 64) -> Array:
    """The ellipse inside the box with these two opposite corners."""
    angle = np.arange(count) * (2 * np.pi / count)
    circle = np.stack([np.cos(angle), np.sin(angle)], axis=1)
    return corners.mean(axis=0) + circle * np.abs(corners[1] - corners[0]) / 2


def whole_image(shape: tuple[int, ...]) -> Array:
    """The polygon round an image."""
    rows, cols = shape[:2]
    return np.array([(0, 0), (rows, 0), (rows, cols), (0, cols)]) - 0.5


def bspline(control: Array, samples_per_span: int = 4) -> Array:
    """The closed uniform cubic B-spline with these control points."""
    t = np.arange(samples_per_span)[:, None] / samples_per_span
    basis = np.hstack([(1 - t) ** 3, 3 * t**3 - 6 * t**2 + 4, 1 + 3 * (t + t**2 - t**3), t**3]) / 6
    spans = control[(np.arange(len(control))[:, None] + np.arange(-1, 3)) % len(control)]
    return (basis @ spans).reshape(-1, 2)


def first_crossing(contour: Array) -> tuple[int, int] | None:
    """The first two edges that cross each other, or None for a simple contour."""
    first, second = _first_crossing(_plain(contour))
    return None if first < 0 else (first, second)


def untangle(contour: Array) -> Array:
    """Cut off loops, the smaller side of each crossing, until the contour is simple."""
    while (edges := first_crossing(contour)) is not None:
        i, j = edges
        start, direction = contour[i], contour[i + 1] - contour[i]
        other = contour[(j + 1) % len(contour)] - contour[j]
        across = np.array([other[1], -other[0]])
        crossing = start + direction * ((contour[j] - start) @ across) / (direction @ across)
        loop = np.vstack([crossing, contour[i + 1 : j + 1]])
        rest = np.vstack([contour[: i + 1], crossing, contour[j + 1 :]])
        contour = max(loop, rest, key=lambda part: abs(signed_area(part)))
    return contour


def convex_hull(points: Array) -> Array:
    """The anticlockwise hull of points, by Andrew's monotone chain.

    SciPy's is no faster on a contour, and takes 0.1 s to import.
    """
    ordered, hull = sorted(points.tolist()), []
    for side in (ordered, ordered[::-1]):
        chain: list[tuple[float, float]] = []
        for row, col in side:
            while len(chain) > 1:
                (row0, col0), (row1, col1) = chain[-2:]
                if (row1 - row0) * (col - col0) > (col1 - col0) * (row - row0):
                    break
                chain.pop()
            chain.append((row, col))
        hull += chain[:-1]
    return np.array(hull)


def beyond(convex: Array, points: Array) -> Array:
    """Which of `points` lie outside a convex anticlockwise polygon."""
    outward = (following(convex) - convex)[:, ::-1] * (1, -1)
    return (points @ outward.T > (convex * outward).sum(axis=1)).any(axis=-1)


def nearest_on(contour: Array, points: Array, closed: bool = True) -> tuple[Array, Array]:
    """For each point: its distance to the contour or open path, and the position nearest to it."""
    squares, positions = np.full(len(points), np.inf), np.zeros(len(points))
    _nearest_on(
        _plain(contour), len(contour) - (not closed), _plain(points).T.copy(), squares, positions
    )
    return np.sqrt(squares), positions


def _plain(points: Array) -> Array:
    """A copy of the one kind that the kernels are compiled for; read-only is another kind."""
    return np.array(points, dtype=np.float64, order="C")


@kernel
def _area_and_perimeter(contour: Array) -> tuple[float, float]:
    area, length = 0.0, 0.0
    for i in range(len(contour)):
        row, col = contour[i, 0] - contour[i - 1, 0], contour[i, 1] - contour[i - 1, 1]
        area += (contour[i, 0] - contour[0, 0]) * col - (contour[i, 1] - contour[0, 1]) * row
        length += np.sqrt(row * row + col * col)
    return area / 2, length


@kernel
def _side(contour: Array, a: int, b: int, c: int) -> float:
    return (contour[b, 0] - contour[a, 0]) * (contour[c, 1] - contour[a, 1]) - (
        contour[b, 1] - contour[a, 1]
    ) * (contour[c, 0] - contour[a, 0])


@kernel
def _first_crossing(contour: Array) -> tuple[int, int]:
    count = len(contour)
    rounding = -1e-12  # collinear edges give products of either sign at this size
    for i in range(count - 2):
        for j in range(i + 2, count - (i == 0)):
            k = j + 1 if j + 1 < count else 0
            if (
                _side(contour, i, i + 1, j) * _side(contour, i, i + 1, k) < rounding
                and _side(contour, j, k, i) * _side(contour, j, k, i + 1) < rounding
            ):
                return i, j
    return -1, -1


@kernel
def _nearest_on(contour: Array, edges: int, points: Array, squares: Array, at: Array) -> None:
    """Lower `squares` to each of the (2, n) `points`' squared distance, and say where in `at`."""
    for i in range(edges):
        k = i + 1 if i + 1 < len(contour) else 0
        start_row, start_col = contour[i, 0], contour[i, 1]
        edge_row, edge_col = contour[k, 0] - start_row, contour[k, 1] - start_col
        length = edge_row * edge_row + edge_col * edge_col + 1e-300
        for p in range(len(squares)):  # innermost, so that it is vectorised
            row, col = points[0, p] - start_row, points[1, p] - start_col
            t = (row * edge_row + col * edge_col) / length
            t = 0.0 if t < 0 else 1.0 if t > 1 else t
            row, col = row - t * edge_row, col - t * edge_col
            square = row * row + col * col
            at[p] = i + t if square < squares[p] else at[p]
            squares[p] = square if square < squares[p] else squares[p]
