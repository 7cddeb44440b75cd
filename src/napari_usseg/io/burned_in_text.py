"""Find the text that is burned into a picture, on a plain ground or over echoes.

A letter is made of strokes: thin straight lines of one level that stand out from both sides.
Speckle is uneven along any line, and the echoes of walls are wide or lie level. So text is where
several upright strokes stand close together. Small or blurred letters have only faint strokes, but
their line has more fine detail than what lies above and below it.
"""

import math
from functools import reduce
from itertools import product

import numpy as np
from PIL import Image

from napari_usseg.base.jit import kernel
from napari_usseg.base.types import Array
from napari_usseg.geometry.masks import bounds, components

# Each shrink finds letters about 8 to 20 of its own pixels high. Speckle on its side looks like
# small letters, so slanted text is sought only where it is too large for `text_removal` to smooth.
_SEARCHES = (
    *((shrink, (0,)) for shrink in (1, 2, 3, 5, 8)),
    *((shrink, (90, 60, -60, 30, -30)) for shrink in (2.8, 5)),
)
_CELL = 4  # pixels
_WORD = 4  # cells to each side, over which strokes are counted
_MOST_GROWTH = 4  # times that many cells, by which weaker evidence continues a word
_UPRIGHT, _LEVEL, _FAINT = range(3)

# Set by hand, on text drawn over phantoms and the training images of the benchmark sets.
_LEAST_COLOUR = 60  # grey levels between a pixel's strongest and weakest channel
_HUE_STEP, _ONE_HUE = 4, 0.5  # of 256 hues, and the share of ink that lies within two steps
_SMALLEST_FLOW = 30  # pixels
_LEAST_RISE = 12  # grey levels from both sides to a stroke
_UNEVENNESS = 1.3  # a clear stroke's contrast exceeds this times its own range of levels,
_CLEAR, _CLEAR_PER_SHRINK = 10, 4  # plus this many grey levels
_FAINT_SHARE = 0.45  # of a clear stroke's contrast
_LETTER = 3.0  # the most weight that one letter adds to a word
_NEXT_LETTER = 0.2  # the least weight that continues a word
_WORD_WEIGHT, _LEVEL_WEIGHT = 11.0, 0.3  # the least of a word's upright and level strokes
_SLANTED_WEIGHTS = 16.0, 4.0  # the same for slanted text
_NEW_STROKES = 2  # the least pixels on a word's strokes that are not yet covered
_LINE_REACH, _LINE_MARGIN = 6, 12  # cells up and down that a line runs, and pixels to its sides
_LINE_SHARE, _WIDEST_LINE = 0.9, 5.0  # of that run, and in pixels
_FAINT_WORD, _FEW = 22, 6  # pixels on faint strokes, at most two to a cell
_DETAIL_RATIO, _LEAST_DETAIL, _SMOOTH_GROUND = 1.45, 3.0, 10.0


def find_text(picture: Array, within: Array | None = None) -> Array:
    """The mask that covers the writing in a grey or RGB uint8 picture, with a margin.

    Words that lie wholly outside the mask `within`, or on a long upright line, are passed over.
    """
    channels, found = _channels(picture), np.zeros(picture.shape[:2], dtype=bool)
    size, within = channels[0].size, ~found if within is None else within
    # A line down the screen would carry on the words of a side panel into the scan.
    off_lines = within & ~_near_long_lines(np.asarray(channels[0]))
    for (shrink, angles), channel in product(_SEARCHES, channels):
        small = channel.resize([math.ceil(side / shrink) for side in size], Image.Resampling.BOX)
        for angle in angles:
            text = _text_at(small, angle, shrink, within if angle else off_lines, found)
            if text is not None:
                found |= np.asarray(text.resize(size))
    return found


