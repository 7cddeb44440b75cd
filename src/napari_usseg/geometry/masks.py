"""Between contours and boolean masks. A pixel belongs to a contour when its centre does."""

from collections.abc import Sequence

import numpy as np

from napari_usseg.base.checks import check_mask
from napari_usseg.base.errors import InputError
from napari_usseg.base.jit import kernel
from napari_usseg.base.types import Array, MaskLike, Shape
from napari_usseg.geometry.contours import anticlockwise, edges_of, signed_area

_LONGEST_LINE = 2**16  # pixels
_NUDGE = 1e-9  # decides centres that lie on the contour, by one rule for rows and columns


def rasterise(contour: Array | Sequence[Array], shape: Shape) -> Array:
    """The mask of the pixels inside one contour or several, by the even-odd rule."""
    paths = contour if len(contour) and np.ndim(contour[0]) == 2 else [np.asarray(contour)]
    mask = np.zeros(shape, dtype=bool)
    _fill(edges_of(list(paths)) - _NUDGE, np.full(shape[0], -1), mask.view(np.uint8))
    return mask


def draw_path(path: Array, shape: Shape, joined: bool = True) -> Array:
    """The mask of the pixels at a path's vertices and, if `joined`, on the lines between them."""
    points = [path]
    if joined:
        steps = np.ceil(np.abs(np.diff(path, axis=0)).max(axis=1)).clip(1, _LONGEST_LINE)
        points += map(np.linspace, path[:-1], path[1:], steps.astype(int) + 1)
    pixels = np.floor(np.vstack(points) + 0.5).astype(int)
    mask = np.zeros(shape, dtype=bool)
    mask[tuple(pixels[((pixels >= 0) & (pixels < shape)).all(axis=1)].T)] = True
    return mask


def bounds(mask: Array) -> tuple[slice, slice]:
    """The smallest slices that hold every set pixel of a mask that is not empty."""
    rows = np.flatnonzero(mask.any(axis=1))
    if len(rows) == 0:
        raise InputError("The mask is empty.")
    cols = np.flatnonzero(mask[rows[0] : rows[-1] + 1].any(axis=0))
    return slice(rows[0], rows[-1] + 1), slice(cols[0], cols[-1] + 1)


def bounds_of_contour(contour: Array) -> tuple[slice, slice]:
    """Slices that hold every pixel which `rasterise` sets for `contour`."""
    (top, left), (bottom, right) = np.maximum([contour.min(0), contour.max(0) + 1], 0).astype(int)
    return slice(top, bottom), slice(left, right)


def components(mask: Array) -> tuple[Array, Array]:
    """Number the 4-connected pieces from 1; also their sizes, with 0 for the background."""
    # No slower than a compiled flood fill. The import takes 60 ms, so it waits until it is needed.
    from scipy import ndimage

    labels, count = ndimage.label(mask)
    sizes = np.bincount(labels.ravel(), minlength=count + 1)
    sizes[0] = 0
    return labels, sizes


def main_component(mask: Array, near: Array | None = None) -> Array:
    """The piece that overlaps the mask `near` most, or else the largest one."""
    labels, sizes = components(mask)
    if near is not None and (overlap := labels[near & mask]).size:
        sizes = np.bincount(overlap)
    return (labels == sizes.argmax()) & mask


def trace(mask: Array) -> Array:
    """The outer contour of the mask's largest piece, through the midpoints of pixel edges.

    It is simple and anticlockwise, and rasterises back to that piece with its holes filled.
    """
    rows, cols = bounds(mask)
    piece = main_component(np.ascontiguousarray(mask[rows, cols]))
    return anticlockwise(_borders(piece, most=1)[0] + (rows.start, cols.start))


def trace_all(mask: Array) -> tuple[list[Array], list[bool]]:
    """The contours of every piece and hole as `trace` makes them, and which of them are holes.

    The largest comes first. Together they rasterise back to the mask.
    """
    rows, cols = bounds(mask)
    borders = _borders(mask[rows, cols], most=mask.size)
    areas = np.array([signed_area(border) for border in borders])
    order = np.argsort(-np.abs(areas), kind="stable")
    paths = [anticlockwise(borders[i] + (rows.start, cols.start)) for i in order]
    return paths, (areas[order] > 0).tolist()


def dice(first: MaskLike, second: MaskLike) -> float:
    """The Dice overlap of two masks of one shape; 1 when both are empty."""
    first = check_mask(first)
    second = check_mask(second, first.shape)
    total = np.count_nonzero(first) + np.count_nonzero(second)
    return 2 * np.count_nonzero(first & second) / total if total else 1.0


def _borders(mask: Array, most: int) -> list[Array]:
    """The first `most` borders from the top: clockwise round pieces, anticlockwise round holes."""
    padded = np.pad(np.ascontiguousarray(mask, dtype=bool), 1)
    edges = sum(np.count_nonzero(np.diff(padded, axis=axis)) for axis in (0, 1))
    points = np.empty((edges, 2))
    ends = _follow_borders(padded, most, points)
    return np.split(points - 1, ends)[:-1]


@kernel
def _fill(edges: Array, unpaired: Array, mask: Array) -> None:
    """Flip each row between pairs of its crossings. Any pairing gives the even-odd rule.

    `unpaired` holds, for each row, the column of a crossing that waits for another, or -1.
    """
    rows, cols = mask.shape
    for i in range(len(edges)):
        row0, col0, row1, col1 = edges[i, 0], edges[i, 1], edges[i, 2], edges[i, 3]
        first = int(np.ceil(min(max(min(row0, row1), 0.0), rows)))
        last = int(np.ceil(min(max(max(row0, row1), 0.0), rows)))
        for row in range(first, last):
            crossing = col0 + (row - row0) * (col1 - col0) / (row1 - row0)
            col, other = int(np.ceil(min(max(crossing, 0.0), cols))), unpaired[row]
            unpaired[row] = col if other < 0 else -1
            if other >= 0:
                span = mask[row, min(col, other) : max(col, other)]
                for at in range(len(span)):
                    span[at] ^= 1


@kernel
def _follow_borders(mask: Array, most: int, points: Array) -> Array:
    """Write the borders of a padded mask into `points`, and return where each ends."""
    visited = np.zeros(mask.shape, dtype=np.bool_)
    ends = np.empty(len(points) // 4, dtype=np.int64)
    borders = count = 0
    for row in range(1, mask.shape[0]):
        for col in range(mask.shape[1]):
            if mask[row, col] and not mask[row - 1, col] and not visited[row, col]:
                count += _follow_edges(mask, row, col, visited, points[count:])
                ends[borders] = count
                borders += 1
                if borders == most:
                    return ends[:borders]
    return ends[:borders]


@kernel
def _follow_edges(
    piece: Array, first_row: int, first_col: int, visited: Array, points: Array
) -> int:
    """Walk along a border from the upper edge of a pixel, and mark the upper edges passed."""
    row, col, out_row, out_col = first_row, first_col, -1, 0
    count = 0
    while True:
        if out_row == -1:
            visited[row, col] = True
        points[count, 0], points[count, 1] = row + out_row / 2, col + out_col / 2
        count += 1
        ahead_row, ahead_col = out_col, -out_row
        if not piece[row + ahead_row, col + ahead_col]:
            out_row, out_col = ahead_row, ahead_col
        elif piece[row + ahead_row + out_row, col + ahead_col + out_col]:
            row, col = row + ahead_row + out_row, col + ahead_col + out_col
            out_row, out_col = -ahead_row, -ahead_col
        else:
            row, col = row + ahead_row, col + ahead_col
        if row == first_row and col == first_col and out_row == -1:
            return count
