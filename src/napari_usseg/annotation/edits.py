"""What drawing an outline, and moving, adding or deleting its vertices, does to a record."""

from dataclasses import replace
from typing import Any

import numpy as np

from napari_usseg.base.errors import InputError
from napari_usseg.base.types import Array
from napari_usseg.geometry import contours, topology
from napari_usseg.geometry.outline import Outline
from napari_usseg.io.record import Record
from napari_usseg.workflow.constraints.apply import REACH
from napari_usseg.workflow.constraints.strokes import are_buried

_UNMOVED = 1.0  # pixels


def among(points: Array, others: Array) -> Array:
    """Which of `points` are in `others`, to the single precision of a Shapes layer."""
    return (points.astype(np.float32)[:, None] == others.astype(np.float32)).all(axis=2).any(axis=1)


def drawn(record: Record, outline: Outline) -> Record:
    """The record with an outline that the user drew: each vertex is a pin."""
    strokes = record.inside, record.outside
    return _as_left(Record(outline, record.prompt, outline.vertices, *strokes, keyframe=True))


def with_part(record: Record, polygon: Array) -> Record:
    """The record with a drawn polygon added to its region: a hole if inside, or else a piece."""
    if record.outline is not None and not record.outline.closed:
        raise InputError(
            f"Only a region has holes and pieces, and this is a {record.outline.kind}."
        )
    paths = () if record.outline is None else record.outline.paths
    polygon = contours.untangle(polygon)
    outline = Outline.region(*paths, polygon)
    return _as_left(_corrected(record, outline, np.vstack([record.pins, polygon])))


def without_paths(record: Record, numbers: set[int]) -> Record | None:
    """The record without these paths and what lies in them; None if no path is left."""
    outline = record.outline
    if outline is None or len(numbers) >= len(outline.paths):
        return None
    parents = topology.parents(outline.paths)

    def is_removed(number: int | None) -> bool:
        return number is not None and (number in numbers or is_removed(parents[number]))

    kept = [number for number in range(len(parents)) if not is_removed(number)]
    if not kept:
        return None
    pins = record.pins[np.isin(outline.nearest_path(record.pins)[0], kept)]
    outline = Outline.region(*(outline.paths[number] for number in kept))
    return _as_left(_corrected(record, outline, pins))


def edited(
    record: Record, handles: Outline, paths: dict[int, Array]
) -> tuple[Record, dict[str, Any] | None]:
    """The record once the user has changed some `paths` of `handles`, and `refit`'s arguments.

    A vertex that was moved or added becomes a pin. Deleting a pin releases it. Deleting any other
    vertex pins its two neighbours, so that later runs keep to the shortened outline. Until it is
    refitted, the record's outline is as the user left it. Where every changed path was moved
    whole, and for a pair of points, there is nothing to refit and the arguments are None.
    """
    pins, change, moved_whole = record.pins, {}, True
    for number, after in paths.items():
        before = handles.paths[number]
        placed, gone = after[~among(after, before)], ~among(before, after)
        moved_whole &= bool(gone.all())
        pins = np.vstack([pins[~among(pins, before[gone])], placed])
        if len(after) < len(before) and gone.any():
            cut = gone & ~among(before, record.pins)
            beside = before[_next_to(cut, handles.closed) & ~gone]
            pins = np.vstack([pins, beside[~among(beside, pins)]])
            change = {"deleted": before[gone][-1]}
        elif gone.any() and len(placed):
            change = {"dragged_from": before[gone][-1]}
    outline = _with_paths(handles, paths)
    if moved_whole:
        moved = _as_left(_corrected(record, outline, pins[among(pins, outline.vertices)]))
        return replace(moved, confidence=None, doubtful=None, method=""), None
    if outline.kind == "pair":
        return _corrected(record, outline, pins), None
    start = outline if "deleted" in change else _with_paths(handles, {})
    return _with_room_for_pins(_corrected(record, outline, pins)), change | {"contour": start}


def reshaped(record: Record, outline: Outline) -> Record:
    """The record with a corrected outline. A stretch that did not move stays as doubtful."""
    old, new, doubtful = record.contour, outline.contour, None
    if old is not None and record.doubtful is not None:
        unmoved = contours.nearest_on(old, new)[0] < _UNMOVED
        doubtful = doubt_at(old, record.doubtful, new) & unmoved & ~among(new, record.pins)
    return replace(record, outline=outline, doubtful=doubtful, tracked_points=None)


def has_unfitted_paint(record: Record) -> bool:
    """Whether any paint lies on the wrong side of the outline."""
    fitted = _as_left(record)
    return len(fitted.inside) < len(record.inside) or len(fitted.outside) < len(record.outside)


def doubt_at(contour: Array, doubtful: Array, points: Array) -> Array:
    """Whether the contour is doubtful where it passes closest to each point."""
    return doubtful[np.rint(contours.nearest_on(contour, points)[1]).astype(int) % len(contour)]


def _corrected(record: Record, outline: Outline, pins: Array) -> Record:
    return reshaped(replace(record, pins=pins, keyframe=True, lost=False), outline)


def _as_left(record: Record) -> Record:
    """The record without the paint that contradicts its outline, which no refit will move."""
    outline, painted = record.outline, np.vstack([record.inside, record.outside])
    if outline is None or not len(painted):
        return record
    if not outline.closed:
        return replace(record, inside=painted[:0], outside=painted[:0])
    mask = outline.to_mask(tuple(painted.max(axis=0) + 1))
    inside, outside = (
        record.inside[mask[*record.inside.T]],
        record.outside[~mask[*record.outside.T]],
    )
    return replace(record, inside=inside, outside=outside)


def _with_room_for_pins(record: Record) -> Record:
    """The record without a stroke's paint round any pin that was put in it: the newer edit wins."""
    assert record.contour is not None
    reach, strokes = REACH * contours.perimeter(record.contour), [record.inside, record.outside]
    for side, pixels in enumerate(strokes):
        buried = record.pins[are_buried(record.pins, pixels)]
        strokes[side] = pixels[
            (np.linalg.norm(pixels[:, None] - buried, axis=2) > reach).all(axis=1)
        ]
    return replace(record, inside=strokes[0], outside=strokes[1])


def _with_paths(outline: Outline, changed: dict[int, Array]) -> Outline:
    """A checked outline with some paths replaced. A loop that the user dragged in is cut off."""
    paths = [changed.get(number, path) for number, path in enumerate(outline.paths)]
    if outline.closed:
        return Outline.region(*map(contours.untangle, map(np.array, paths)))
    return Outline.pair(*paths[0]) if _is_pair(outline, paths[0]) else Outline.curve(paths[0])


def _is_pair(outline: Outline, path: Array) -> bool:
    return outline.kind == "pair" and len(path) == 2


def _next_to(chosen: Array, closed: bool) -> Array:
    """Which vertices of a path neighbour a chosen one."""
    padded = np.pad(chosen, 1, "wrap" if closed else "constant")
    return padded[:-2] | padded[2:]
