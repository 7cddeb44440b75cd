"""Segmenting and refitting one record, in two parts: a slow computation and a quick commit."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

import numpy as np

from napari_usseg.annotation.edits import reshaped
from napari_usseg.annotation.records import Key, RecordStore
from napari_usseg.annotation.source import Source
from napari_usseg.base.errors import InputError
from napari_usseg.base.steps import Step, Steps, finish
from napari_usseg.base.types import Shape
from napari_usseg.geometry.outline import Outline
from napari_usseg.geometry.prompt import Prompt
from napari_usseg.io.record import Record
from napari_usseg.prior.model import Prior
from napari_usseg.workflow.editing import refit
from napari_usseg.workflow.result import Segmentation
from napari_usseg.workflow.segmentation import segment_steps

Result = TypeVar("Result")


@dataclass(frozen=True)
class RecordJob(Generic[Result]):
    """Work on one record.

    `compute` gives steps that any thread may run, and changes nothing. `apply` stores their result.
    If the record changed in between, the job is computed again, so that it undoes no edit.
    """

    store: RecordStore
    key: Key
    compute: Callable[[Record], Steps[Result]]
    apply: Callable[[Record, Result], object]
    is_refit: bool = False

    def run(self) -> Result:
        """Compute and apply the job now, in this thread."""
        record = self.store[self.key]
        result = finish(self.compute(record))
        self.apply(record, result)
        return result


def segmenting(
    source: Source,
    frame: int,
    record: Record,
    prior: Prior | None,
    other_size: bool = False,
    keep_size: bool = False,
    **options: Any,
) -> Steps[Segmentation]:
    """Segment from the record's prompt, or else from its outline, keeping its hand edits.

    With `other_size`, the result is the alternative that comes after the record's outline. With
    `keep_size`, it is the one nearest to that outline, which the user may have chosen.
    """
    prompt, outline = record.prompt, record.outline
    if outline is not None and not (outline.is_polygon or _is_split_by_strokes(record, outline)):
        shape = "has holes or several pieces" if outline.closed else f"is a {outline.kind}"
        raise InputError(
            f"This structure {shape}, and segmenting gives one closed border. "
            "Correct it by hand, clear it, or choose another structure."
        )
    if prompt is None and outline is not None:
        prompt = Prompt("contour", outline.contour)
    if prompt is None and (prior is None or prior.needs_prompt):
        raise InputError("Mark the structure on this frame first: click inside it, or draw a box.")
    yield Step("Outlining", 0.0)
    arguments = source.setting_at(() if prompt is None else prompt.points)
    arguments |= {} if prompt is None else {prompt.kind: prompt.points}
    arguments |= _hand_edits(record, source.frame_shape) | options
    result = yield from segment_steps(source.frames[frame], prior=prior, **arguments)
    if outline is not None and result.alternatives:
        if other_size or (keep_size and record.method == result.method):
            return _alternative(result, outline, after=int(other_size))
    elif other_size and prompt is not None and prompt.kind == "point":
        raise InputError("No other size is plausible here. Draw a box round what you mean.")
    elif other_size:
        raise InputError("Only a click has other sizes. Click inside the structure first.")
    return result


def _alternative(result: Segmentation, shown: Outline, after: int) -> Segmentation:
    """Of the result and its alternatives, that which comes `after` the nearest to `shown`."""
    sizes, mask = (result, *result.alternatives), shown.to_mask(result.mask.shape)
    now = np.argmin([np.count_nonzero(each.mask ^ mask) for each in sizes])
    return sizes[(now + after) % len(sizes)]


def segmented(record: Record, result: Segmentation) -> Record:
    """The record with the result as its outline."""
    names = ("contour", "confidence", "doubtful", "method")
    found = {name: getattr(result, name) for name in names}
    return replace(record, **found, keyframe=True, lost=False, tracked_points=None)


def refitting(
    source: Source, frame: int, record: Record, prior: Prior | None, change: dict[str, Any]
) -> Steps[Record]:
    """Refit around the record's hand edits. `change["contour"]` is the outline to start from."""
    yield Step("Refitting", 0.0)
    arguments = change | source.setting_at(change["contour"].vertices)
    arguments |= _hand_edits(record, source.frame_shape)
    return reshaped(record, refit(source.frames[frame], prior=prior, **arguments))


def _is_split_by_strokes(record: Record, outline: Outline) -> bool:
    """Whether the holes and pieces come from paint alone, which segmenting keeps."""
    is_painted = bool(len(record.inside) or len(record.outside)) and record.method != "import"
    return outline.closed and is_painted and not outline.nearest_path(record.pins)[0].any()


def _hand_edits(record: Record, shape: Shape) -> dict[str, Any]:
    """The `pins`, `inside` and `outside` arguments of `segment` and `refit`."""
    edits = {"pins": record.pins}
    for side, pixels in (("inside", record.inside), ("outside", record.outside)):
        if len(pixels):
            edits[side] = np.zeros(shape, dtype=bool)
            edits[side][*pixels.T] = True
    return edits
