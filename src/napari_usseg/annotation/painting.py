"""Records as label images, and paint on those images as strokes."""

from dataclasses import replace

import numpy as np

from napari_usseg.base.types import Array, Shape
from napari_usseg.geometry.outline import Outline
from napari_usseg.io.masks import paint
from napari_usseg.io.record import Record
from napari_usseg.workflow.constraints.strokes import are_buried

INSIDE, OUTSIDE = 1, 2
"""The values of the strokes layer."""


def draw_labels(records: dict[int, Record], shape: Shape) -> Array:
    """One frame's label image: the outlines filled, and every painted pixel as it was painted."""
    outlines = {label: r.outline for label, r in records.items() if r.outline is not None}
    image = np.asarray(paint({0: outlines}, shape))
    for label in outlines:
        erased = records[label].outside
        image[*erased[image[*erased.T] == label].T] = 0
    for label in outlines:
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
    return _with_sides(record, pixels, after[*pixels.T], after.shape)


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
        record = _with_sides(records.get(label, Record()), pixels[own], sides, after.shape)
        if record.outline is None and len(record.inside):
            record = replace(record, outline=Outline.from_mask(after == label))
        painted[label] = record
    return painted


def _changed(before: Array, after: Array) -> Array:
    return np.stack(np.divmod(np.flatnonzero(before != after), after.shape[1]), axis=1)


def _with_sides(record: Record, pixels: Array, sides: Array, shape: tuple[int, ...]) -> Record:
    """The record with each pixel put on its side: `INSIDE`, `OUTSIDE`, or 0 for neither.

    A pin that is painted over is released: the newer edit wins.
    """
    repainted = np.zeros(shape, dtype=bool)
    repainted[*pixels.T] = True
    inside, outside = (
        np.vstack([stroke[~repainted[*stroke.T]], pixels[sides == side]])
        for stroke, side in ((record.inside, INSIDE), (record.outside, OUTSIDE))
    )
    pins = record.pins[~(are_buried(record.pins, inside) | are_buried(record.pins, outside))]
    record = replace(record, pins=pins, inside=inside, outside=outside)
    return replace(record, keyframe=True, lost=False, tracked_points=None)
