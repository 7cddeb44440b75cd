"""Find what a scanner wrote on a plain ground, where it touches the sector or there is none."""

import numpy as np
from PIL import Image

from napari_usseg.base.types import Array

_PLAIN = 8  # grey levels by which a plain ground may vary, as it does in a JPEG
_INK = 70  # grey levels from the ground to a stroke
_NOMINAL_SIDE = 480  # pixels; lettering grows with the screen
_CELL = 6  # pixels: half a letter, and more than a stroke is wide
_CLEAR, _FAINT = 7, 2  # pixels on a letter's strokes, in each direction
_WORD = 10  # cells


def find_lettering(picture: Array) -> Array:
    """The mask that covers the writing in a grey or RGB uint8 picture.

    Letters are thin strokes, both upright and level, that rise at once from a plain ground. Echoes
    rise gradually, speckle has no plain ground, and a ruled line has only one direction.
    """
    image = Image.fromarray(picture).convert("L")
    shrink = max(1, round(min(image.size) / _NOMINAL_SIDE))
    grey = np.pad(np.asarray(image.reduce(shrink), np.int16), _CELL, "edge")
    upright, level = (_around(_strokes(grey, step)) for step in (1, grey.shape[1]))
    strokes = np.minimum(upright, level)
    letters = (strokes >= _FAINT) & (_around(strokes >= _CLEAR, _WORD) > 0)
    covered = _around(letters)[1:, 1:] > 0
    side = _CELL * shrink
    return covered.repeat(side, axis=0).repeat(side, axis=1)[: image.height, : image.width]


def _strokes(grey: Array, step: int) -> Array:
    """How many of each cell's pixels are a thin stroke to one who crosses it by flat `step`s."""
    counts = np.zeros(np.add(grey.shape, _CELL - 1) // _CELL, dtype=int)
    for way in (step, -step):
        risen = np.flatnonzero(grey - np.roll(grey, 2 * way) > _INK)
        # Three pixels of ground before the stroke, and those in which it must end.
        profile = grey.take(risen[:, None] + way * np.r_[-4:-1, 1:_CELL], mode="clip")
        ground, beyond = profile[:, :3], profile[:, 3:]
        thin = (np.ptp(ground, axis=1) < _PLAIN) & (beyond.min(axis=1) < ground[:, 2] + 2 * _PLAIN)
        rows, cols = np.divmod(risen[thin], grey.shape[1])
        np.add.at(counts, (rows // _CELL, cols // _CELL), 1)
    return counts


def _around(cells: Array, across: int = 1) -> Array:
    """The sum over the cells within one row and `across` columns of each."""
    padded = np.pad(cells.astype(int), ((1, 1), (across, across)))
    rows = padded[:-2] + padded[1:-1] + padded[2:]
    return np.sum([rows[:, n : n + cells.shape[1]] for n in range(2 * across + 1)], axis=0)
