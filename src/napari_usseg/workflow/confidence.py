"""How far to trust an outline, and which stretches of it to check."""

from napari_usseg.base.types import Array
from napari_usseg.geometry import contours
from napari_usseg.prior.bundled import general_prior
from napari_usseg.prior.support import CONTRAST_WEIGHT, LEAST_CONTRAST
from napari_usseg.workflow.any_structure import is_compact
from napari_usseg.workflow.contrast import Surroundings
from napari_usseg.workflow.task import Task

# Tuned by hand on the training images.
_DOUBTFUL_ERROR = 0.05  # object sizes


def estimate_confidence(contour: Array, task: Task, is_whole: bool = True) -> tuple[float, Array]:
    """Roughly the chance that a contour is right, and for each vertex whether it is doubtful.

    A prior that learned its structure's appearance judges its own outlines. The general model
    judges all other compact ones, together with the contrast across them. Contrast alone judges
    long ones, and any that is not a structure's whole border, such as a stretch of a vessel.
    """
    frame, placement = task.frame, task.placement
    size = contours.size_of(contour * frame.aspect)
    if placement is None or placement.confidence is None:
        contrast, doubtful = Surroundings.of(contour, frame).contrast()
        if not (contrast and is_whole and is_compact(contour, frame.aspect)):
            return contrast, doubtful
        return _weighed(
            general_prior().confidence_in(frame, task.prompt, contour), contrast
        ), doubtful
    confidence = placement.confidence
    if task.prior is not None and task.prior.is_general:
        surroundings = Surroundings.of(contour, frame)
        confidence = _weighed(confidence, surroundings.contrast()[0])
        if surroundings.is_only_noise():  # the networks take the image's edge for a border
            confidence = 0.0
    nearest = contours.nearest_on(placement.contour, contour)[1].astype(int)
    spread = placement.spread[nearest % len(placement.spread)]
    return confidence, (spread > _DOUBTFUL_ERROR * size) | (confidence < 0.1)


def _weighed(confidence: float, contrast: float) -> float:
    """The general model's confidence, with its odds lowered where the contrast is weak."""
    weighed = confidence * (contrast + LEAST_CONTRAST) ** CONTRAST_WEIGHT
    return weighed / (weighed + 1 - confidence)
