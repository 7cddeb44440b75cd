"""Carry the correction of one tracked frame to the frames around it, without reading any."""

from dataclasses import replace
from itertools import compress

import numpy as np

from napari_usseg.annotation.records import DECIMALS
from napari_usseg.base.types import Array
from napari_usseg.geometry.contours import anticlockwise, path_length, untangle
from napari_usseg.geometry.outline import Outline
from napari_usseg.geometry.validity import is_valid
from napari_usseg.io.record import Record
from napari_usseg.workflow.heart.corrections import time_weights
from napari_usseg.workflow.tracking.correspondence import correspond, match_paths

# Set by hand.
_LEAST_SHIFT = 0.01  # pixels
_SPIKE = 2.0  # pixels, beyond twice the distance between the frames on either side


def propagated(
    records: dict[int, Record], frame: int, old: Record, aspect: Array, lasting: bool
) -> dict[int, Record]:
    """The records of one structure that change now that `records[frame]` has replaced `old`.

    The tracked points' displacement fades as in a heart analysis. If `lasting`, it fades only
    towards other keyframes, so that a corrected wall of a vessel fakes no dilation. Nothing changes
    if the outline gained or lost a hole or piece: that needs tracking again.
    """
    new = records[frame]
    tracked = {f: r for f, r in records.items() if r.tracked_points is not None}
    if all(record.keyframe for record in tracked.values()) or new.outline is None:
        return {}
    # The error of a frame that was lost says nothing about the frames that were not.
    alone = old.lost or old.outline is None
    if old.outline is None:
        old = tracked[min(tracked, key=lambda other: abs(other - frame))]
    if (points := _points_on(new.outline, old, aspect)) is None:
        return {}
    changes = {frame: replace(new, tracked_points=points)}
    if alone or new.outline is old.outline:
        return changes
    shift = np.nan_to_num(points - _without_spike(old, records, frame))
    by_frame = dict(sorted((tracked | {frame: old}).items()))
    fixed = [other for other, record in tracked.items() if record.keyframe]
    weights = _weights(by_frame, frame, fixed, lasting)
    reaches = weights * np.abs(shift).max() > _LEAST_SHIFT
    shifts = (weights[reaches, None, None] * shift).round(DECIMALS)
    for other, own in zip(compress(by_frame, reaches), shifts, strict=True):
        if not records[other].keyframe:
            changes[other] = _shifted(records[other], own)
    return changes


def _points_on(outline: Outline, old: Record, aspect: Array) -> Array | None:
    """The old record's tracked points, moved onto `outline`; None if their parts differ."""
    before, points = old.outline, old.tracked_points
    if before is None or points is None or before is outline:
        return points
    if (before.kind, len(before.paths)) != (outline.kind, len(outline.paths)):
        return None
    pairs = match_paths(before, outline, aspect)
    if len(pairs) < len(outline.paths):
        return None
    points, known = points.copy(), np.flatnonzero(np.isfinite(points).all(axis=1))
    owners = before.nearest_path(points[known])[0]
    for given, tracked in pairs.items():
        if len(own := known[owners == tracked]) > 1:
            points[own] = correspond(points[own], outline.paths[given], aspect, outline.closed)
    return points


def _without_spike(old: Record, records: dict[int, Record], frame: int) -> Array:
    """The old points, but between their neighbours' where this frame alone had jumped away."""
    points = old.tracked_points
    assert points is not None
    before, after = (records.get(frame + step, old).tracked_points for step in (-1, 1))
    if before is None or after is None or not before.shape == after.shape == points.shape:
        return points
    middle = (before + after) / 2
    jump = np.hypot(*(points - middle).T) - 2 * np.hypot(*(after - before).T)
    return middle if np.nanmean(jump) > _SPIKE else points


def _weights(records: dict[int, Record], frame: int, fixed: list[int], lasting: bool) -> Array:
    frames = np.array(list(records))
    if lasting:
        keyframes = np.sort([frame, *fixed])
        return np.interp(frames, keyframes, keyframes == frame)
    outlines = [record.outline for record in records.values()]
    areas = [each.area() or path_length(each.paths[0]) ** 2 if each else 0 for each in outlines]
    return time_weights(np.searchsorted(frames, [frame, *fixed]), np.array(areas))[:, 0]


def _shifted(record: Record, shift: Array) -> Record:
    """The record with its tracked points displaced, and its vertices as the points near them."""
    outline, points = record.outline, record.tracked_points
    if outline is None or points is None or points.shape != shift.shape:
        return record
    paths, moved = outline.paths, points + shift
    if len(paths) == 1 and paths[0].tobytes() == points.tobytes():  # as a vessel's walls are
        paths = (moved,)
    else:
        paths = tuple(path + _interpolated(shift, points, path) for path in paths)
    if outline.closed:
        paths = tuple(anticlockwise(untangle(path)) for path in paths)
    outline = Outline(outline.kind, paths, outline.is_hole)
    if len(paths) > 1 and not is_valid(outline):
        return replace(record, lost=True)
    return record.with_outline(outline, moved)


def _interpolated(shift: Array, points: Array, vertices: Array) -> Array:
    """The shift of `points` at `vertices`, by inverse distance weighting."""
    squares = np.nan_to_num(((vertices[:, None] - points) ** 2).sum(axis=2), nan=np.inf)
    weights = 1 / (squares + 1e-6) ** 2
    return weights @ shift / weights.sum(axis=1, keepdims=True)
