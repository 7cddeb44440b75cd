"""Follow one outline through a cine."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from napari_usseg.base.checks import check_choice
from napari_usseg.base.errors import InputError
from napari_usseg.base.steps import Step, Steps, finish
from napari_usseg.base.types import Array
from napari_usseg.image.frame import Frame
from napari_usseg.prior.model import Prior
from napari_usseg.snake.options import SnakeOptions
from napari_usseg.workflow.task import Edits, check_optional, check_prior
from napari_usseg.workflow.tracking.cine import Cine
from napari_usseg.workflow.tracking.keyframes import Keyframe
from napari_usseg.workflow.tracking.passes import Passes, Tracker
from napari_usseg.workflow.tracking.snake import SnakeTracker
from napari_usseg.workflow.tracking.speckle import SpeckleTracker
from napari_usseg.workflow.tracking.tracked import Tracked

METHODS = ("auto", "multiscale", "naive")


def track(
    frames: Any,
    mask: Any,
    frame: int = 0,
    spacing: Any = None,
    prior: Prior | None = None,
    *,
    keyframes: Mapping[int, Any] | None = None,
    pins: Mapping[int, Any] | None = None,
    method: str = "auto",
    valid: Any = None,
    snake: SnakeOptions | None = None,
) -> Tracked:
    """Follow an outline forward and backward through a cine.

    Parameters
    ----------
    frames : (frames, rows, cols) or (frames, rows, cols, 3 or 4) array, or a sequence of frames
        It may be lazy, such as a dask array: one frame is read at a time.
    mask : (rows, cols) mask or (n, 2) contour
        The structure in the frame `frame`. Of a mask in pieces, the largest is followed.
    frame : int
        The frame to start from.
    spacing : (row_mm, col_mm) or one number, optional
    prior : Prior, optional
        With "auto", a prior that was trained with images corrects the motion in every frame.
    keyframes : mapping of frame to mask or contour, optional
        Corrected outlines. They come back unchanged, and the frames between them follow both.
    pins : mapping of frame to (n, 2) points, optional
        Points that become vertices of that frame's outline. The frames around it follow.
    method : "auto", "multiscale" or "naive"
        "auto" follows the speckle's motion. "multiscale" is Mignotte & Meunier's strategy: the
        last outline is projected to the snake's coarsest level and solved coarse to fine. "naive"
        is their baseline, which starts from it at the finest level.
    valid : (rows, cols) mask, optional
        False where the frames are no evidence, such as another pane.
    snake : SnakeOptions, optional
        Settings for "multiscale" and "naive". By default they use the edge energy.

    Returns
    -------
    Tracked
        `.masks`, `.contours`, `.confidence` and `.lost`, each with one entry per frame.
    """
    return finish(track_steps(**locals()))


def track_steps(
    frames: Any,
    mask: Any,
    frame: int = 0,
    spacing: Any = None,
    prior: Prior | None = None,
    *,
    keyframes: Mapping[int, Any] | None = None,
    pins: Mapping[int, Any] | None = None,
    method: str = "auto",
    valid: Any = None,
    snake: SnakeOptions | None = None,
) -> Steps[Tracked]:
    """`track` as a generator of steps.

    Each frame comes once, with its final contour. Steps without a contour only report progress.
    """
    begin = _tracker(method, prior, snake)
    cine = Cine(frames, frame, spacing, valid)
    keys = {
        index: Keyframe.checked(value, cine.first, f"outline of frame {index}")
        for index, value in _by_frame(keyframes, cine, "keyframes").items()
    }
    # A correction of the start frame is newer than the outline that it corrects.
    if cine.start not in keys:
        keys[cine.start] = Keyframe.checked(mask, cine.first, "mask")
    edits = {
        index: Edits.checked(cine.first.shape, points, None, None)
        for index, points in _by_frame(pins, cine, "pins").items()
    }
    edits = {index: each for index, each in edits.items() if len(each.pins)}
    for index in keys.keys() & edits.keys():
        keys[index] = keys[index].through(edits[index], cine.first)

    passes = Passes(cine, keys, edits, begin)
    length = passes.length()
    contours: dict[int, Array] = {}
    confidence = np.zeros(cine.count)
    for done, found in enumerate(passes.run(), start=1):
        if found is None:
            yield Step("Tracking to the next keyframe", done / length)
            continue
        contours[found.index], confidence[found.index] = found.outline, found.confidence
        yield Step(f"Frame {found.index}", done / length, found.outline, found.index)
    in_order = tuple(contours[index] for index in range(cine.count))
    return Tracked(in_order, confidence, cine.first.shape, keys)


def _tracker(
    method: str, prior: Prior | None, snake: SnakeOptions | None
) -> Callable[[Frame, Array], Tracker]:
    check_choice(method, METHODS, "method")
    check_prior(prior)
    check_optional(snake, SnakeOptions, "snake setting")
    if method == "auto":
        return partial(SpeckleTracker, prior=prior)
    options = snake or SnakeOptions(energy="edge")
    if method == "naive":
        options = replace(options, levels=1)
    return partial(SnakeTracker, prior=prior, options=options)


def _by_frame(values: Mapping[int, Any] | None, cine: Cine, name: str) -> dict[int, Any]:
    if values is None:
        return {}
    if not isinstance(values, Mapping):
        raise InputError(f"The {name} must be a mapping whose keys are frame numbers.")
    checked = {cine.check_index(key, f"frame of the {name}"): each for key, each in values.items()}
    if len(checked) < len(values):
        raise InputError(f"The {name} name one frame twice.")
    return checked
