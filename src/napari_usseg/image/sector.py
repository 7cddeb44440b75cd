"""Find the part of a frame that the probe scanned.

Scanners paint the surround in flat values, and what they write on it is thin. The echoes are what
is left. Their convex hull takes cavities and shadows back in, however black they are.
"""

from collections.abc import Sequence

import numpy as np

from napari_usseg.base.jit import kernel
from napari_usseg.base.types import Array
from napari_usseg.geometry.contours import (
    beyond,
    centroid,
    edge_lengths,
    following,
    nearest_on,
    second_moments,
    signed_area,
    whole_image,
)
from napari_usseg.geometry.masks import bounds, components, rasterise
from napari_usseg.image.screen import FAINT, Screen, border_of, count_around, from_each_side

# Set by hand, on generated screens and scanners' sample files. Levels are shares of the grey range.
_FADED = 0.55  # of the rim
_RAGGED = 0.18  # of the scan lies on its rim; a fan has half as much
_RUNS_OFF = 0.15  # of one side of the image
_SOLID = 21  # lit samples among 5 x 5
_SMALLEST_PANE = 0.2  # of the largest piece
_THICK = 5  # samples from the middle of a pane to its edge
_FILLED = 100  # lit samples among 11 x 11, in a pane
_HALO = 7  # samples among 5 x 5, in blurred text
_RECTANGULAR = 0.85  # of its bounding box is filled by a linear scan
_MAIN = 0.75  # of the solid samples are the scan's, where there is text beside it
_DIM = 0.35  # text is brighter, and the sparse speckle of a low gain is dimmer
_SPARSE = 5  # dim samples among 5 x 5
_DENSE = 36  # lit samples among 11 x 11
_SMALLEST_PATCH = 24  # samples
_SMOOTH = 0.05  # roughness over level; paint and grey bars have less
_ROUGH = 0.4, 0.65  # of a patch must be rougher than that: in the middle, and in the margins
_NOTABLE = 0.08  # of the sector's area
_EDGE_ERROR = 0.015  # of the image's longer side
_LIVE = 0.7  # of a live scan may be still
_CINE_FRAMES = 7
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
    return shared_sector([pixels], valid)


def spread_indices(count: int) -> list[int]:
    """The frames of a cine from which its sector is found."""
    return np.linspace(0, count - 1, min(count, _CINE_FRAMES)).round().astype(int).tolist()


def shared_sector(frames: Sequence[Array], valid: Array | None = None) -> Array:
    """`find_sector` for a few frames of one cine. What moves is scan, and still text is not."""
    greys = [_grey(pixels) for pixels in frames]
    shape = greys[0].shape

    def within(low: Array, high: Array) -> tuple[Array, bool]:
        crop = np.s_[low[0] : high[0], low[1] : high[1]]
        screen = Screen.of([grey[crop] for grey in greys], None if valid is None else valid[crop])
        return low + _outline(screen, greys[0][crop].shape), bool(screen and screen.is_black)

    screen = Screen.of(greys, valid)
    sector = _outline(screen, shape)
    low, high, size = sector.min(axis=0), sector.max(axis=0), np.ptp(sector, axis=0)
    if (size < 0.4 * np.array(shape)).all():
        # A small scan got few samples: look again from closer.
        low = np.maximum(np.floor(low - size / 4), 0).astype(int)
        sector = within(low, np.ceil(high + size / 4).astype(int) + 1)[0]
    elif screen and not screen.is_black and signed_area(sector) > 0.95 * size.prod():
        # A rectangle on white or grey is a linear scan, or a black screen with a scan on it.
        inner, is_black = within(*np.rint([low + size / 100, high - size / 100]).astype(int))
        margins = np.r_[inner.min(axis=0) - low, high - inner.max(axis=0)] / np.tile(size, 2)
        if is_black and ((margins > 0.04).all() or probe_side(inner, np.ones(2)) is not None):
            sector = inner
    is_object = signed_area(sector) < 0.5 * np.prod(shape) and _is_ellipse(sector)
    return whole_image(shape) if is_object else sector


