"""Find the text that is burned into a picture, on a plain ground or over echoes.

A letter is made of strokes: thin straight lines of one level that stand out from both sides.
Speckle is uneven along any line, and the echoes of walls are wide or lie level. So text is where
several upright strokes stand close together. Small or blurred letters have only faint strokes, but
their line has more fine detail than what lies above and below it.
"""

import numpy as np
from PIL import Image

from napari_usseg.base.jit import kernel
from napari_usseg.base.types import Array
from napari_usseg.geometry.masks import bounds, components

_SHRINKS = 1, 2, 3, 5, 8  # each finds letters about 8 to 20 of its own pixels high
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
_WORD_WEIGHT, _LEVEL_WEIGHT, _NEXT_LETTER = 11.0, 0.3, 0.2
_TURNED_WEIGHT = 21.0  # more, since layers of tissue have level strokes too
_FAINT_WORD, _FEW = 22, 6  # pixels on faint strokes, at most two to a cell
_DETAIL_RATIO, _LEAST_DETAIL, _SMOOTH_GROUND = 1.45, 3.0, 10.0


def find_text(picture: Array) -> Array:
    """The mask that covers the writing in a grey or RGB uint8 picture, with a margin."""
    height, width = picture.shape[:2]
    found = np.zeros((height, width), dtype=bool)
    for channel in _channels(picture):
        for shrink in _SHRINKS:
            grey = np.array(channel.reduce(shrink))
            strokes = _strokes(grey, _CLEAR + _CLEAR_PER_SHRINK * shrink)
            detail = _line_detail(grey) if shrink <= 2 else np.zeros(strokes.shape[1:])
            cells: Array = _words(strokes, detail)
            if cells.any():
                side = _CELL * shrink
                found |= np.repeat(np.repeat(cells, side, 0), side, 1)[:height, :width]
    return found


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


def _words(strokes: Array, detail: Array) -> Array:
    """The cells on and around words, which start at clear evidence and go on through weaker."""
    upright, level, faint = strokes
    letters, faint = _sums(upright, 1, 1), np.minimum(faint, 2)
    has_bars = _sums(level, 2, _WORD) > _LEVEL_WEIGHT
    faint_word = _sums(faint, 1, _WORD)
    likely = (letters > _NEXT_LETTER) | ((detail > 0.6) & (_sums(faint, 1, 2) > 0))
    likely |= _sums(faint, 1, 1) >= 5
    words = likely & (
        (has_bars & (_sums(np.minimum(letters, _LETTER), 0, _WORD) > _WORD_WEIGHT))
        | (has_bars & (faint_word >= _FAINT_WORD))
        | ((_sums(detail > 1, 0, _WORD) > _WORD) & (faint_word >= _FEW))
    )
    # Text that runs down the screen has as many level strokes, one below the other.
    bars = np.minimum(_sums(level, 1, 1), _LETTER)
    turned = (_sums(bars, _WORD, 0) > _TURNED_WEIGHT) & (_sums(upright, _WORD, 1) > _LETTER)
    covered = _covered(words, likely)
    turned &= (bars > _NEXT_LETTER) & (_sums(covered, _WORD // 2, 0) == 0)
    return covered | _covered(turned.T, (bars > _NEXT_LETTER).T).T


def _covered(words: Array, likely: Array) -> Array:
    """The words, continued along their rows through `likely` cells, with a margin."""
    if not words.any():
        return words
    for _ in range(_MOST_GROWTH):
        words = words | (likely & (_sums(words, 0, _WORD) > 0))
    return _sums(words, 2, _WORD + 2) > 0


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
    rows = np.sum([padded[n : n + height] for n in range(2 * down + 1)], axis=0)
    return np.sum([rows[:, n : n + width] for n in range(2 * across + 1)], axis=0)


@kernel
def _strokes(grey: Array, clear: int) -> Array:
    """Each cell's weight of clear upright and level strokes, and its faint upright ones."""
    rows, cols = grey.shape
    levels = grey.astype(np.int16).ravel()
    weights = np.zeros((3, rows // _CELL + 1, cols // _CELL + 1))
    for row in range(3, rows - 3):
        for col in range(3, cols - 3):
            at = row * cols + col
            for kind, across, along in ((_UPRIGHT, 1, cols), (_LEVEL, cols, 1)):
                before, after = levels[at] - levels[at - across], levels[at] - levels[at + across]
                if before * after < 0:
                    continue
                left, right = (
                    levels[at] - levels[at - 2 * across],
                    levels[at] - levels[at + 2 * across],
                )
                for sign in (1, -1):  # bright ink, and dark
                    rise = min(max(sign * before, sign * left), max(sign * after, sign * right))
                    if rise < _LEAST_RISE or min(sign * before, sign * after) < 0:
                        continue
                    best = _clearness(levels, at, across, along, 0, sign, clear)
                    if kind == _UPRIGHT:
                        for slant in (-1, 1):
                            best = max(best, _clearness(levels, at, 1, cols, slant, sign, clear))
                        weights[_FAINT, row // _CELL, col // _CELL] += best > _FAINT_SHARE
                    weights[kind, row // _CELL, col // _CELL] += min(max(best - 1, 0.0), 1.0)
    return weights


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
