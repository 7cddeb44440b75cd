"""Find the part of a frame that the probe scanned.

Scanners paint the surround in flat values, and what they write on it is thin. The scan is what is
left: large and solid. Its convex hull takes cavities and shadows back in, however black they are.
"""

import numpy as np

from napari_usseg.base.jit import kernel
from napari_usseg.base.types import Array
from napari_usseg.geometry.contours import (
    centroid,
    edge_lengths,
    following,
    nearest_on,
    second_moments,
    signed_area,
    whole_image,
)
from napari_usseg.geometry.masks import components

_SAMPLES = 96  # along each axis; even, so that the grid can be symmetric
_FEWEST_SAMPLES = 16
_FEWEST_LEVELS = 8  # a picture with fewer is a drawing
_LEAST_SURROUND = 0.004  # of the image
_NEAR_BLACK = 0.1  # of the range of grey levels
_NEAR_WHITE = 0.85
_FAINT = 0.025  # of the range of grey levels
_FADED = 0.55  # of the rim
_RAGGED = 0.18  # of the scan lies on its rim; a fan has half as much
_RUNS_OFF = 0.15  # of one side of the image
_BAND_SPAN = 0.7  # of one side of the image
_SOLID = 21  # lit samples among 5 x 5
_SMALLEST_PANE = 0.2  # of the largest piece
_THICK = 5  # samples from the middle of a pane to its edge
_SAME_DIRECTION = np.cos(np.radians(5))
_SHORTEST_FLANK = 0.07  # of the perimeter


def find_sector(pixels: Array, valid: Array | None = None) -> Array:
    """The scan's extent, without the surround and what is written on it.

    Parameters
    ----------
    pixels : (rows, cols) or (rows, cols, 3 or 4) array
        Only a fixed number of them are read.
    valid : (rows, cols) bool array, optional
        False where the scan is known not to be.

    Returns
    -------
    (n, 2) array
        A convex anticlockwise polygon in pixels: the whole image if that has no surround.
    """
    grey = pixels if pixels.ndim == 2 else pixels[..., 1]
    sector = _hull_of_scan(grey, valid)
    if (np.ptp(sector, axis=0) < 0.4 * np.array(grey.shape)).all():
        # A small scan got few samples: look again from closer.
        margin = 0.25 * np.ptp(sector, axis=0)
        low = np.maximum(np.floor(sector.min(axis=0) - margin), 0).astype(int)
        high = np.ceil(sector.max(axis=0) + margin).astype(int) + 1
        crop = np.s_[low[0] : high[0], low[1] : high[1]]
        sector = low + _hull_of_scan(grey[crop], None if valid is None else valid[crop])
    is_object = signed_area(sector) < 0.5 * grey.size and _is_ellipse(sector)
    return whole_image(grey.shape) if is_object else sector


def probe_side(sector: Array, aspect: Array) -> Array | None:
    """The unit (row, column) direction from a fan's centre to the probe, in isotropic units.

    It is where two straight flanks converge that mirror each other, as on a display with the
    probe at the top, the bottom or a side. Any other sector gives None.
    """
    outline = sector * aspect
    outline = outline - centroid(outline)
    lengths = edge_lengths(outline)
    outward = (following(outline) - outline)[:, ::-1] * (1, -1) / lengths[:, None]
    # Upright and level edges are where the screen cuts the fan off.
    oblique = lengths * (np.abs(outward).max(axis=1) < _SAME_DIRECTION)
    straight = (outward @ outward.T > _SAME_DIRECTION) @ oblique
    best, side = _SHORTEST_FLANK * lengths.sum(), None
    for direction in np.array([(-1.0, 0.0), (1.0, 0.0), (0.0, -1.0), (0.0, 1.0)]):
        mirror = 2 * np.abs(direction) - 1
        partner = ((outward * mirror) @ outward.T > _SAME_DIRECTION) @ oblique
        flanks = np.minimum(straight, partner)
        facing = outward @ direction
        lead = flanks[facing > 0].max(initial=0) - flanks[facing < 0].max(initial=0)
        if lead > best and nearest_on(outline, outline * mirror)[0].mean() < 0.015 * lengths.sum():
            best, side = lead, direction
    return side


