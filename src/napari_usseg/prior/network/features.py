"""The network's input at each point of an outline, and the meaning of its output."""

import numpy as np

from napari_usseg.base.types import Array
from napari_usseg.prior import outlines as ol
from napari_usseg.prior.network.pyramids import ImagePyramids
from napari_usseg.prior.network.sampling import CHANNELS, Views, sample
from napari_usseg.prior.prompts import PROMPT_KINDS, obeying

_SHAPE_END = CHANNELS + 8
FEATURES = _SHAPE_END + 3 * len(PROMPT_KINDS)
OUTPUTS = 4
_MOVE_UNIT, _LONGEST_MOVE, _USUAL_ERROR = 0.1, 0.6, 0.03  # object sizes


def describe(
    canvases: ImagePyramids, views: Views, outlines: Array, kinds: Array, prompts: Array
) -> Array:
    """The (POINTS, batch, FEATURES) input: the image, the local shape and the prompt's pull.

    `kinds` indexes `PROMPT_KINDS`, or is -1; each row of `prompts` starts with its points.
    """
    features = np.zeros((ol.POINTS, len(outlines), FEATURES), dtype=np.float32)
    sample(canvases, views, outlines, features)
    normals = ol.normals_of(outlines)
    to_local = normals.conj() / ol.size_of(outlines)[:, None]
    after, before = outlines[:, ol.NEXT] - outlines, outlines[:, ol.PREVIOUS] - outlines
    radius = outlines - outlines.mean(axis=1, keepdims=True)
    # The constants bring each feature to about zero mean and unit spread.
    bend, stride = 30 * (after + before) * to_local, 10 * (after - before) * to_local - 2.6j
    shape = np.array([bend, stride, 6 * radius * to_local - 3.3, normals]).T
    features[..., CHANNELS:_SHAPE_END:2] = shape.real
    features[..., CHANNELS + 1 : _SHAPE_END : 2] = shape.imag
    for index, (kind, length) in enumerate(PROMPT_KINDS.items()):
        items = np.flatnonzero(kinds == index)
        if len(items):
            pull = obeying(kind, outlines[items], prompts[items, :length]) - outlines[items]
            pull = (15 * pull * to_local[items]).T
            column = _SHAPE_END + 3 * index
            features[:, items, column] = 1
            features[:, items, column + 1], features[:, items, column + 2] = pull.real, pull.imag
    return features


def interpret(outlines: Array, output: Array) -> tuple[Array, Array, Array]:
    """The moved outlines, and for each point its expected error and the log odds of "found".

    `output` is (..., POINTS, batch, OUTPUTS). Errors are in object sizes.
    """
    outward, onward, log_error, found = np.moveaxis(output.swapaxes(-3, -2), -1, 0).astype(float)
    move = _MOVE_UNIT * (outward + 1j * onward)
    move /= np.maximum(np.abs(move) / _LONGEST_MOVE, 1)
    moved = outlines + move * ol.size_of(outlines)[:, None] * ol.normals_of(outlines)
    return moved, _USUAL_ERROR * np.exp(np.clip(log_error, -4, 4)), found
