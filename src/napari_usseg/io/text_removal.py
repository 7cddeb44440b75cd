"""Leave no readable text in a picture.

Small text cannot be told from speckle with certainty, so every stroke as thin as its own is removed
without a search. Text that is found, as large text is, is blacked out as well.
"""

import math
from collections.abc import Callable, Iterable

import numpy as np
from PIL import Image, ImageFilter

from napari_usseg.base.types import Array
from napari_usseg.io.burned_in_text import find_text

# A scanner's text grows with its screen, so a larger screen is first reduced to this shorter side.
_STANDARD_SIDE = 600
# In pixels after that. Set by eye, on text drawn over the training images of the benchmark sets.
_STROKE = 7
_SMALL_SCREEN, _STROKE_ON_SMALL_SCREEN = 300, 5
_CONTEXT = 64  # beyond the crop, so that a word which it cuts is still recognised


class TextRemover:
    """Clears the same `crop` of any grey or RGB uint8 frames, where the mask `shown` is set."""

    def __init__(self, crop: tuple[slice, slice], shown: Array) -> None:
        shape = shown.shape
        reduction = max(min(shape) / _STANDARD_SIDE, 1)
        self._stroke = _STROKE_ON_SMALL_SCREEN if min(shape) < _SMALL_SCREEN else _STROKE
        corners = np.transpose([(part.start, part.stop) for part in crop])
        margin = math.ceil(_CONTEXT * reduction)
        low, high = (corners + np.array([[-margin], [margin]])).clip(0, shape)
        self._context = np.s_[low[0] : high[0], low[1] : high[1]]
        size = np.ceil((high - low) / reduction)
        self._size = int(size[1]), int(size[0])
        self._box = tuple(((corners - low) * size / (high - low))[:, ::-1].ravel().tolist())
        self._shown = self._reduced(shown * np.uint8(255)) > 0
        self._still_text = np.zeros_like(self._shown)

    def add_still_text(self, frames: Iterable[Array]) -> None:
        """From now on, also black out the text in the mean of these frames.

        Moving speckle averages out, which leaves faint text that stands still easier to find.
        """
        mean = np.mean([self._reduced(frame) for frame in frames], axis=0, dtype=np.float32)
        self._still_text |= find_text(np.asarray(mean, np.uint8), self._shown)

    def cleared(self, frame: Array, size: tuple[int, int]) -> Image.Image:
        """The crop of `frame` without text, as an image of `size` (width, height)."""
        reduced = self._reduced(frame)
        picture = Image.fromarray(without_thin_strokes(reduced, self._stroke))
        text = self._still_text | find_text(reduced, self._shown & ~self._still_text)
        picture.paste(0, mask=Image.fromarray(text))
        return picture.resize(size, Image.Resampling.BILINEAR, self._box)

    def _reduced(self, frame: Array) -> Array:
        context = Image.fromarray(frame[self._context])
        return np.asarray(context.resize(self._size, Image.Resampling.BOX))


def without_thin_strokes(picture: Array, width: int) -> Array:
    """A grey or RGB uint8 picture without what is thinner than the odd `width`, at any angle.

    A morphological opening removes bright strokes and a closing dark ones. Letters of up to about
    3.5 widths are lost with them, while the edges of wider things stay where they are.
    """
    for extreme in (np.minimum, np.maximum, np.maximum, np.minimum):
        picture = _square_filter(picture, width, extreme)
    # The corners of the squares would hint at the letters.
    return np.asarray(Image.fromarray(picture).filter(ImageFilter.BoxBlur(width // 2 - 1)))


def _square_filter(picture: Array, width: int, extreme: Callable[[Array, Array], Array]) -> Array:
    """The minimum or maximum in each square. SciPy's filters take twenty times as long."""
    half = width // 2
    picture = np.pad(picture, [(half, half)] * 2 + [(0, 0)] * (picture.ndim - 2), "edge")
    covered = 1
    while step := min(covered, width - covered):
        picture = extreme(picture[step:], picture[:-step])
        picture = extreme(picture[:, step:], picture[:, :-step])
        covered += step
    return picture
