"""How far to trust an outline, and which stretches of it to check."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from napari_usseg.base.types import Array
from napari_usseg.geometry import contours
from napari_usseg.geometry.window import Window
from napari_usseg.image.frame import Frame
from napari_usseg.prior.bundled import general_prior
from napari_usseg.prior.scale_search import CONTRAST_WEIGHT
from napari_usseg.workflow.any_structure import is_compact
from napari_usseg.workflow.task import Task

CHECK_BELOW = 0.5
"""The confidence under which a result should be checked by eye."""

# Where the outline is sampled. Set by hand.
_STRETCHES, _POINTS_PER_STRETCH = 16, 6
_DEPTHS = np.linspace(0.02, 0.16, 6)  # object sizes to each side of the outline
_CELLS_PER_SIZE = 40

# Tuned by hand on the training images; `_CHANCE` on outlines found in pure speckle.
_DOUBTFUL_ERROR = 0.05  # object sizes
_WEAK_CONTRAST = 0.5  # the step across the border, in standard deviations of the speckle
_CHANCE = 10.0  # the contrast that an engine finds in pure speckle, times the size in pixels
_HALF_CONFIDENT = 0.65  # the mean contrast that gives a confidence of 0.5
_LEAST_CONTRAST = 0.02  # a thin rim or a texture makes no step, and may still be right

# Set by hand. In noise, blocks differ as much as their cells imply: a ratio of 1, give or take 0.2.
_BLOCK_CELLS, _FEWEST_BLOCKS, _NOISE_RATIO = 6, 16, 2.0


def estimate_confidence(contour: Array, task: Task, is_whole: bool = True) -> tuple[float, Array]:
    """Roughly the chance that a contour is right, and for each vertex whether it is doubtful.

    A prior that learned its structure's appearance judges its own outlines. The general model
    judges all other compact ones, together with the contrast across them. Contrast alone judges
    long ones, and any that is not a structure's whole border, such as a stretch of a vessel.
    """
    frame, placement = task.frame, task.placement
    size = contours.size_of(contour * frame.aspect)
    if placement is None or placement.confidence is None:
        contrast, doubtful = _by_contrast(contour, frame, size)
        if not (contrast and is_whole and is_compact(contour, frame.aspect)):
            return contrast, doubtful
        return _weighed(
            general_prior().confidence_in(frame, task.prompt, contour), contrast
        ), doubtful
    confidence = placement.confidence
    if task.prior is not None and task.prior.is_general:
        confidence = _weighed(confidence, _by_contrast(contour, frame, size)[0])
        if _is_only_noise(contour, frame, size):  # the networks take the image's edge for a border
            confidence = 0.0
    nearest = contours.nearest_on(placement.contour, contour)[1].astype(int)
    spread = placement.spread[nearest % len(placement.spread)]
    return confidence, (spread > _DOUBTFUL_ERROR * size) | (confidence < 0.1)


def _weighed(confidence: float, contrast: float) -> float:
    """The general model's confidence, with its odds lowered where the contrast is weak."""
    weighed = confidence * (contrast + _LEAST_CONTRAST) ** CONTRAST_WEIGHT
    return weighed / (weighed + 1 - confidence)


def _surroundings(contour: Array, frame: Frame, size: float) -> tuple[Window, float]:
    """The window that holds a contour and the bands beside it, and the size of its cells."""
    cell = max(size, np.ptp(contour * frame.aspect, axis=0).max() / 4) / _CELLS_PER_SIZE
    return Window.around(contour, frame.aspect, cell, _DEPTHS[-1] * size + cell), cell


def _is_only_noise(contour: Array, frame: Frame, size: float) -> bool:
    """Whether an F test finds neither the grey level nor its spread to vary round a contour."""
    grey = frame.pick(_surroundings(contour, frame, size)[0]).astype(float)
    tiles = sliding_window_view(grey, (_BLOCK_CELLS, _BLOCK_CELLS))[::_BLOCK_CELLS, ::_BLOCK_CELLS]
    blocks = tiles.reshape(-1, _BLOCK_CELLS**2)
    blocks = blocks[~np.isnan(blocks).any(axis=1)]
    return len(blocks) >= _FEWEST_BLOCKS and all(
        _BLOCK_CELLS**2 * each.mean(axis=1).var() <= _NOISE_RATIO * each.var(axis=1).mean()
        for each in (blocks, np.abs(blocks - blocks.mean()))
    )


def _by_contrast(contour: Array, frame: Frame, size: float) -> tuple[float, Array]:
    """A confidence from the step in grey level across the border, and the doubtful vertices."""
    window, cell = _surroundings(contour, frame, size)
    grey, cells = frame.pick(window).astype(float), window.to_cells(contour)
    ring = contours.resample(cells, _STRETCHES * _POINTS_PER_STRETCH)
    offsets = np.multiply.outer(np.outer((-1, 1), _DEPTHS * size / cell), contours.normals(ring))
    at = np.rint(ring + offsets).astype(int)
    bands = grey[at[..., 0], at[..., 1]].reshape(2, len(_DEPTHS), _STRETCHES, -1)
    seen = ~np.isnan(bands)
    counts = seen.sum(axis=(1, 3))
    means = np.where(seen, bands, 0).sum(axis=(1, 3)) / np.maximum(counts, 1)
    squares = np.where(seen, bands - means[:, None, :, None], 0) ** 2
    deviation = np.sqrt(squares.sum(axis=(0, 1, 3)) / np.maximum(counts.sum(axis=0), 1))
    step = np.where(counts.min(axis=0) > len(_DEPTHS), means[1] - means[0], 0)
    contrast = step / (deviation + 0.1 * np.abs(step) + 1e-300)
    contrast = contrast * np.sign(contrast.sum()) - _CHANCE / size
    support = float(np.clip(contrast, 0, 2).mean())
    arc, perimeter = contours.arc_positions(cells)
    stretch = (arc / perimeter * _STRETCHES).astype(int) % _STRETCHES
    confidence = support**4 / (support**4 + _HALF_CONFIDENT**4)
    return confidence, contrast[stretch] < _WEAK_CONTRAST
