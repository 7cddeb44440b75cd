"""What an edit of an outline's vertices means."""

from dataclasses import replace

import numpy as np

from napari_usseg.base.types import Array
from napari_usseg.geometry import contours
from napari_usseg.geometry.prompt import clean_polygon
from napari_usseg.io.study import Record

_UNMOVED = 1.0  # pixels


def among(points: Array, others: Array) -> Array:
    """Which of `points` are in `others`, to the single precision of a Shapes layer."""
    return (points.astype(np.float32)[:, None] == others.astype(np.float32)).all(axis=2).any(axis=1)


def drawn(record: Record, polygon: Array) -> Record:
    """The record with an outline that the user drew or moved whole: each vertex is a pin."""
    contour = _simple(polygon)
    pins = contour[among(contour, polygon)]
    return Record(contour, record.prompt, pins, record.inside, record.outside, keyframe=True)


def edited(record: Record, before: Array, after: Array) -> tuple[Record, dict[str, Array]]:
    """The record once its vertices have changed from `before` to `after`, and `refit`'s arguments.

    A vertex that was moved or added becomes a pin. Deleting a pin releases it. Deleting any other
    vertex pins its two neighbours, so that later runs keep to the shortened outline. Until it is
    refitted, the record's outline is the polygon as the user left it.
    """
    placed, gone = after[~among(after, before)], ~among(before, after)
    pins = np.vstack([record.pins[~among(record.pins, before[gone])], placed])
    contour, change = _simple(after), {"contour": _simple(before)}
    if len(after) < len(before) and gone.any():
        cut = gone & ~among(before, record.pins)
        beside = before[(contours.following(cut) | contours.preceding(cut)) & ~gone]
        pins = np.vstack([pins, beside[~among(beside, pins)]])
        change = {"contour": contour, "deleted": before[gone][-1]}
    elif gone.any() and len(placed):
        change["dragged_from"] = before[gone][-1]
    return reshaped(replace(record, pins=pins, keyframe=True, lost=False), contour), change


def reshaped(record: Record, contour: Array) -> Record:
    """The record with a corrected contour. A stretch that did not move is as doubtful as it was."""
    if record.contour is None or record.doubtful is None:
        return replace(record, contour=contour, doubtful=None)
    unmoved = contours.nearest_on(record.contour, contour)[0] < _UNMOVED
    doubtful = doubt_at(record.contour, record.doubtful, contour) & unmoved
    return replace(record, contour=contour, doubtful=doubtful & ~among(contour, record.pins))


def doubt_at(contour: Array, doubtful: Array, points: Array) -> Array:
    """Whether the contour is doubtful where it passes closest to each point."""
    return doubtful[np.rint(contours.nearest_on(contour, points)[1]).astype(int) % len(contour)]


def _simple(polygon: Array) -> Array:
    return clean_polygon(contours.untangle(polygon), "outline")
