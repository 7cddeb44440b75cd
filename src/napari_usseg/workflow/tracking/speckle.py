"""Follow an outline by the motion of the speckle around it."""

from dataclasses import dataclass

import numpy as np

from napari_usseg.base.types import Array
from napari_usseg.geometry.contours import edge_lengths, normals, path_length, signed_area
from napari_usseg.geometry.outline import Outline
from napari_usseg.image.frame import Frame
from napari_usseg.prior.model import Prior
from napari_usseg.workflow.tracking.matching import SPECKLE, DetailBand, Matches, Texture
from napari_usseg.workflow.tracking.prior_correction import DRIFT_FRAMES, PriorCorrection
from napari_usseg.workflow.tracking.reference import LOST_BELOW, KeyframeReference, confidence_of
from napari_usseg.workflow.tracking.wall import Wall

_MOMENTUM = 0.5  # of the last motion, that is expected again
_ANCHOR_WEIGHTS = 0.1, 0.3  # beside a step of speckle motion that correlates as well
_WALL_DEPTH = 0.1  # radii: how far outside the border a patch's echoes lie
_OTHER_PHASE = 0.1  # correlation with the keyframe that the beat alone may cost
_UNSEEN = 0.15  # confidence below which the outline does not move
_AFTER_JUMP = 0.4  # the most confidence
_SEARCH = DetailBand(scale=3, blur=0.5, background=9, half=3, reach=12)


@dataclass(frozen=True)
class _Observation:
    """The wall in one frame, and its correlation with the last good frame and with the keyframe."""

    frame: Frame
    speckle: Texture
    outline: Array
    velocity: Array
    like_last: float = 1.0
    like_key: float = 1.0

    @property
    def score(self) -> float:
        return (self.like_last + self.like_key) / 2


class SpeckleTracker:
    """Carries one path along with the speckle, and draws it towards the keyframe's anatomy."""

    def __init__(self, frame: Frame, structure: Outline, index: int, prior: Prior | None) -> None:
        if structure.kind == "pair":
            outline = structure.contour[[index]]
            radius = path_length(structure.contour * frame.aspect) / 2
            self._wall = Wall(frame, outline, closed=False, radius=radius)
        else:
            outline = structure.paths[index].copy()
            self._wall = Wall(frame, outline, structure.closed)
        # Only a cavity's border has a wall behind it that thickens; a ring's outside has none.
        self._is_cavity = structure.closed and structure.is_hole[index] == any(structure.is_hole)
        self._reference = KeyframeReference(self._wall, frame, outline)
        self._correction = None
        if prior is not None and prior.has_appearance and structure.is_polygon:
            self._correction = PriorCorrection(prior, frame, outline)
        speckle = self._wall.texture(frame, outline, SPECKLE)
        self._last = _Observation(frame, speckle, outline, np.zeros_like(outline))
        self._outline, self._frames = outline, 0

    def advance(self, frame: Frame) -> tuple[Array, float]:
        """The outline in the next frame, and the confidence in it.

        Where the wall is not seen, the outline waits where it last was.
        """
        self._frames += 1
        seen, ceiling = self._observe(frame, np.zeros(2)), 1.0
        if confidence_of(seen.like_last) < 1 and (jump := self._jump(frame)) is not None:
            elsewhere = self._observe(frame, jump)
            if elsewhere.score > seen.score and confidence_of(elsewhere.score) >= LOST_BELOW:
                seen, ceiling = elsewhere, _AFTER_JUMP
        if confidence_of(seen.score) >= _UNSEEN:
            self._last, self._outline = seen, seen.outline
            if self._correction is not None:
                self._outline = self._correction.corrected(frame, seen.outline)
        # Speckle that is followed well says nothing once the outline has left the wall.
        score = min(seen.score, seen.like_key + _OTHER_PHASE)
        return self._outline, min(confidence_of(score), ceiling)

    def _observe(self, frame: Frame, jump: Array) -> _Observation:
        wall, last = self._wall, self._last
        start = last.outline + jump
        guess = start + _MOMENTUM * last.velocity
        speckle = wall.texture(frame, guess, SPECKLE)
        moved = wall.match(last.speckle, last.outline, speckle, guess)
        velocity = moved.outline - start
        outline = moved.outline + self._thickening(start, velocity)
        anchored = self._reference.find(frame, outline)
        trust = _weight(anchored.score) * np.interp(self._frames, DRIFT_FRAMES, _ANCHOR_WEIGHTS)
        gain = trust / (trust + _weight(moved.score))
        outline += gain * (anchored.outline - outline)
        return _Observation(frame, speckle, outline, velocity, moved.score, anchored.score)

    def _thickening(self, outline: Array, velocity: Array) -> Array:
        """How much further the border moves than the wall behind it, which keeps its area."""
        if not self._is_cavity:
            return np.zeros_like(outline)
        step = self._wall.step
        outward, lengths = normals(outline / step), edge_lengths(outline / step)
        swelling = lengths @ (velocity / step * outward).sum(axis=1) / lengths.sum()
        roundness = 4 * np.pi * signed_area(outline / step) / lengths.sum() ** 2
        return outward * step * swelling * _WALL_DEPTH * roundness

    def _jump(self, frame: Frame) -> Array | None:
        """How far the whole scene moved, if that is beyond the reach of the speckle."""
        wall, last = self._wall, self._last
        before, after = (wall.texture(each, last.outline, _SEARCH) for each in (last.frame, frame))
        sites = wall.sites(last.outline)[::2]
        jump = Matches(before, sites, after, sites).common()
        return jump if np.abs(jump / wall.step).max() > SPECKLE.reach - 1 else None


def _weight(correlation: float) -> float:
    """The precision of a match, kept finite for identical frames and above 0 for blank ones."""
    return (correlation**2 + 1e-6) / (1.1 - correlation)
