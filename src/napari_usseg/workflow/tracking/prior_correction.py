"""A prior's learned appearance as a correction of the tracked outline."""

from dataclasses import replace

import numpy as np

from napari_usseg.base.types import Array
from napari_usseg.geometry.contours import signed_area
from napari_usseg.geometry.prompt import Prompt
from napari_usseg.image.frame import Frame
from napari_usseg.prior.model import Prior
from napari_usseg.workflow.tracking.reference import LOST_BELOW
from napari_usseg.workflow.tracking.wall import weights_on

# Chosen on the cines of CAMUS patients 1 to 3, and on a scanner's clip tracked from five frames.
_RATE = 0.5  # of the correction that is renewed in each frame, to average its errors
_MOST_MOVES = 3
_SHARES = 0.5, 1.0  # of the way from the motion's outline to the prior's
DRIFT_FRAMES = 15, 35  # from the keyframe, between which the motion's drift comes to matter
_USABLE = 0.25  # a confidence; below it the correction is renewed more slowly


class PriorCorrection:
    """Draws outlines towards the border that a prior sees.

    The correction is kept apart from the motion, so neither's errors pile up in the other. Far
    from the keyframe it removes all the motion's drift, so that the start no longer matters. Where
    the keyframe disagrees with the prior, the keyframe is right: that offset is kept whole in
    frames like the keyframe, and fades as the area changes.
    """

    def __init__(self, prior: Prior, frame: Frame, outline: Array) -> None:
        self._prior = prior
        self._placement = prior.blind(frame, Prompt("contour", outline))
        self._to_points = weights_on(outline, self._placement.contour)
        self._to_vertices = weights_on(self._placement.contour, outline)
        self._area = signed_area(outline)
        self._offset, _ = self._move(frame, outline)
        self._correction = np.zeros_like(outline)
        self._frames = 0

    def corrected(self, frame: Frame, outline: Array) -> Array:
        """The next frame's `outline`, as the motion gives it, with the correction added."""
        move, confidence = self._move(frame, outline + self._correction)
        smaller, larger = sorted((abs(signed_area(outline)), self._area))
        disagreement = self._correction + move - self._offset * (smaller / larger) ** 2
        self._frames += 1
        share = np.interp(self._frames, DRIFT_FRAMES, _SHARES)
        rate = _RATE * min(confidence / _USABLE, 1)
        self._correction += rate * (share * disagreement - self._correction)
        return outline + self._correction

    def _move(self, frame: Frame, outline: Array) -> tuple[Array, float]:
        """How the prior would move each vertex, and its confidence."""
        points = self._to_points @ outline
        refined = replace(self._placement, contour=points)
        for _ in range(_MOST_MOVES):  # a move that began far from the border has low confidence
            refined = self._prior.refine(frame, refined)
            if (confidence := refined.confidence or 0.0) >= LOST_BELOW:
                break
        return self._to_vertices @ (refined.contour - points), confidence
