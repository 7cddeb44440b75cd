"""Tell the samples of a screen that show echoes from those that show text, paint or drawings."""

import numpy as np

from napari_usseg.base.types import Array
from napari_usseg.geometry.masks import bounds, components
from napari_usseg.image.grid import (
    border_of,
    count_around,
    from_each_side,
    hull_area,
    roughness,
    share,
)
from napari_usseg.image.screen import FAINT, Screen

# Set by hand, on generated screens and scanners' sample files. Levels are shares of the grey range.
_FADED = 0.55  # the share of the rim that is faint, where a scan fades out
_RAGGED = 0.18  # the share of a ragged scan's samples on its rim; a fan has half as much
_RUNS_OFF = 0.15  # the share of the image's side that a scan touches where it runs off
_SOLID = 21  # lit samples among 5 x 5
_SMALLEST_PANE = 0.2  # of the largest piece
_THICK = 5  # samples from the middle of a pane to its edge
_FILLED = 100  # lit samples among 11 x 11, in a pane
_HALO = 7  # samples among 5 x 5, in blurred text
_RECTANGULAR = 0.85  # the share of its bounding box that a linear scan fills
_MAIN = 0.75  # the scan's least share of the solid samples, where there is text beside it
_DIM = 0.35  # text is brighter, and the sparse speckle of a low gain is dimmer
_SPARSE = 5  # dim samples among 5 x 5
_DENSE = 36  # lit samples among 11 x 11
SMALLEST_PATCH = 24  # samples
_SMOOTH = 0.05  # roughness over level; paint and grey bars have less
_ROUGH = 0.4, 0.65  # the least share of rough samples in a patch: in the middle, in the margins
_NOTABLE = 0.08  # the least share by which a correction must change the sector's area
_LIVE = 0.7  # the largest share of still samples in a live scan


def find_echoes(screen: Screen) -> Array | None:
    """The samples that show echoes, or None where all of the image counts."""
    scan = _solid(~screen.blank)
    if scan is None or _is_drawing(scan, screen):
        return None
    if _fades_out(scan, screen):
        return None
    text = _text_beside(screen, scan)
    scan &= ~text
    patches = _patches(screen, scan) & ~text
    if screen.still is not None and share(screen.still[scan]) < _LIVE:
        lit = screen.lit & ~text
        moving = _live_part(screen.still & ~screen.blank, screen.blank, lit)
        patches &= moving
        live = _solid(lit & moving)
        if live is not None and hull_area(live) * (1 + _NOTABLE) < hull_area(scan):
            scan = live
    # Stray dots beside a clear edge would only blur it.
    if hull_area(scan | patches) < (1 + _NOTABLE) * hull_area(scan):
        return scan
    scan |= patches
    return None if _fades_out(scan, screen) else scan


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
    lit, peak = screen.lit, screen.peak
    halo = ~lit & (peak > _DIM)
    text = count_around(count_around(halo, 2) >= _HALO, 3) > 0
    core = _solid(lit & scan) if text.any() else None
    if core is None:
        return np.zeros_like(scan)
    rows, cols = bounds(core)
    holds_most = np.count_nonzero(core) > _MAIN * np.count_nonzero(scan)
    if not holds_most or hull_area(core) < _RECTANGULAR * core[rows, cols].size:
        return np.zeros_like(scan)
    text[rows, cols] = False
    text[:, cols] &= scan[:, cols]  # above and below, walls beyond a lumen are patches of their own
    return text


def _patches(screen: Screen, scan: Array) -> Array:
    """Echoes that black tissue cuts off from the rest: walls, and sparse speckle."""
    lit, peak = screen.lit & ~scan, screen.peak
    walls = count_around(lit, 1) == 9
    dim = lit & (count_around(peak > _DIM, 1) == 0)
    sparse = dim & (count_around(dim, 2) >= _SPARSE)
    # Bright sparse speckle looks like a block of text, but text keeps to the margins.
    middle = tuple(slice(size // 7, -(size // 7)) for size in lit.shape)
    sparse[middle] |= (lit & (count_around(lit, _THICK) >= _DENSE))[middle]
    cores = walls | sparse
    labels, sizes = components(count_around(cores, 1) > 0)
    count, solid = (np.bincount(labels[which], minlength=len(sizes)) for which in (cores, walls))
    large = count >= SMALLEST_PATCH
    # A fan's tip is small, but lies on the scan's axis.
    row, col = ((part.start + part.stop) // 2 for part in bounds(scan))
    on_axis = np.concatenate((labels[row], labels[:, col]))
    large[on_axis] |= solid[on_axis] >= 2
    if not border_of(scan).any():  # a toolbar reaches the screen's edge, and this scan does not
        large[border_of(labels)] = False
    if not large[1:].any():
        return np.zeros_like(scan)
    is_rough = roughness(screen.levels) > _SMOOTH * screen.levels + FAINT / 5
    rough = np.bincount(labels[cores & is_rough], minlength=len(sizes))
    is_inner = np.bincount(labels[middle].ravel(), minlength=len(sizes)) > 0
    return lit & (large & (rough > np.where(is_inner, *_ROUGH) * count)).take(labels)


def is_ink(piece: Array, levels: Array) -> bool:
    """Whether the piece is thin and of one bright level, as text and traces are."""
    if not piece.any():
        return True
    is_thin = np.count_nonzero(count_around(piece, 1) >= 6) < 0.2 * np.count_nonzero(piece)
    return bool(is_thin and share(levels[piece] > max(0.9 * levels[piece].max(), _DIM)) > 0.2)


def _is_drawing(scan: Array, screen: Screen) -> bool:
    """Whether the piece is a drawn object: far from the ground's level, and no rougher."""
    levels = screen.levels
    if np.count_nonzero(scan & (levels > 0.7)) < 0.6 * np.count_nonzero(scan):
        return False
    around, rough = count_around(scan, 2), roughness(levels)
    inside, outside = rough[around == 25], rough[around == 0]
    noise = 3 * outside.mean() if outside.size and np.median(outside) > 0 else 0
    return bool(inside.size == 0 or inside.mean() < noise + 0.002)


def _fades_out(scan: Array, screen: Screen) -> bool:
    """Whether the black is echo-free tissue, as in a linear scan that fills the image.

    Such a scan dies away into the black. It crosses the image, or runs off one side and is ragged.
    """
    top, bottom, left, right = shares = [share(lines[0]) for lines in from_each_side(scan)]
    if max(shares) < _RUNS_OFF:
        return False
    rim = screen.levels[scan & (count_around(~scan, 1) > 0)] - max(screen.floor, 0)
    crosses = max(min(top, bottom), min(left, right)) >= _RUNS_OFF
    is_ragged = len(rim) > _RAGGED * np.count_nonzero(scan)
    faint = share(rim < FAINT)
    return bool((crosses and faint > _FADED) or (is_ragged and faint > _FADED / 2))
