"""What the images of a cine say about the heart, before any hand correction."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from napari_usseg.base.checks import check_spacing, pixel_size
from napari_usseg.base.types import Array, SpacingLike
from napari_usseg.geometry.contours import beyond, centroid
from napari_usseg.measure.chambers import Chambers
from napari_usseg.measure.heart_outlines import HeartOutlines
from napari_usseg.prior import outlines as ol
from napari_usseg.prior.model import Prior
from napari_usseg.prior.network.appearance import Fit
from napari_usseg.workflow.heart.material_points import material_positions, points_along
from napari_usseg.workflow.heart.observations import Observations
from napari_usseg.workflow.heart.smoothing import smooth
from napari_usseg.workflow.tracking.cine import Cine
from napari_usseg.workflow.tracking.reference import LOST_BELOW

WALL = np.s_[: 2 * ol.SECOND_HINGE + 1]
"""The points of a smooth contour from hinge to hinge."""

# Set by hand.
SURE = 0.8  # a presence
_FOREIGN_LOSS = 2.4  # times the expected loss of a doubtful outline, as in other views and organs
_LEAST_SEEN = 0.25  # the share of frames on which a heart must be recognised
_SURE_RUN = 8  # or this many frames in a row, surely
_INNER_SECTOR = 0.98  # of its size: a border nearer to the scan's edge than this is on it
_MOST_CUT_OFF = 0.15  # of the atrium's points, that may lie on or beyond the scan's edge


@dataclass(frozen=True, eq=False)
class Evidence:
    """The automatic outlines, and what follows from them alone. Axis 0 is the frame.

    Attributes
    ----------
    sets : (frames, borders, POINTS) complex array
        Upright in `seen.field`.
    confidence, lost : (frames,) arrays
    classes : array
        The log odds of each of the prior's views, and then of a mirrored display.
    is_heart : bool
        Whether the model recognised its structures in the clip.
    """

    cine: Cine
    prior: Prior
    seen: Observations
    sets: Array
    confidence: Array
    lost: Array
    classes: Array
    is_heart: bool
    _chambers: dict[object, Chambers] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of(cls, cine: Cine, prior: Prior, fits: list[Fit], seen: Observations) -> "Evidence":
        """Join each frame's fit with the speckle's motion."""
        appearance = prior.locator.appearance
        presence = np.array([appearance.presence(fit) for fit in fits])
        losses = np.array([fit.expected_loss(0) for fit in fits]) / appearance.calibration.loss
        presence /= 1 + (losses / _FOREIGN_LOSS) ** 7
        smoothed = smooth(fits, seen, presence, prior.learned.structures)
        lost = (smoothed.support < LOST_BELOW) | seen.frozen
        own = np.array([appearance.confidence(fit, 0) for fit in fits])
        confidence = np.where(lost, 0, np.minimum(own, 2 * smoothed.agreement))
        classes = np.average([fit.classes for fit in fits], axis=0, weights=presence + 1e-9)
        is_heart = _shows_a_heart(presence)
        return cls(cine, prior, seen, smoothed.sets, confidence, lost, classes, is_heart)

    @cached_property
    def contours(self) -> Array:
        """The `contours_of` the automatic outlines."""
        return self.contours_of(self.sets)

    def chambers(self, spacing: SpacingLike) -> Chambers:
        """The geometry of the automatic outlines. It is kept for the latest spacing."""
        key = check_spacing(spacing), tuple(pixel_size(spacing))
        if (chambers := self._chambers.get(key)) is None:
            chambers = Chambers.of(self.outlines_of(self.contours, self.lost), spacing)
            self._chambers.clear()
            self._chambers[key] = chambers
        return chambers

    def contours_of(self, sets: Array) -> Array:
        """Upright outline sets as (frames, borders, 2 * POINTS, 2) smooth contours in pixels."""
        borders = self.prior.learned.structures.borders
        smooth = [ol.smooth_contour(sets[:, i], b.has_base_plane) for i, b in enumerate(borders)]
        return self.seen.field.pixels(ol.as_complex(np.stack(smooth, axis=1)))

    def outlines_of(
        self, contours: Array, lost: Array, frames: Array | slice = slice(None)
    ) -> HeartOutlines:
        """The borders that are measured on some `frames`, from the contours of all."""
        walls, prior, positions = contours[frames, :, WALL], self.prior, self._material_positions
        endocardium = walls[:, 0]
        if positions is not None:
            endocardium = points_along(endocardium, positions[frames])
        epicardium = atrium = None
        for border, name in list(enumerate(prior.structures))[1:]:
            if prior[name].has_base_plane and prior[name].wraps_first:
                epicardium = walls[:, border]
            elif prior[name].has_base_plane:
                atrium = walls[:, border].copy()
                atrium[self._is_cut_off(atrium)] = np.nan
        material = positions is not None
        return HeartOutlines(endocardium, epicardium, atrium, lost=lost[frames], material=material)

    @cached_property
    def _material_positions(self) -> Array | None:
        """None for stills, whose speckle shows no motion."""
        if not self.seen.is_linked(0, len(self.sets) - 1):
            return None
        return material_positions(self.sets[:, 0], self.seen)

    def _is_cut_off(self, atria: Array) -> Array:
        """For each frame, whether the scan ends before the atrium does."""
        sector = self.cine.first.sector
        inner = centroid(sector) + _INNER_SECTOR * (sector - centroid(sector))
        # One point at a time, so that a long cine needs little memory.
        outside = [beyond(inner, points) for points in atria.swapaxes(0, 1)]
        return np.mean(outside, axis=0) > _MOST_CUT_OFF


def _shows_a_heart(presence: Array) -> bool:
    in_a_row = np.convolve(presence >= SURE, np.ones(_SURE_RUN)).max()
    return bool(np.mean(presence >= LOST_BELOW) >= _LEAST_SEEN or in_a_row == _SURE_RUN)
