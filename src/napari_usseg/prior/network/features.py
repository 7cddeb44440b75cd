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
    normals = ol.normals_of(sets)
    to_local = normals.conj() / ol.size_of(sets)[..., None]
    after, before = sets[..., ol.NEXT] - sets, sets[..., ol.PREVIOUS] - sets
    radius = sets - sets.mean(axis=-1, keepdims=True)
    # The constants bring each feature to about zero mean and unit spread.
    bend, stride = 30 * (after + before) * to_local, 10 * (after - before) * to_local - 2.6j
    shape = np.array([bend, stride, 6 * radius * to_local - 3.3, normals]).transpose(2, 3, 1, 0)
    features[..., CHANNELS:_SHAPE_END:2] = shape.real
    features[..., CHANNELS + 1 : _SHAPE_END : 2] = shape.imag
    for index, (kind, length) in enumerate(PROMPT_KINDS.items()):
        items = np.flatnonzero(prompts.kinds == index)
        if len(items):
            marked = prompts.borders[items]
            outlines = sets[items, marked]
            move = fitted_to_prompt(kind, outlines, prompts.points[items, :length]) - outlines
            move *= 15 * to_local[items, marked]
            first, values = _SHAPE_END + 3 * index, (np.ones(move.shape), move.real, move.imag)
            features[marked, :, items, first : first + 3] = np.stack(values, axis=-1)
    sets, to_local = np.ascontiguousarray(sets), np.ascontiguousarray(to_local)  # one signature
    if borders > 1:
        _describe_neighbours(sets, to_local, _PROMPT_END, features)
    if partners is not None:
        _describe_partners(sets, to_local, partners, features)
    return features


def interpret(sets: Array, output: Array) -> Answer:
    """What an `output` of (..., borders, POINTS, batch, columns) says about the outline `sets`."""
    output = np.moveaxis(output, -2, -4)
    outward, onward, log_error, found = np.moveaxis(output[..., :OUTPUTS], -1, 0).astype(float)
    move = MOVE_UNIT * (outward + 1j * onward)
    move /= np.maximum(np.abs(move) / _LONGEST_MOVE, 1)
    moved = sets + move * ol.size_of(sets)[..., None] * ol.normals_of(sets)
    errors = USUAL_ERROR * np.exp(np.clip(log_error, -4, 4))
    return Answer(moved, errors, found, output[..., OUTPUTS:].mean(axis=(-3, -2)))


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