def _text_at(
    image: Image.Image, angle: int, shrink: float, within: Array, found: Array
) -> Image.Image | None:
    """The mask of the text that is about level once `image` is turned by `angle`; None for none."""
    grey = np.array(image.rotate(angle, Image.Resampling.BILINEAR, expand=True))
    strokes = _strokes(grey, round(_CLEAR + _CLEAR_PER_SHRINK * shrink))
    # Most searches end here: a cell counts towards a word from at most nine places.
    if 9 * strokes[_UPRIGHT].sum() <= _WORD_WEIGHT and (angle or strokes[_FAINT].sum() < _FEW):
        return None
    detail = _line_detail(grey) if shrink <= 2 else np.zeros(strokes.shape[1:])
    words, likely = _words(strokes, detail)
    if not words.any():
        return None

    def in_cells(mask: Array) -> Array:
        turned = Image.fromarray(mask).resize(image.size).rotate(angle, expand=True)
        return np.asarray(turned.resize(likely.shape[::-1]))

    if angle:  # layers of tissue look like slanted text, unless some of it was found before
        words = _clear_words(strokes, _WORD_WEIGHT, _LEVEL_WEIGHT)[0] & in_cells(found & within)
        words |= _clear_words(strokes, *_SLANTED_WEIGHTS)[0]
    for _ in range(_MOST_GROWTH):
        words |= likely & (_sums(words, 0, _WORD) > 0)
    # Text that is found again, coarser or aslant, would get a needlessly wide margin.
    is_new = words & in_cells(within & ~found)
    labels, sizes = components(_sums(words, 2, _WORD + 2) > 0)
    new = strokes[_UPRIGHT if angle else _FAINT, is_new]
    cells = (np.bincount(labels[is_new], new, len(sizes)) >= _NEW_STROKES).take(labels)
    text = cells.repeat(_CELL, axis=0).repeat(_CELL, axis=1)[: grey.shape[0], : grey.shape[1]]
    back = Image.fromarray(text).rotate(-angle, expand=True)
    left, top = (back.width - image.width) // 2, (back.height - image.height) // 2
    return back.crop((left, top, left + image.width, top + image.height))


