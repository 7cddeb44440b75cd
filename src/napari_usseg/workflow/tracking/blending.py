"""Join the two passes through the gap between two fixed frames."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from napari_usseg.base.types import Array
from napari_usseg.geometry.outline import Outline
from napari_usseg.geometry.validity import uncrossed
from napari_usseg.workflow.tracking.reference import LOST_BELOW
from napari_usseg.workflow.tracking.structure import carried


@dataclass(frozen=True)
class Found:
    """The tracked vertices in the frame `index`.

    `ids` numbers the paths. Paths with one number correspond vertex for vertex in all frames.
    """

    index: int
    outline: Outline
    ids: tuple[int, ...]
    confidence: float = 1.0

    def path(self, path_id: int) -> Array:
        """The path with this number."""
        return self.outline.paths[self.ids.index(path_id)]

    def points_like(self, other: "Found") -> Array:
        """The vertices that correspond to those of `other`; NaN for a path that is not here."""
        own = dict(zip(self.ids, self.outline.paths, strict=True))
        wanted = zip(other.ids, other.outline.paths, strict=True)
        return np.vstack([own.get(path_id, path * np.nan) for path_id, path in wanted])


def blended(outward: Sequence[Found], back: Sequence[Found], progress: Array) -> list[Found]:
    """The frames within a gap, from two passes in the same order that include both its ends.

    `progress` rises from 0 to 1 through the gap, and is the weight of `back`. Where one pass lost
    the wall, the other replaces it, offset by their difference in the frames around, so that the
    result does not jump.
    """
    passes = (outward, back)
    shared = [path_id for path_id in outward[0].ids if path_id in back[0].ids]
    points = np.array([[np.vstack([*map(at.path, shared)]) for at in each] for each in passes])
    confidence = np.array([[found.confidence for found in each] for each in passes])
    seen = confidence >= LOST_BELOW
    both, time = np.flatnonzero(seen.all(axis=0)), np.arange(len(outward))
    difference = points[1] - points[0]
    # A pass that is lost at its arrival may have left the wall long before: assume no offset there.
    known = np.union1d(both, [0, time[-1]])
    difference[np.setdiff1d(known, both)] = 0
    place = np.interp(time, known, np.arange(len(known)))
    low = np.minimum(place.astype(int), len(known) - 2)
    part = (place - low)[:, None, None]
    offset = (1 - part) * difference[known[low]] + part * difference[known[low + 1]]

    ends = np.cumsum([len(outward[0].path(path_id)) for path_id in shared])[:-1]
    frames = []
    for step in time[1:-1]:
        weights = np.array([1 - progress[step], progress[step]])
        first, second = points[:, step]
        if seen[0, step] != seen[1, step]:
            side = int(seen[1, step])
            first = points[side, step] - side * offset[step]
            second, trust = first + offset[step], confidence[side, step]
        else:
            side, trust = int(weights.argmax()), weights @ confidence[:, step]
        mean = weights[0] * first + weights[1] * second
        # A piece or hole that only one keyframe has is shown where that keyframe's pass leads.
        leader, moves = passes[side][step], mean - points[side, step]
        means = dict(zip(shared, np.split(mean, ends), strict=True))
        paths = tuple(
            means[path_id] if path_id in means else carried(path, points[side, step], moves)
            for path_id, path in zip(leader.ids, leader.outline.paths, strict=True)
        )
        outline = uncrossed(leader.outline.with_paths(paths), leader.outline)
        frames.append(replace(leader, outline=outline, confidence=float(trust)))
    return frames