def extend_sector(sector: Array, marks: Array, pixels: Array, valid: Array | None = None) -> Array:
    """The sector, grown to take in the echoes that the user marked outside it.

    `marks` are (n, 2) points: a click, or points along an outline or a stroke. Marks on the bare
    surround change nothing, so an outline may cross the scan's edge.
    """
    if len(marks) == 0:
        return sector
    points = np.vstack([marks, marks.mean(axis=0)])
    is_stray = beyond(sector, points)
    error = _EDGE_ERROR * max(pixels.shape[:2])
    is_stray[is_stray] = nearest_on(sector, points[is_stray])[0] > error
    if not is_stray.any() or (screen := Screen.of([_grey(pixels)], valid)) is None:
        return sector
    corners, at = (np.rint(screen.to_grid(each)).astype(int) for each in (sector, points))
    scan, strays = rasterise(corners, screen.levels.shape), np.zeros_like(screen.blank)
    scan[*corners.T] = strays[*at[is_stray].T] = True
    lit = screen.lit()[0] & (count_around(scan, 1) == 0)
    labels, sizes = components(count_around(lit, 1) > 1)
    marked = np.bincount(labels[count_around(strays, 1) > 0], minlength=len(sizes)) > 0
    large = sizes >= _SMALLEST_PATCH
    candidates = (marked | large) if is_stray[-1] else (marked & large)
    marked[0] = candidates[0] = False
    for label in np.flatnonzero(candidates):
        piece = lit & (labels == label)
        # The middle of a black lumen touches no echo, but lies between its walls.
        is_wall = is_stray[-1] and not beyond(_convex_hull(scan | piece), at[-1:])[0]
        candidates[label] = (marked[label] or is_wall) and not _is_ink(piece, screen.levels)
    if not candidates.any():
        return sector
    echoes = count_around(lit & candidates.take(labels), 1) > 0
    return screen.to_pixels(_convex_hull(scan | echoes | (strays & is_stray[-1])))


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


def _grey(pixels: Array) -> Array:
    return pixels if pixels.ndim == 2 else pixels[..., 1]


def _outline(screen: Screen | None, shape: tuple[int, ...]) -> Array:
    """The hull of the echoes, or else all of the image but its banners."""
    if screen is None or not screen.blank.any():
        return whole_image(shape)
    scan = _scan(screen)
    if scan is None:
        scan = np.zeros_like(screen.bands)
        free = ~screen.bands
        scan[bounds(free) if free.mean() > 0.5 else ...] = True
    return screen.to_pixels(_convex_hull(scan))


def _scan(screen: Screen) -> Array | None:
    """The samples that show echoes, or None where all of the image counts."""
    scan = _solid(~screen.blank)
    if scan is None or _is_drawing(scan, screen):
        return None
    if _fades_out(scan, screen.levels - max(screen.floor, 0)):
        return None
    text = _text_beside(screen, scan)
    scan &= ~text
    patches = _patches(screen, scan) & ~text
    if screen.still is not None and screen.still[scan].mean() < _LIVE:
        lit = screen.lit()[0] & ~text
        moving = _live_part(screen.still & ~screen.blank, screen.blank, lit)
        patches &= moving
        live = _solid(lit & moving)
        if live is not None and _area(live) * (1 + _NOTABLE) < _area(scan):
            scan = live
    # Stray dots beside a clear edge would only blur it.
    if _area(scan | patches) < (1 + _NOTABLE) * _area(scan):
        return scan
    scan |= patches
    return None if _fades_out(scan, screen.levels - max(screen.floor, 0)) else scan


def _solid(lit: Array) -> Array | None:
    """The largest solid piece, and others that are large too and thicker than a banner."""
    labels, sizes = components(count_around(lit, 2) >= _SOLID)
    if sizes.max() < _SOLID:
        return None
    chosen = sizes >= _SMALLEST_PANE * sizes.max()
    if np.count_nonzero(chosen) > 1:
        middle = np.s_[_THICK:-_THICK, _THICK:-_THICK]
        thick = count_around(labels > 0, _THICK)[middle] == (2 * _THICK + 1) ** 2
        chosen &= np.bincount(labels[middle][thick], minlength=len(sizes)) > 0
    chosen[sizes.argmax()] = True
    return lit & (count_around(chosen.take(labels), 2) > 0)