def _channels(picture: Array) -> list[Image.Image]:
    """The brightness and, where there is colour, its strength: ink may differ in either."""
    image = Image.fromarray(picture)
    if picture.ndim == 2:
        return [image]
    planes, grey = np.array(image.split()[:3]), np.array(image.convert("L"))
    colour = planes.max(axis=0) - planes.min(axis=0)
    if colour.max() <= _LEAST_COLOUR:
        return [Image.fromarray(grey)]
    if (flow := _flow(image, colour > _LEAST_COLOUR)).any():
        # Small vessels look like strokes, so flow and its fringe are flattened.
        flow |= (_sums(flow, 1, 1) > 0) & (colour > _LEAST_COLOUR // 4)
        grey[flow], colour[flow] = np.median(grey[bounds(flow)]), 0
    return [Image.fromarray(grey), Image.fromarray(colour)]


def _flow(image: Image.Image, coloured: Array) -> Array:
    """The coloured patches whose hue varies all over, as in a flow map. Ink has one hue."""
    labels, sizes = components(coloured)
    owners = labels[coloured]
    hues = np.asarray(image.convert("HSV"))[..., 0][coloured] // _HUE_STEP
    bins = 256 // _HUE_STEP
    counts = np.bincount(owners * bins + hues, minlength=len(sizes) * bins).reshape(-1, bins)
    alike = (counts + np.roll(counts, 1, axis=1)).max(axis=1)
    return ((sizes >= _SMALLEST_FLOW) & (alike < _ONE_HUE * sizes)).take(labels)


def _clear_words(strokes: Array, upright: float, level: float) -> tuple[Array, Array]:
    """The cells where clear strokes of these weights start a word, and those that continue one."""
    letters = _sums(strokes[_UPRIGHT], 1, 1)
    likely = letters > _NEXT_LETTER
    has_stems = _sums(np.minimum(letters, _LETTER), 0, _WORD) > upright
    return likely & has_stems & (_sums(strokes[_LEVEL], 2, _WORD) > level), likely


def _words(strokes: Array, detail: Array) -> tuple[Array, Array]:
    """As `_clear_words`, with the faint strokes and fine `detail` of blurred letters too."""
    words, likely = _clear_words(strokes, _WORD_WEIGHT, _LEVEL_WEIGHT)
    faint = np.minimum(strokes[_FAINT], 2)
    likely |= ((detail > 0.6) & (_sums(faint, 1, 2) > 0)) | (_sums(faint, 1, 1) >= 5)
    has_bars = _sums(strokes[_LEVEL], 2, _WORD) > _LEVEL_WEIGHT
    has_detail = _sums(detail > 1, 0, _WORD) > _WORD
    count = _sums(faint, 1, _WORD)
    is_blurred = (has_bars & (count >= _FAINT_WORD)) | (has_detail & (count >= _FEW))
    return words | (likely & is_blurred), likely


def _near_long_lines(grey: Array) -> Array:
    """The mask round each thin, bright, upright line that is taller than so thin a letter."""
    rows = np.pad(grey[::_CELL].astype(np.int16), ((0, 0), (2, 2)), "edge")
    ridges = rows[:, 2:-2] - np.maximum(rows[:, :-4], rows[:, 4:]) >= _LEAST_RISE // 2
    filled = _sums(_sums(ridges, 0, 1) > 0, _LINE_REACH, 0) / (2 * _LINE_REACH + 1)
    # Fine speckle and blocks of text fill some columns too, but none of those stands alone.
    lines = (filled > _LINE_SHARE) & (_sums(filled, 0, _LINE_MARGIN // 2) < _WIDEST_LINE)
    return (_sums(lines, _LINE_REACH, _LINE_MARGIN) > 0).repeat(_CELL, axis=0)[: len(grey)]


def _line_detail(grey: Array) -> Array:
    """Each cell's fine detail; above 1 where it clearly exceeds that above and below its line."""
    rows, cols = np.array(grey.shape) // _CELL + 1
    bends = np.zeros((rows * _CELL, cols * _CELL), np.int16)
    bends[: grey.shape[0], 1 : grey.shape[1] - 1] = np.abs(np.diff(grey.astype(np.int16), 2))
    cells = np.einsum("iajb->ij", bends.reshape(rows, _CELL, cols, _CELL)) / _CELL**2
    cells[1:] = (cells[1:] + cells[:-1]) / 2
    lines = np.pad(_sums(cells, 0, 3) / 7, ((4, 4), (0, 0)), "reflect")
    ground = np.maximum(np.minimum(lines[:-8], lines[1:-7]), np.minimum(lines[8:], lines[7:-1]))
    # In coarse speckle a bright wall has more detail than its sides, too.
    return cells / (_DETAIL_RATIO * ground + _LEAST_DETAIL) * (ground < _SMOOTH_GROUND)


def _sums(cells: Array, down: int, across: int) -> Array:
    """The sum over the cells within `down` rows and `across` columns of each."""
    height, width = cells.shape
    padded = np.zeros((height + 2 * down, width + 2 * across), np.float32)
    padded[down : down + height, across : across + width] = cells
    rows = reduce(np.add, (padded[n : n + height] for n in range(2 * down + 1)))
    return reduce(np.add, (rows[:, n : n + width] for n in range(2 * across + 1)))


def _strokes(grey: Array, clear: int) -> Array:
    """Each cell's weight of clear upright and level strokes, and its faint upright ones."""
    rows, cols = grey.shape
    weights = np.zeros((3, rows // _CELL + 1, cols // _CELL + 1))
    levels = grey.astype(np.int16).ravel()
    _add_strokes(levels, cols, clear, np.empty(cols, np.int8), weights)
    return weights


@kernel
def _add_strokes(levels: Array, cols: int, clear: int, signs: Array, weights: Array) -> None:
    for row in range(3, len(levels) // cols - 3):
        for kind in (_UPRIGHT, _LEVEL):
            across, along = (1, cols) if kind == _UPRIGHT else (cols, 1)
            _ridges(levels[row * cols + 3 - 2 * across :], across, signs[3 : cols - 3])
            for col in range(3, cols - 3):
                sign = int(signs[col])
                if sign == 0:
                    continue
                at = row * cols + col
                best = _clearness(levels, at, across, along, 0, sign, clear)
                if kind == _UPRIGHT:
                    for slant in (-1, 1):
                        best = max(best, _clearness(levels, at, 1, cols, slant, sign, clear))
                    weights[_FAINT, row // _CELL, col // _CELL] += best > _FAINT_SHARE
                weights[kind, row // _CELL, col // _CELL] += min(max(best - 1, 0.0), 1.0)


@kernel
def _ridges(levels: Array, step: int, signs: Array) -> None:
    """Mark with 1 or -1 each middle of five levels `step` apart that is bright or dark ink."""
    first, second, third, fourth = (
        levels[step:],
        levels[2 * step :],
        levels[3 * step :],
        levels[4 * step :],
    )
    for i in range(len(signs)):
        far_left, left, here, right, far_right = levels[i], first[i], second[i], third[i], fourth[i]
        above = here - max(min(far_left, left), min(right, far_right)) >= _LEAST_RISE
        below = min(max(far_left, left), max(right, far_right)) - here >= _LEAST_RISE
        signs[i] = int(above & (here >= max(left, right))) - int(below & (here <= min(left, right)))


@kernel
def _clearness(
    levels: Array, at: int, across: int, along: int, slant: int, sign: int, clear: int
) -> float:
    """The contrast of five pixels in line to both their sides, over that of a clear stroke."""
    low, high = 255, -255
    far_left = left = right = far_right = 0
    for step in range(-2, 3):
        here = at + step * along + slant * int(step / 2)
        low, high = min(low, sign * levels[here]), max(high, sign * levels[here])
        far_left += sign * levels[here - 2 * across]
        left += sign * levels[here - across]
        right += sign * levels[here + across]
        far_right += sign * levels[here + 2 * across]
    sides = max(min(far_left, left), min(right, far_right)) / 5
    return (low - sides) / (_UNEVENNESS * (high - low) + clear)
