"""Track all the paths of one structure: each large one by itself, and small ones with those."""

from typing import Protocol

import numpy as np

from napari_usseg.base.types import Array
from napari_usseg.geometry.contours import signed_area
from napari_usseg.geometry.outline import Outline
from napari_usseg.image.frame import Frame

_MOST_TRACKERS = 12
_LEAST_AREA = 30.0  # square pixels; a smaller piece or hole has too little speckle of its own
_ON_SIDE = 1.5  # pixels


class Tracker(Protocol):
    """Follows one path. It starts on a keyframe, and is then given the frames in turn."""

    def advance(self, frame: Frame) -> tuple[Array, float]:
        """The path in the next frame, vertex for vertex, and the confidence in it."""


class TrackerFactory(Protocol):
    """Starts a `Tracker` on the path `index` of an outline, or on that point of a pair."""

    def __call__(self, frame: Frame, outline: Outline, index: int, /) -> Tracker: ...


class StructureTracker:
    """Follows an outline. Pieces, and the two borders of a ring, move independently."""

    def __init__(self, frame: Frame, outline: Outline, begin: TrackerFactory) -> None:
        self._key = outline
        self._parts = list(outline.paths[0][:, None] if outline.kind == "pair" else outline.paths)
        self._trackers = {index: begin(frame, outline, index) for index in _tracked_parts(outline)}
        vertices = outline.vertices
        low, high = vertices < _ON_SIDE, vertices > np.array(frame.shape) - 1 - _ON_SIDE
        # An outline such as a vessel's, which runs off two opposite sides, stays on them.
        self._held = (low | high) & low.any(axis=0) & high.any(axis=0) & (outline.kind != "pair")

    def advance(self, frame: Frame) -> tuple[Outline, float]:
        """The outline in the next frame, whose paths may cross, and the least confidence."""
        found = {index: tracker.advance(frame) for index, tracker in self._trackers.items()}
        before = np.vstack([self._parts[index] for index in found])
        moves = np.vstack([path for path, _ in found.values()]) - before
        parts = [
            found[index][0] if index in found else carried(part, before, moves)
            for index, part in enumerate(self._parts)
        ]
        vertices = np.where(self._held, self._key.vertices, np.vstack(parts))
        return self._key.with_vertices(vertices), min(trust for _, trust in found.values())


def carried(path: Array, points: Array, moves: Array) -> Array:
    """A path shifted as a whole by the `moves` of the `points` near it."""
    weights = 1 / (((points - path.mean(axis=0)) ** 2).sum(axis=1) + 1) ** 2
    return path + weights @ moves / weights.sum()


def _tracked_parts(outline: Outline) -> list[int]:
    if not outline.closed:
        return [0, 1] if outline.kind == "pair" else [0]
    areas = np.array([signed_area(path) for path in outline.paths])
    areas[0] = np.inf
    largest = np.argsort(-areas, kind="stable")[:_MOST_TRACKERS]
    return largest[areas[largest] >= _LEAST_AREA].tolist()
