"""Records as label images, and paint on those images as strokes."""

from dataclasses import replace

import numpy as np

from napari_usseg.base.types import Array, Shape
from napari_usseg.geometry.masks import trace
from napari_usseg.io.masks import paint
from napari_usseg.io.study import Record

INSIDE, OUTSIDE = 1, 2
"""The values of the strokes layer."""


def draw_labels(records: dict[int, Record], shape: Shape) -> Array:
    """One frame's label image: the outlines filled, and every painted pixel as it was painted."""
    contours = {label: r.contour for label, r in records.items() if r.contour is not None}
    image = np.asarray(paint({0: contours}, shape))
    for label in contours:
        erased = records[label].outside
        image[*erased[image[*erased.T] == label].T] = 0
    for label in contours:
        image[*records[label].inside.T] = label
    return image


def draw_strokes(record: Record, shape: Shape) -> Array:
    """One record's strokes as a label image."""
    image = np.zeros(shape, dtype=np.uint8)
    image[*record.inside.T], image[*record.outside.T] = INSIDE, OUTSIDE
    return image


def with_strokes(record: Record, before: Array, after: Array) -> Record:
    """The record once its image of strokes has been painted from `before` to `after`."""
    pixels = _changed(before, after)
    return _restroked(record, pixels, after[*pixels.T], after.shape)


def with_paint(records: dict[int, Record], before: Array, after: Array) -> dict[int, Record]:
    """The records that change when their label image is painted from `before` to `after`.

    A pixel is from then on inside the structure that gained it, and outside the one that lost it.
    """
    pixels = _changed(before, after)
    old, new = before[*pixels.T], after[*pixels.T]
    painted = {}
    for label in set(np.union1d(old, new).tolist()) - {0}:
        own = (old == label) | (new == label)
        sides = np.where(new[own] == label, INSIDE, OUTSIDE)
        record = _restroked(records.get(label, Record()), pixels[own], sides, after.shape)
        if record.contour is None and len(record.inside):
            record = replace(record, contour=trace(after == label))
        painted[label] = record
    return painted


def _changed(before: Array, after: Array) -> Array:
    return np.stack(np.divmod(np.flatnonzero(before != after), after.shape[1]), axis=1)


def _restroked(record: Record, pixels: Array, sides: Array, shape: tuple[int, ...]) -> Record:
    repainted = np.zeros(shape, dtype=bool)
    repainted[*pixels.T] = True
    inside, outside = (
        np.vstack([stroke[~repainted[*stroke.T]], pixels[sides == side]])
        for stroke, side in ((record.inside, INSIDE), (record.outside, OUTSIDE))
    )
    return replace(record, inside=inside, outside=outside, keyframe=True, lost=False)
