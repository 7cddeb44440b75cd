"""The network's input at each point of an outline set, and the meaning of its output.

The input's columns are, in order: the image along the normal, the local shape, and the move that
each kind of prompt asks for. With several borders, the way to the nearest point of each follows.
A network that was trained on sequences also sees a partner: the same point in another frame.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from napari_usseg.base.jit import kernel
from napari_usseg.base.types import Array
from napari_usseg.prior import outlines as ol
from napari_usseg.prior.network.pyramids import ImagePyramids
from napari_usseg.prior.network.sampling import CHANNELS, Views, sample
from napari_usseg.prior.prompts import PROMPT_KINDS, fitted_to_prompt

_KINDS = tuple(PROMPT_KINDS.items())
_SHAPE_END = CHANNELS + 8
_PROMPT_END = _SHAPE_END + 3 * len(PROMPT_KINDS)
_PARTNER_COLUMNS = CHANNELS + 3
OUTPUTS = 4
"""The move outward and onward, the log of its error, and the log odds of "found". The log odds of
any classes follow."""
MOVE_UNIT, USUAL_ERROR = 0.1, 0.03  # object sizes
_LONGEST_MOVE = 0.6


@dataclass(frozen=True)
class Prompts:
    """A prompt for each outline set of a batch.

    Attributes
    ----------
    kinds : (batch,) int array
        Indexes `PROMPT_KINDS`, or is -1 for none.
    points : (batch, any) complex array
        Each row starts with its prompt's points.
    borders : (batch,) int array
        The border that each prompt marks.
    """

    kinds: Array
    points: Array
    borders: Array

    @classmethod
    def none(cls, count: int) -> "Prompts":
        """No prompt for any of `count` outline sets."""
        return cls(np.full(count, -1), np.zeros((count, 0), complex), np.zeros(count, int))

    def __getitem__(self, items: Array) -> "Prompts":
        return Prompts(self.kinds[items], self.points[items], self.borders[items])


class Answer(NamedTuple):
    """A network's output, on axes (..., batch, borders, POINTS). Errors are in object sizes."""

    sets: Array
    errors: Array
    found: Array
    classes: Array
    """(..., batch, classes) log odds."""


def input_count(borders: int, paired: bool) -> int:
    """The number of columns of the input."""
    return _PROMPT_END + 2 * borders * (borders > 1) + _PARTNER_COLUMNS * paired


def describe(
    pyramids: ImagePyramids,
    views: Views,
    sets: Array,
    prompts: Prompts,
    partners: Array | None = None,
) -> Array:
    """The (borders, POINTS, batch, columns) input for the outline `sets`.

    For a network that sees partners, `partners` holds the batch index of each, or -1 for none.
    """
    batch, borders, _ = sets.shape
    columns = input_count(borders, partners is not None)
    features = np.zeros((borders, ol.POINTS, batch, columns), dtype=np.float32)
    sample(pyramids, views, sets, features)
    sets = np.ascontiguousarray(sets)
    normals = ol.normals_of(sets)
    to_local = normals.conj() / ol.size_of(sets)[..., None]
    _describe_shape(sets, normals, to_local, features)
    for index in set(prompts.kinds.tolist()) - {-1}:
        kind, length = _KINDS[index]
        items = (prompts.kinds == index).nonzero()[0]
        marked = prompts.borders[items]
        outlines = sets[items, marked]
        move = fitted_to_prompt(kind, outlines, prompts.points[items, :length]) - outlines
        move *= 15 * to_local[items, marked]
        first = _SHAPE_END + 3 * index
        features[marked, :, items, first] = 1
        features[marked, :, items, first + 1 : first + 3] = ol.as_points(move)
    if borders > 1:
        _describe_neighbours(sets, to_local, _PROMPT_END, features)
    if partners is not None:
        _describe_partners(sets, to_local, partners, features)
    return features


def interpret(sets: Array, output: Array) -> Answer:
    """What an `output` of (..., borders, POINTS, batch, columns) says about the outline `sets`."""
    output = output.swapaxes(-2, -3).swapaxes(-3, -4)
    values = output[..., :OUTPUTS].astype(float, order="C")
    move = values.view(complex)[..., 0]
    lengths = ol.size_of(sets)[..., None] / np.maximum(np.abs(move) / _LONGEST_MOVE, 1 / MOVE_UNIT)
    moved = sets + move * lengths * ol.normals_of(sets)
    errors = USUAL_ERROR * np.exp(np.minimum(np.maximum(values[..., 2], -4), 4))
    classes = output[..., OUTPUTS:].sum(axis=(-3, -2)) / (sets.shape[1] * ol.POINTS)
    return Answer(moved, errors, values[..., 3], classes)


@kernel
def _describe_shape(sets: Array, normals: Array, to_local: Array, features: Array) -> None:
    """Each point's bend, stride and way from the centre in its local axes, and its normal."""
    count = sets.shape[2]
    for item in range(sets.shape[0]):
        for border in range(sets.shape[1]):
            outline, centre = sets[item, border], 0j
            for point in range(count):
                centre += outline[point] * (1 / count)
            for point in range(count):
                here, turn = outline[point], to_local[item, border, point]
                after, before = outline[point + 1 - count] - here, outline[point - 1] - here
                # The constants bring each feature to about zero mean and unit spread.
                bend, stride = 30 * (after + before) * turn, 10 * (after - before) * turn - 2.6j
                shape = bend, stride, 6 * (here - centre) * turn - 3.3, normals[item, border, point]
                for k in range(len(shape)):
                    features[border, point, item, CHANNELS + 2 * k] = shape[k].real
                    features[border, point, item, CHANNELS + 2 * k + 1] = shape[k].imag


@kernel
def _describe_neighbours(sets: Array, to_local: Array, first: int, features: Array) -> None:
    """The way from each point to the nearest point of each other border, bounded in length."""
    for item in range(sets.shape[0]):
        for border in range(sets.shape[1]):
            for other in range(sets.shape[1]):
                for point in range(sets.shape[2] if other != border else 0):
                    least, way = np.inf, 0j
                    for each in sets[item, other]:
                        gap = each - sets[item, border, point]
                        if gap.real**2 + gap.imag**2 < least:
                            least, way = gap.real**2 + gap.imag**2, gap
                    way *= to_local[item, border, point]
                    way *= 3 / (0.25 + abs(way))
                    features[border, point, item, first + 2 * other] = way.real
                    features[border, point, item, first + 2 * other + 1] = way.imag


@kernel
def _describe_partners(sets: Array, to_local: Array, partners: Array, features: Array) -> None:
    """The image at the same point of the partner's outline, and the way there."""
    first = features.shape[3] - _PARTNER_COLUMNS
    for border in range(sets.shape[1]):
        for point in range(sets.shape[2]):
            for item, partner in enumerate(partners):
                if partner >= 0:
                    row, other = features[border, point, item], features[border, point, partner]
                    for k in range(CHANNELS):
                        row[first + k] = other[k]
                    way = sets[partner, border, point] - sets[item, border, point]
                    way *= to_local[item, border, point]
                    way *= 5 / (0.5 + abs(way))
                    row[-3], row[-2], row[-1] = 1, way.real, way.imag
