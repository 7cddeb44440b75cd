"""Match each frame to the keyframe, to correct drift and to estimate confidence."""

import numpy as np

from napari_usseg.base.types import Array
from napari_usseg.image.frame import Frame
from napari_usseg.workflow.tracking.matching import ANATOMY
from napari_usseg.workflow.tracking.wall import Match, Wall

LOST_BELOW = 0.5

_CHANCE, _CERTAIN = 0.3, 0.7  # mean correlations: of noise, and of a wall in plain view


class KeyframeReference:
    """The coarse texture around the outline in the keyframe."""

    def __init__(self, wall: Wall, frame: Frame, outline: Array) -> None:
        self._wall, self._outline = wall, outline
        self._anatomy = wall.texture(frame, outline, ANATOMY)

    def find(self, frame: Frame, near: Array) -> Match:
        """The keyframe's outline in another frame, close to the outline `near`."""
        anatomy = self._wall.texture(frame, near, ANATOMY)
        return self._wall.match(self._anatomy, self._outline, anatomy, near)


def confidence_of(score: float) -> float:
    """A mean correlation as a confidence from 0 to 1."""
    return float(np.interp(score, (_CHANCE, _CERTAIN), (0, 1)))
