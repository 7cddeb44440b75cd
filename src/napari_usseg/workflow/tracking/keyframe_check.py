"""Find keyframes that a prior outlined wrongly, by asking the same prior about other frames.

With the mitral valve open, a prior may take ventricle and atrium for one cavity. Tracking then
follows that outline faithfully, and only the frames with a closed valve show the mistake.
"""

from collections.abc import Collection, Sequence

import numpy as np

from napari_usseg.base.errors import InputError
from napari_usseg.base.types import Array
from napari_usseg.geometry.contours import centroid
from napari_usseg.geometry.masks import dice
from napari_usseg.geometry.outline import Outline
from napari_usseg.image.frame import Frame
from napari_usseg.prior.model import Prior
from napari_usseg.workflow.segmentation import segment
from napari_usseg.workflow.tracking.cine import Cine
from napari_usseg.workflow.tracking.reference import LOST_BELOW

# Set by hand on pydicom-data's apical cine, and checked for false alarms on the CAMUS cines.
_PRIORS_OWN = 0.95  # Dice with the prior's outline above which a keyframe is no hand correction
_OUTSIDE = 0.3  # share of a tracked outline beyond the prior's that contradicts it
_CONTRADICTIONS = 2
_FRAMES_PER_SAMPLE, _MOST_SAMPLES = 3, 16
_GOLDEN = (5**0.5 - 1) / 2  # samples spaced by it cannot all fall in one phase of the beat


def contradicted(
    cine: Cine, outlines: Sequence[Outline], keyframes: Collection[int], prior: Prior
) -> Array:
    """Which frames follow a keyframe that is the prior's own, and too large by its other frames."""
    keys = np.array(sorted(keyframes))
    nearest = keys[np.abs(np.arange(cine.count)[:, None] - keys).argmin(axis=1)]
    flagged = np.zeros(cine.count, dtype=bool)
    for key in keys.tolist():
        span = np.flatnonzero(nearest == key)
        count = min(len(span) // _FRAMES_PER_SAMPLE, _MOST_SAMPLES)
        if count < _CONTRADICTIONS or not outlines[key].is_polygon:
            continue
        if dice(*_masks(cine.read(key), outlines[key], prior, 0.0)) < _PRIORS_OWN:
            continue
        samples = span[(np.arange(1, count + 1) * _GOLDEN % 1 * len(span)).astype(int)]
        pairs = (_masks(cine.read(i), outlines[i], prior, LOST_BELOW) for i in samples.tolist())
        against = sum(
            bool(found.any() and (tracked & ~found).sum() > _OUTSIDE * tracked.sum())
            for tracked, found in pairs
        )
        flagged[span] = against >= _CONTRADICTIONS
    return flagged


def _masks(frame: Frame, outline: Outline, prior: Prior, least: float) -> tuple[Array, Array]:
    """The outline's mask, and the prior's from a click in it: empty below `least` confidence."""
    tracked, point = outline.to_mask(frame.shape), centroid(outline.contour)
    try:
        found = segment(frame.pixels, point, spacing=frame.scale, prior=prior, valid=frame.valid)
    except InputError:  # a frame without echoes
        return tracked, np.zeros_like(tracked)
    return tracked, found.mask & (found.confidence >= least)