def _live_part(still: Array, blank: Array, lit: Array) -> Array:
    """What moves in a cine, and what does not but is as thick as a pane.

    The latter is a frozen scan, or tissue under a steady probe. The rest is text or paint.
    """

    def thick(samples: Array) -> Array:
        return count_around(count_around(samples, _THICK) > _FILLED, 2 * _THICK) > 0

    moving = thick(still) | (count_around(still, 1) <= count_around(~blank, 1) // 2)
    live = _solid(lit & moving)
    return moving if live is None else moving | thick(lit & ~live)


def _text_beside(screen: Screen, scan: Array) -> Array:
    """Blurred text beside a linear scan. Its halo joins the letters into a solid block.

    Sparse bright speckle has such a halo too, but not beyond a straight side of solid echoes.
    """
    lit, peak = screen.lit()
    halo = ~lit & (peak > _DIM)
    text = count_around(count_around(halo, 2) >= _HALO, 3) > 0
    core = _solid(lit & scan)
    if core is None:
        return np.zeros_like(scan)
    rows, cols = bounds(core)
    holds_most = np.count_nonzero(core) > _MAIN * np.count_nonzero(scan)
    if not holds_most or _area(core) < _RECTANGULAR * core[rows, cols].size:
        return np.zeros_like(scan)
    text[rows, cols] = False
    text[:, cols] &= scan[:, cols]  # above and below, walls beyond a lumen are patches of their own
    return text


def _patches(screen: Screen, scan: Array) -> Array:
    """Echoes that black tissue cuts off from the rest: walls, and sparse speckle."""
    lit, peak = screen.lit()
    lit &= ~scan
    walls = count_around(lit, 1) == 9
    dim = lit & (count_around(peak > _DIM, 1) == 0)
    sparse = dim & (count_around(dim, 2) >= _SPARSE)
    # Bright sparse speckle looks like a block of text, but text keeps to the margins.
    middle = tuple(slice(size // 7, -(size // 7)) for size in lit.shape)
    sparse[middle] |= (lit & (count_around(lit, _THICK) >= _DENSE))[middle]
    cores = walls | sparse
    labels, sizes = components(count_around(cores, 1) > 0)
    is_rough = _roughness(screen.levels) > _SMOOTH * screen.levels + FAINT / 5
    count, solid, rough = (
        np.bincount(labels[which], minlength=len(sizes))
        for which in (cores, walls, cores & is_rough)
    )
    large = count >= _SMALLEST_PATCH
    # A fan's tip is small, but lies on the scan's axis.
    row, col = ((part.start + part.stop) // 2 for part in bounds(scan))
    on_axis = np.r_[labels[row], labels[:, col]]
    large[on_axis] |= solid[on_axis] >= 2
    if not border_of(scan).any():  # a toolbar reaches the screen's edge, and this scan does not
        large[border_of(labels)] = False
    is_inner = np.bincount(labels[middle].ravel(), minlength=len(sizes)) > 0
    return lit & (large & (rough > np.where(is_inner, *_ROUGH) * count)).take(labels)


def _roughness(levels: Array) -> Array:
    """The size of the second difference, along the axis where it is smaller."""
    padded = np.pad(np.nan_to_num(levels), 1, "edge")
    down, across = padded[:, 1:-1], padded[1:-1]
    return np.minimum(np.abs(np.diff(down, 2, axis=0)), np.abs(np.diff(across, 2, axis=1)))


def _is_ink(piece: Array, levels: Array) -> bool:
    """Whether the piece is thin and of one bright level, as text and traces are."""
    if not piece.any():
        return True
    is_thin = np.count_nonzero(count_around(piece, 1) >= 6) < 0.2 * np.count_nonzero(piece)
    return bool(is_thin and np.mean(levels[piece] > max(0.9 * levels[piece].max(), _DIM)) > 0.2)


def _is_drawing(scan: Array, screen: Screen) -> bool:
    """Whether the piece is a drawn object: far from the ground's level, and no rougher."""
    levels = screen.levels
    if np.count_nonzero(scan & (levels > 0.7)) < 0.6 * np.count_nonzero(scan):
        return False
    around, rough = count_around(scan, 2), _roughness(levels)
    inside, outside = rough[around == 25], rough[around == 0]
    noise = 3 * outside.mean() if outside.size and np.median(outside) > 0 else 0
    return bool(inside.size == 0 or inside.mean() < noise + 0.002)


def _area(samples: Array) -> float:
    return signed_area(_convex_hull(samples))


def _fades_out(scan: Array, levels: Array) -> bool:
    """Whether the black is echo-free tissue, as in a linear scan that fills the image.

    Such a scan dies away into the black. It crosses the image, or runs off one side and is ragged.
    """
    top, bottom, left, right = shares = [
        np.count_nonzero(lines[0]) / lines.shape[1] for lines in from_each_side(scan)
    ]
    if max(shares) < _RUNS_OFF:
        return False
    rim = levels[scan & (count_around(~scan, 1) > 0)]
    crosses = max(min(top, bottom), min(left, right)) >= _RUNS_OFF
    is_ragged = len(rim) > _RAGGED * np.count_nonzero(scan)
    faint = np.count_nonzero(rim < FAINT) / max(len(rim), 1)
    return bool((crosses and faint > _FADED) or (is_ragged and faint > _FADED / 2))


@kernel
def _convex_hull(mask: Array) -> Array:
    """The hull's corners, down the left of the mask and up its right (a monotone chain).

    It takes 3 microseconds. SciPy's `ConvexHull` takes 0.6 ms, and 70 ms to import.
    """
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
            else:  # the bottom row has one sample, which both chains share
                start = count - 1
    closed = hull[count - 1, 0] == hull[0, 0] and hull[count - 1, 1] == hull[0, 1]
    return hull[: count - closed]
