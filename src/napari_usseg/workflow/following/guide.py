"""A prior's learned appearance as a correction of the tracked outline."""

from dataclasses import replace

import numpy as np

from napari_usseg.base.types import Array
from napari_usseg.geometry.contours import normals, signed_area
from napari_usseg.geometry.prompt import Prompt
from napari_usseg.prior.model import Prior
from napari_usseg.speckle.frame import Frame
from napari_usseg.workflow.following.wall import weights_on

_GAIN = 0.2  # a frame, so that the prior's errors average out over several


class Guide:
    """Draws outlines towards the border that a prior sees.

    Where the keyframe disagrees with the prior, the keyframe is right. That offset is kept whole
    in frames like the keyframe, and fades as the area changes.
    """

    def __init__(self, prior: Prior, frame: Frame, outline: Array) -> None:
        self._prior = prior
        self._placement = prior.blind(frame, Prompt("contour", outline))
        self._to_points = weights_on(outline, self._placement.contour)
        self._area = signed_area(outline)
        self._offset, _ = self._distance(frame, outline)

    def corrected(self, frame: Frame, outline: Array) -> Array:
        """The outline, moved along its normals a part of the way."""
        distance, trust = self._distance(frame, outline)
        smaller, larger = sorted((abs(signed_area(outline)), self._area))
        move = _GAIN * trust * (distance - self._offset * smaller / larger)
        return outline + move[:, None] * normals(outline * frame.aspect) / frame.aspect

    def _distance(self, frame: Frame, outline: Array) -> tuple[Array, Array]:
        """How far outside each vertex the prior sees the border, and how far to trust that."""
        start = replace(self._placement, contour=self._to_points @ outline)
        refined = self._prior.refine(frame, start)
        shape, border = outline * frame.aspect, refined.contour * frame.aspect
        nearest = weights_on(border, shape)
        spread = nearest @ refined.spread / np.median(refined.spread)
        distance = ((nearest @ border - shape) * normals(shape)).sum(axis=1)
        return distance, (refined.confidence or 0) * 2 / (1 + spread**2)
