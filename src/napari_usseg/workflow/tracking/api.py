"""Follow one outline through a cine."""

from collections.abc import Generator, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from napari_usseg.base.checks import check_choice
from napari_usseg.base.errors import InputError
from napari_usseg.base.steps import Step, finish
from napari_usseg.base.types import FramesLike, MaskLike, PointsLike, SpacingLike
from napari_usseg.geometry.outline import Outline, OutlineLike
from napari_usseg.prior.model import Prior
from napari_usseg.snake.options import SnakeOptions
from napari_usseg.workflow.task import Edits, check_optional, check_prior
from napari_usseg.workflow.tracking.cine import Cine
from napari_usseg.workflow.tracking.keyframe_check import contradicted
from napari_usseg.workflow.tracking.keyframes import Keyframe
from napari_usseg.workflow.tracking.passes import Passes
from napari_usseg.workflow.tracking.snake import SnakeTracker
from napari_usseg.workflow.tracking.speckle import SpeckleTracker
from napari_usseg.workflow.tracking.structure import TrackerFactory
from napari_usseg.workflow.tracking.tracked import Tracked

METHODS = ("auto", "multiscale", "naive")

_CONTRADICTED = 0.4  # a factor on the confidence, so that the frames count as lost


@dataclass(frozen=True)
class TrackStep(Step):
    """A step of tracking. One that finishes a frame has its `outline`, as well as its `contour`."""

    outline: Outline | None = None


def track(
    frames: FramesLike,
    mask: OutlineLike,
    frame: int = 0,
    spacing: SpacingLike = None,
    prior: Prior | None = None,
    *,
    keyframes: Mapping[int, OutlineLike] | None = None,
    pins: Mapping[int, PointsLike] | None = None,
    method: str = "auto",
    valid: MaskLike | None = None,
    snake: SnakeOptions | None = None,
) -> Tracked:
    """Follow an outline forward and backward through a cine.

    Parameters
    ----------
    frames : (frames, rows, cols) or (frames, rows, cols, 3 or 4) array, or a sequence of frames
        It may be lazy, such as a dask array: one frame is read at a time.
    mask : (rows, cols) mask, (n, 2) contour or Outline
        The structure in the frame `frame`, with all its pieces and holes; or a curve, or a pair.
    frame : int
        The frame that `mask` belongs to. It counts as one keyframe among the others.
    spacing : (row_mm, col_mm) or one number, optional
    prior : Prior, optional
        With "auto", a prior that was trained with images corrects a single polygon in every frame.
    keyframes : mapping of frame to mask, contour or Outline, optional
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
        `.outlines`, `.contours`, `.masks`, `.points`, `.confidence` and `.lost`, each with one
        entry per frame.
    """
    return finish(track_steps(**locals()))


def track_steps(
    frames: FramesLike,
    mask: OutlineLike,
    frame: int = 0,
    spacing: SpacingLike = None,
    prior: Prior | None = None,
    *,
    keyframes: Mapping[int, OutlineLike] | None = None,
    pins: Mapping[int, PointsLike] | None = None,
    method: str = "auto",
    valid: MaskLike | None = None,
    snake: SnakeOptions | None = None,
) -> Generator[TrackStep, None, Tracked]:
    """`track` as a generator of steps.

    Each frame comes once, with its final contour. Steps without a contour only report progress.
    """
    begin = _tracker(method, prior, snake)
    cine = Cine(frames, frame, spacing, valid)
    keys = {
        index: Keyframe.checked(value, cine.first, f"outline of frame {index}")
        for index, value in cine.by_frame(keyframes, "keyframes").items()
    }
    # A correction of the start frame is newer than the outline that it corrects.
    if cine.start not in keys:
        keys[cine.start] = Keyframe.checked(mask, cine.first, "mask")
    _check_kinds(keys, method)
    if cine.start != min(keys):  # a stream's frames share the scan sector of the start
        cine = Cine(frames, min(keys), spacing, valid)
    edits = {
        index: Edits.checked(cine.first.shape, points, None, None)
        for index, points in cine.by_frame(pins, "pins").items()
    }
    edits = {index: each for index, each in edits.items() if len(each.pins)}
    outlines = (keys[index].outline.vertices for index in sorted(keys))
    cine.include(*outlines, *(each.pins for each in edits.values()))
    for index in keys.keys() & edits.keys():
        keys[index] = keys[index].through(edits[index], cine.first)

    passes = Passes(cine, keys, edits, begin)
    length = passes.length()
    found, shown = {}, {}
    for done, each in enumerate(passes.run(), start=1):
        if each is None:
            yield TrackStep("Tracking between keyframes", done / length)
            continue
        outline = passes.outline_of(each)
        found[each.index], shown[each.index] = each, outline
        yield TrackStep(f"Frame {each.index}", done / length, outline.contour, each.index, outline)
    tracked = [found[index] for index in range(cine.count)]
    finished = tuple(shown[index] for index in range(cine.count))
    points = np.array([each.points_like(passes.first) for each in tracked])
    confidence = np.array([each.confidence for each in tracked])
    confidence[passes.changes.frozen(cine.count)] = 0
    if method == "auto" and prior is not None and prior.has_appearance:
        confidence[contradicted(cine, finished, keys, prior)] *= _CONTRADICTED
    confidence[list(keys)] = 1
    breaks = passes.changes.breaks(cine.count)
    return Tracked(finished, points, confidence, cine.first.shape, keys, breaks)


def _check_kinds(keys: dict[int, Keyframe], method: str) -> None:
    kinds = sorted({key.outline.kind for key in keys.values()})
    if len(kinds) > 1:
        raise InputError(f"The keyframes must be of one kind, not a {' and a '.join(kinds)}.")
    if method != "auto" and kinds != ["region"]:
        raise InputError(f'The snake needs a region. Track a {kinds[0]} with the method "auto".')


def _tracker(method: str, prior: Prior | None, snake: SnakeOptions | None) -> TrackerFactory:
    check_choice(method, METHODS, "method")
    check_prior(prior)
    check_optional(snake, SnakeOptions, "snake setting")
    if method == "auto":
        return partial(SpeckleTracker, prior=prior)
    options = snake or SnakeOptions(energy="edge")
    if method == "naive":
        options = replace(options, levels=1)
    return partial(SnakeTracker, prior=prior, options=options)
