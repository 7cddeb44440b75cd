"""Passes through a cine: away from a keyframe, or from both ends of the gap between two."""

from collections import deque
from collections.abc import Generator, Iterable, Iterator
from dataclasses import replace
from itertools import count

import numpy as np

from napari_usseg.geometry.outline import Outline
from napari_usseg.geometry.validity import uncrossed, without_crossings
from napari_usseg.image.frame import Frame
from napari_usseg.workflow.constraints.outlines import constrained_outline
from napari_usseg.workflow.task import Edits
from napari_usseg.workflow.tracking.blending import Found, blended
from napari_usseg.workflow.tracking.cine import Cine
from napari_usseg.workflow.tracking.correspondence import correspond, match_paths
from napari_usseg.workflow.tracking.freezes import FrameChanges
from napari_usseg.workflow.tracking.keyframes import Keyframe, trackable
from napari_usseg.workflow.tracking.reference import LOST_BELOW
from napari_usseg.workflow.tracking.structure import StructureTracker, TrackerFactory

_SMOOTHING = np.array([-3, 12, 17, 12, -3]) / 35  # a parabola through five frames keeps the peaks


class Passes:
    """Tracks a cine whose `keyframes` and `pins` are fixed, with the trackers that `begin` starts.

    The vertices are those of the earliest keyframe, so no keyframe's role depends on the caller.
    """

    def __init__(
        self,
        cine: Cine,
        keyframes: dict[int, Keyframe],
        pins: dict[int, Edits],
        begin: TrackerFactory,
    ) -> None:
        self._cine, self._pins, self._begin = cine, pins, begin
        self._aspect = cine.first.aspect
        self._fixed = {index: key.outline for index, key in keyframes.items()}
        outline = trackable(self._fixed[min(keyframes)], self._aspect)
        self.first = Found(min(keyframes), outline, tuple(range(len(outline.paths))))
        """The earliest keyframe."""
        self._new_ids = count(len(outline.paths))
        self.changes = FrameChanges(cine.first, outline.vertices)

    def run(self) -> Iterator[Found | None]:
        """Each frame's final vertices, and None for each step of the passes through a gap."""
        start = self.first.index
        yield self.first
        for onward in (range(start + 1, self._cine.count), range(start - 1, -1, -1)):
            key = self.first
            for index in onward:
                if index in self._fixed or index in self._pins:
                    key = yield from self._bridge(key, index, onward.step)
            yield from self._away(key, onward.stop, onward.step)

    def length(self) -> int:
        """How many items `run` yields."""
        fixed = self._fixed.keys() | self._pins.keys()
        return self._cine.count + 2 * (max(fixed) - min(fixed))

    def outline_of(self, found: Found) -> Outline:
        """What the user gets for a frame: a keyframe or a pinned frame has its own vertices."""
        return self._fixed.get(found.index) or without_crossings(found.outline)

    def _bridge(self, key: Found, end: int, step: int) -> Generator[Found | None, None, Found]:
        """Track from `key` to the fixed frame `end` and back, and blend the two passes."""
        outward = [key]
        for found in self._away(key, end + step, step):
            outward.append(found)
            yield None
        confidence = 1.0
        if end not in self._fixed:
            arrival, confidence = self.outline_of(outward[-1]), outward[-1].confidence
            self._fixed[end] = constrained_outline(arrival, self._pins[end], self._cine.first)
        far = self._moved_onto(outward[-1], self._fixed[end])
        yield replace(far, confidence=confidence)
        back = [far]
        for found in self._away(far, key.index - step, -step):
            back.append(found)
            yield None
        moved = [not self.changes.identical(each.index, each.index - step) for each in outward[1:]]
        elapsed = np.cumsum([0, *moved]) if any(moved) else np.arange(len(outward))
        yield from blended(outward, back[::-1], elapsed / elapsed[-1])
        return far

    def _moved_onto(self, arrival: Found, given: Outline) -> Found:
        """The tracked vertices, each at the point of a given outline that corresponds to it."""
        paths, ids = list(trackable(given, self._aspect).paths), []
        matches = match_paths(arrival.outline, given, self._aspect)
        for index, path in enumerate(given.paths):
            if index in matches:
                tracked = arrival.outline.paths[matches[index]]
                paths[index] = correspond(tracked, path, self._aspect, given.closed)
            ids.append(arrival.ids[matches[index]] if index in matches else next(self._new_ids))
        return Found(arrival.index, given.with_paths(paths), tuple(ids))

    def _away(self, key: Found, stop: int, step: int) -> Iterator[Found]:
        """The frames after `key` and before `stop`. A repeated picture repeats its outline."""
        indices = range(key.index + step, stop, step)
        if not indices:
            return
        tracker = StructureTracker(self._read(key.index), key.outline, self._begin)
        steps = ((index, *tracker.advance(self._read(index))) for index in indices)
        last = key.outline
        followed = (Found(index, outline, key.ids, trust) for index, outline, trust in steps)
        for found in _smoothed(key, followed, self.changes):
            collapsed = found.outline.closed and not found.outline.area() > 0
            if not (collapsed or self.changes.identical(found.index, found.index - step)):
                last = uncrossed(found.outline, last)
            yield replace(found, outline=last, confidence=0.0 if collapsed else found.confidence)

    def _read(self, index: int) -> Frame:
        frame = self._cine.read(index)
        self.changes.add(index, frame)
        return frame


def _smoothed(key: Found, steps: Iterable[Found], changes: FrameChanges) -> Iterator[Found]:
    """Smooth each outline with two frames on each side, where none of them is lost.

    A reversal of the playback stays a sharp turn, which tells it from the end of a contraction.
    """
    recent = deque([key], maxlen=len(_SMOOTHING))
    for found in steps:
        recent.append(found)
        if (
            len(recent) == recent.maxlen
            and min(each.confidence for each in recent) >= LOST_BELOW
            and not any(changes.reverses_at(recent[i].index) for i in (1, 2, 3))
        ):
            vertices = np.tensordot(_SMOOTHING, [each.outline.vertices for each in recent], axes=1)
            yield replace(recent[-3], outline=key.outline.with_vertices(vertices))
        elif len(recent) > 3:
            yield recent[-3]
    yield from (found for found in list(recent)[-2:] if found is not key)
