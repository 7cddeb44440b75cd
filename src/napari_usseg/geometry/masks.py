"""Between contours and boolean masks. A pixel belongs to a contour when its centre does."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from napari_usseg.base.checks import check_mask
from napari_usseg.base.errors import InputError
from napari_usseg.base.jit import kernel
from napari_usseg.base.types import Array, MaskLike, Shape
from napari_usseg.geometry.contours import anticlockwise, corners_of, edges_of, signed_area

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


def some_pixels(mask: Array | None, most: int) -> Array:
    """At most `most` of a mask's pixels, spread over it, as (n, 2) points; none for None."""
    if mask is None or not mask.any():
        return np.empty((0, 2))
    rows, cols = bounds(mask)
    pixels = np.flatnonzero(mask[rows, cols])
    spread = np.divmod(pixels[:: len(pixels) // most + 1], cols.stop - cols.start)
    return np.stack(spread, axis=1) + np.array([rows.start, cols.start], dtype=float)


def bounds_of_contour(contour: Array) -> tuple[slice, slice]:
    """Slices that hold every pixel which `rasterise` sets for `contour`."""
    (top, left), (bottom, right) = corners_of(contour).tolist()
    return (
        slice(max(int(top), 0), max(int(bottom + 1), 0)),
        slice(max(int(left), 0), max(int(right + 1), 0)),
    )


def components(mask: Array) -> tuple[Array, Array]:
    """Number the 4-connected pieces from 1; also their sizes, with 0 for the background."""
    pixels = np.array(mask, dtype=bool, order="C")
    most = np.count_nonzero(pixels.ravel()[1:] > pixels.ravel()[:-1]) + len(pixels)  # runs
    labels, sizes = np.zeros(pixels.shape, np.int32), np.zeros(most + 1, np.int64)
    count = _label_runs(pixels, np.empty((most, 4), np.int32), labels, sizes)
    return labels, sizes[: count + 1]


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
    piece = main_component(mask[rows, cols])
    return trace_piece(piece) + np.array([rows.start, cols.start])


def trace_piece(piece: Array) -> Array:
    """`trace` for a mask that is known to have exactly one piece."""
    return anticlockwise(_borders(piece, most=1)[0])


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
    padded = np.zeros((mask.shape[0] + 2, mask.shape[1] + 2), dtype=bool)
    padded[1:-1, 1:-1] = mask
    edges = np.count_nonzero(padded[1:] != padded[:-1])
    edges += np.count_nonzero(padded[:, 1:] != padded[:, :-1])
    points, ends = np.empty((edges, 2)), np.zeros(edges // 4 + 1, dtype=np.int64)
    count = _follow_borders(padded, most, np.zeros_like(padded), points, ends)
    return [points[start:end] - 1 for start, end in pairwise(ends[: count + 1])]


@kernel
def _label_runs(mask: Array, runs: Array, labels: Array, sizes: Array) -> int:
    """Union-find on the runs of set pixels along the rows; returns the number of pieces.

    On the small masks of the sector and the engines it is four times as fast as `ndimage.label`.
    Each of `runs` is a row, a start, a stop, and an earlier run of the same piece or itself.
    """
    count = above = 0
    for row in range(mask.shape[0]):
        line, first, start = mask[row], count, -1
        for col in range(len(line) + 1):
            is_set = col < len(line) and line[col]
            if is_set == (start >= 0):
                continue
            if is_set:
                start = col
                continue
            runs[count, 0], runs[count, 1], runs[count, 2], runs[count, 3] = row, start, col, count
            while above < first and runs[above, 2] <= start:
                above += 1
            other, own = above, count
            while other < first and runs[other, 1] < col:
                root = other
                while runs[root, 3] != root:
                    runs[root, 3] = runs[runs[root, 3], 3]
                    root = runs[root, 3]
                runs[max(root, own), 3] = min(root, own)
                own = min(root, own)
                other += 1
            count, start = count + 1, -1
        above = first
    pieces = 0
    for run in range(count):
        if runs[run, 3] == run:
            label = pieces = pieces + 1
        else:
            label = labels[runs[runs[run, 3], 0], runs[runs[run, 3], 1]]
        span = labels[runs[run, 0], runs[run, 1] : runs[run, 2]]
        for at in range(len(span)):
            span[at] = label
        sizes[label] += len(span)
    return pieces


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
def _follow_borders(mask: Array, most: int, visited: Array, points: Array, ends: Array) -> int:
    """Write the borders of a padded mask into `points`, and return their number.

    Border i runs from `ends[i]` to `ends[i + 1]`.
    """
    count = 0
    for row in range(1, mask.shape[0]):
        for col in range(mask.shape[1]):
            if mask[row, col] and not mask[row - 1, col] and not visited[row, col]:
                length = _follow_edges(mask, row, col, visited, points[ends[count] :])
                ends[count + 1] = ends[count] + length
                count += 1
                if count == most:
                    return count
    return count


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
