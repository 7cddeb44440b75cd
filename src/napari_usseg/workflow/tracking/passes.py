"""Passes through a cine: away from a keyframe, or from both ends of the gap between two."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from napari_usseg.base.types import Array
from napari_usseg.geometry.contours import signed_area, untangle
from napari_usseg.image.frame import Frame
from napari_usseg.workflow.constraints.apply import apply_constraints
from napari_usseg.workflow.task import Edits
from napari_usseg.workflow.tracking.cine import Cine
from napari_usseg.workflow.tracking.keyframes import Keyframe, correspond
from napari_usseg.workflow.tracking.reference import LOST_BELOW

_SMOOTHING = np.array([-3, 12, 17, 12, -3]) / 35  # a parabola through five frames keeps the peaks
_LOST_WEIGHT = 1e-3
_ON_SIDE = 1.5  # pixels


class Tracker(Protocol):
    """Starts on a keyframe, and is then given the frames in turn."""

    def advance(self, frame: Frame) -> tuple[Array, float]:
        """The outline in the next frame, vertex for vertex, and the confidence in it."""


@dataclass(frozen=True)
class Found:
    """The outline in the frame `index`."""

    index: int
    outline: Array
    confidence: float = 1.0


@dataclass(frozen=True)
class Passes:
    """Tracks a cine whose `keyframes` and `pins` are fixed, with the followers of `begin`."""

    cine: Cine
    keyframes: dict[int, Keyframe]
    pins: dict[int, Edits]
    begin: Callable[[Frame, Array], Tracker]

    def run(self) -> Iterator[Found | None]:
        """Each frame's final outline, and None for each frame of a gap's first pass."""
        cine = self.cine
        contour = self.keyframes[cine.start].contour
        yield Found(cine.start, contour)
        start = Found(cine.start, self.keyframes[cine.start].vertices(cine.first.aspect))
        for onward in (range(cine.start + 1, cine.count), range(cine.start - 1, -1, -1)):
            key = start
            for index in onward:
                if index in self.keyframes or index in self.pins:
                    key = yield from self._bridge(key, index, onward.step)
            yield from map(_simple, self._away(key, onward.stop, onward.step))

    def length(self) -> int:
        """How many items `run` yields."""
        fixed = self.keyframes.keys() | self.pins.keys()
        return self.cine.count + max(fixed) - min(fixed)

    def _bridge(self, key: Found, end: int, step: int) -> Generator[Found | None, None, Found]:
        """Track from `key` to the fixed frame `end` and back, and blend the two passes."""
        outward = {}
        for found in self._away(key, end + step, step):
            outward[found.index] = found
            yield None
        arrival = _simple(outward[end])
        if end in self.keyframes:
            fixed = Found(end, self.keyframes[end].contour)
        else:
            contour = apply_constraints(arrival.outline, self.pins[end], self.cine.first)
            fixed = replace(arrival, outline=contour)
        yield fixed
        far = Found(end, correspond(outward[end].outline, fixed.outline, self.cine.first.aspect))
        for back in self._away(far, key.index, -step):
            pair = (outward[back.index], back)
            weights = [abs(end - back.index), abs(back.index - key.index)] * np.array(
                [1 if each.confidence >= LOST_BELOW else _LOST_WEIGHT for each in pair]
            )
            outline = np.average([each.outline for each in pair], axis=0, weights=weights)
            confidence = np.average([each.confidence for each in pair], weights=weights)
            yield _simple(Found(back.index, outline, float(confidence)))
        return far

    def _away(self, key: Found, stop: int, step: int) -> Iterator[Found]:
        """The frames after `key` and before `stop`."""
        indices = range(key.index + step, stop, step)
        if not indices:
            return
        frame = self.cine.read(key.index)
        tracker = self.begin(frame, key.outline)
        held = _on_opposite_sides(key.outline, frame)
        steps = (Found(index, *tracker.advance(self.cine.read(index))) for index in indices)
        for found in _smoothed(key, steps):
            outline = np.where(held, key.outline, found.outline)
            if signed_area(outline) > 0:
                yield replace(found, outline=outline)
            else:
                yield Found(found.index, key.outline, 0.0)


def _smoothed(key: Found, steps: Iterable[Found]) -> Iterator[Found]:
    """Smooth each outline with two frames on each side, where none of them is lost."""
    recent = deque([key], maxlen=len(_SMOOTHING))
    for found in steps:
        recent.append(found)
        if len(recent) == recent.maxlen and min(each.confidence for each in recent) >= LOST_BELOW:
            outline = np.tensordot(_SMOOTHING, [each.outline for each in recent], axes=1)
            yield replace(recent[-3], outline=outline)
        elif len(recent) > 3:
            yield recent[-3]
    yield from (found for found in list(recent)[-2:] if found is not key)


def _on_opposite_sides(outline: Array, frame: Frame) -> Array:
    """The coordinates at which an outline such as a vessel's runs off both sides of the image."""
    low, high = outline < _ON_SIDE, outline > np.array(frame.shape) - 1 - _ON_SIDE
    return (low | high) & low.any(axis=0) & high.any(axis=0)


def _simple(found: Found) -> Found:
    return replace(found, outline=untangle(found.outline))