def _is_ellipse(polygon: Array) -> bool:
    """No shape has more area for its second moments than an ellipse; a rectangle has 95.5%."""
    ellipse_area = 4 * np.pi * np.sqrt(abs(np.linalg.det(second_moments(polygon))))
    return bool(signed_area(polygon) > 0.992 * ellipse_area)


def _hull_of_scan(grey: Array, valid: Array | None) -> Array:
    height, width = grey.shape
    whole = whole_image(grey.shape)
    if min(height, width) < _FEWEST_SAMPLES:
        return whole
    rows, cols = _sample_positions(height), _sample_positions(width)
    with np.errstate(over="ignore"):
        samples = grey[rows[:, None], cols].astype(np.float64, order="C")
    known = np.isfinite(samples)
    if valid is not None:
        known &= valid[rows[:, None], cols]
    levels = _levels_above_surround(samples, known)
    scan = None if levels is None else _scan(levels)
    if scan is None:
        return whole
    corners = _convex_hull(scan)
    # The outermost samples stand for the whole of their pixel.
    rows, cols = (np.concatenate(([-0.5], at[1:-1], [at[-1] + 0.5])) for at in (rows, cols))
    return np.stack([rows[corners[:, 0]], cols[corners[:, 1]]], axis=1)


def _sample_positions(size: int) -> Array:
    """Indices from the first to the last, the same seen from either end."""
    if size <= _SAMPLES:
        return np.arange(size)
    half = (np.arange(_SAMPLES // 2) * ((size - 1) / (_SAMPLES - 1)) + 0.5).astype(int)
    return np.concatenate((half, size - 1 - half[::-1]))


def _from_each_side(grid: Array) -> tuple[Array, Array, Array, Array]:
    """Views whose first line is the top, bottom, left and right border."""
    return grid, grid[::-1], grid.T, grid.T[::-1]


def _levels_above_surround(samples: Array, known: Array) -> Array | None:
    """The samples from 0, at the end of the grey scale that the border is nearer to, to 1."""
    ordered = np.sort(samples[known])
    if np.count_nonzero(ordered[1:] != ordered[:-1]) < _FEWEST_LEVELS:
        return None
    low, high = ordered[0] / 2, ordered[-1] / 2  # halves cannot overflow
    levels = np.where(known, (samples / 2 - low) / (high - low), np.nan)
    border = np.concatenate([lines[0] for lines in _from_each_side(levels)])
    is_white = np.count_nonzero(border > 0.5) > np.count_nonzero(border < 0.5)
    return 1 - levels if is_white else levels


def _scan(levels: Array) -> Array | None:
    """The samples that show echoes, or None where all of the image counts."""
    black = _surround_level(levels)
    blank = (levels <= black) | _bands(levels, black)
    if (unknown := np.isnan(levels)).any():
        blank |= unknown & (_count_around(unknown, 2) >= 10)
    if not blank.any():
        return None
    labels, sizes = components(_count_around(~blank, 2) >= _SOLID)
    if sizes.max() < _SOLID:
        return None
    scan = ~blank & (_count_around(_panes(labels, sizes), 2) > 0)
    # Speckle is never evenly bright: this would be a drawn object on a dark ground.
    if np.count_nonzero(scan & (levels > _NEAR_WHITE)) > 0.6 * np.count_nonzero(scan):
        return None
    return None if _fades_out(scan, levels - max(black, 0)) else scan


def _panes(labels: Array, sizes: Array) -> Array:
    """The largest piece, and others that are large too and thicker than a header."""
    chosen = sizes >= _SMALLEST_PANE * sizes.max()
    if np.count_nonzero(chosen) > 1:
        middle = np.s_[_THICK:-_THICK, _THICK:-_THICK]
        thick = _count_around(labels > 0, _THICK)[middle] == (2 * _THICK + 1) ** 2
        chosen &= np.bincount(labels[middle][thick], minlength=len(sizes)) > 0
    chosen[sizes.argmax()] = True
    return chosen.take(labels)


def _surround_level(levels: Array) -> float:
    """The level up to which a sample is surround; negative when there is none."""
    least = int(_LEAST_SURROUND * levels.size)
    flat = np.sort(levels[_flat(levels)])
    if len(flat) > least and flat[least] < _NEAR_BLACK:
        return flat[least]
    # Digitised video has a noisy surround, which shows in the corners.
    corners = [levels[::down, ::right][:4, :4].max() for down in (1, -1) for right in (1, -1)]
    second_darkest = np.sort(corners)[1]
    return 1.25 * second_darkest if second_darkest < 2 * _FAINT else -1.0


def _bands(levels: Array, black: float) -> Array:
    """Headers and frames: areas of one value that run along a side, with the text on them."""
    bands = np.zeros(levels.shape, dtype=bool)
    for lines, marks in zip(_from_each_side(levels), _from_each_side(bands), strict=True):
        paint = np.sort(lines[0])[lines.shape[1] // 2]
        painted = lines[0] == paint
        if paint <= black or np.count_nonzero(painted) < _BAND_SPAN * len(painted):
            continue
        if not marks[0, painted].all():
            labels, sizes = components(lines == paint)
            on_side = np.bincount(labels[0, painted], minlength=len(sizes)) > 0
            marks |= on_side.take(labels)
        shares = (lines[: len(lines) // 8] == paint).mean(axis=1)
        marks[: np.flatnonzero(shares > 0.4)[-1] + 1] = True
    return bands


def _fades_out(scan: Array, levels: Array) -> bool:
    """Whether the black is echo-free tissue, as in a linear scan that fills the image.

    Such a scan dies away into the black. It crosses the image, or runs off one side and is ragged.
    """
    top, bottom, left, right = shares = [
        np.count_nonzero(lines[0]) / lines.shape[1] for lines in _from_each_side(scan)
    ]
    if max(shares) < _RUNS_OFF:
        return False
    rim = levels[scan & (_count_around(~scan, 1) > 0)]
    crosses = max(min(top, bottom), min(left, right)) >= _RUNS_OFF
    is_ragged = len(rim) > _RAGGED * np.count_nonzero(scan)
    faint = np.count_nonzero(rim < _FAINT) / max(len(rim), 1)
    return bool((crosses and faint > _FADED) or (is_ragged and faint > _FADED / 2))


@kernel
def _flat(levels: Array) -> Array:
    """The samples that equal all eight neighbours."""
    flat = np.zeros(levels.shape, dtype=np.bool_)
    for row in range(1, levels.shape[0] - 1):
        for col in range(1, levels.shape[1] - 1):
            same = True
            for r in range(row - 1, row + 2):
                for c in range(col - 1, col + 2):
                    same &= levels[r, c] == levels[row, col]
            flat[row, col] = same
    return flat


@kernel
def _count_around(mask: Array, reach: int) -> Array:
    """How many samples are set in the square around each, with the border repeated outward."""
    rows, cols = mask.shape
    counts = np.zeros((rows, cols), dtype=np.uint8)
    line = np.zeros(cols + 2 * reach, dtype=np.uint8)
    for row in range(rows):
        for col in range(len(line)):
            line[col] = 0
        for r in range(row - reach, row + reach + 1):
            source, middle = mask[min(max(r, 0), rows - 1)], line[reach:]
            for col in range(cols):
                middle[col] += source[col]
        for col in range(reach):
            line[col], line[cols + reach + col] = line[reach], line[cols + reach - 1]
        for shift in range(2 * reach + 1):
            shifted = line[shift:]
            for col in range(cols):
                counts[row, col] += shifted[col]
    return counts


@kernel
def _convex_hull(mask: Array) -> Array:
    """The hull's corners, down the left of the mask and up its right (a monotone chain)."""
    rows, cols = mask.shape
    hull = np.empty((2 * rows + 1, 2), dtype=np.int64)
    count = 0
    for way in (1, -1):
        start = count
        for step in range(rows):
            row, col = (step, 0) if way > 0 else (rows - 1 - step, cols - 1)
            while 0 <= col < cols and not mask[row, col]:
                col += way
            if not 0 <= col < cols:
                continue
            while count > start + 1 and (hull[count - 1, 0] - hull[count - 2, 0]) * (
                col - hull[count - 2, 1]
            ) <= (hull[count - 1, 1] - hull[count - 2, 1]) * (row - hull[count - 2, 0]):
                count -= 1
            if count == 0 or hull[count - 1, 0] != row or hull[count - 1, 1] != col:
                hull[count, 0], hull[count, 1] = row, col
                count += 1
    closed = hull[count - 1, 0] == hull[0, 0] and hull[count - 1, 1] == hull[0, 1]
    return hull[: count - closed]
