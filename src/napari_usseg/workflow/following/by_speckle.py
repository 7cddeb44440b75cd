"""Follow an outline by the motion of the speckle around it."""

from dataclasses import dataclass

import numpy as np

from napari_usseg.base.types import Array
from napari_usseg.geometry.contours import edge_lengths, normals, signed_area
from napari_usseg.prior.model import Prior
from napari_usseg.speckle.frame import Frame
from napari_usseg.workflow.following.anchor import Anchor, confidence_of
from napari_usseg.workflow.following.matching import (
    SPECKLE,
    Band,
    Matches,
    Texture,
)
from napari_usseg.workflow.following.wall import Wall

_MOMENTUM = 0.5  # of the last motion, that is expected again
_LEAST_DOUBT = 0.1  # in a step of speckle motion, however well it correlates
_WALL_DEPTH = 0.1  # radii: how far outside the border a patch's echoes lie
_SEARCH = Band(scale=3, blur=0.5, background=9, half=3, reach=10)
_NO_CONTACT = 0.2  # confidence
_AFTER_JUMP = 0.4  # confidence


@dataclass(frozen=True)
class _Sighting:
    """The wall in one frame. `contact` is the confidence that it was seen there at all."""

    frame: Frame
    speckle: Texture
    outline: Array
    velocity: Array
    contact: float = 1.0
    confidence: float = 1.0


class SpeckleFollower:
    """Carries an outline along with the speckle, and draws it towards the keyframe's anatomy."""

    def __init__(self, frame: Frame, outline: Array, prior: Prior | None) -> None:
        self._wall = Wall(frame, outline)
        self._anchor = Anchor(self._wall, frame, outline)
        speckle = self._wall.texture(frame, outline, SPECKLE)
        self._last = _Sighting(frame, speckle, outline, np.zeros_like(outline))

    def advance(self, frame: Frame) -> tuple[Array, float]:
        """The outline in the next frame, and the confidence in it.

        Where the wall is not seen, the outline waits where it last was.
        """
        last = self._last
        seen = self._look(frame, np.zeros(2))
        confidence = seen.confidence
        if seen.contact < 1 and (jump := self._jump(frame)) is not None:
            elsewhere = self._look(frame, jump)
            if elsewhere.contact > seen.contact:
                seen, confidence = elsewhere, min(elsewhere.confidence, _AFTER_JUMP)
        if seen.contact < _NO_CONTACT:
            return last.outline, confidence
        self._last = seen
        return seen.outline, confidence

    def _look(self, frame: Frame, jump: Array) -> _Sighting:
        wall, last = self._wall, self._last
        start = last.outline + jump
        guess = start + _MOMENTUM * last.velocity
        speckle = wall.texture(frame, guess, SPECKLE)
        moved = wall.match(last.speckle, last.outline, speckle, guess)
        velocity = moved.outline - start
        outline = moved.outline + self._thickening(start, velocity)
        anchored = self._anchor.find(frame, outline)
        gain = anchored.score**2 * max(1 - moved.score, _LEAST_DOUBT)
        outline += gain * (anchored.outline - outline)
        contact = confidence_of((moved.score + anchored.score) / 2)
        confidence = min(contact, confidence_of(anchored.score))
        return _Sighting(frame, speckle, outline, velocity, contact, confidence)

    def _thickening(self, outline: Array, velocity: Array) -> Array:
        """How much further the border moves than the wall behind it, which keeps its area."""
        step = self._wall.step
        outward, lengths = normals(outline / step), edge_lengths(outline / step)
        swelling = lengths @ (velocity / step * outward).sum(axis=1) / lengths.sum()
        roundness = 4 * np.pi * signed_area(outline / step) / lengths.sum() ** 2
        return outward * step * swelling * _WALL_DEPTH * roundness

    def _jump(self, frame: Frame) -> Array | None:
        """How far the whole scene moved, if that is beyond the reach of the speckle."""
        wall, last = self._wall, self._last
        before, after = (wall.texture(each, last.outline, _SEARCH) for each in (last.frame, frame))
        sites = (wall.to_sites @ last.outline)[::2]
        jump = Matches(before, sites, after, sites).common()
        return jump if np.abs(jump / wall.step).max() > SPECKLE.reach - 1 else None
