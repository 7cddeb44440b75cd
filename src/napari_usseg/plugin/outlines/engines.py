"""The engines on records. Each function reads the layer now, and returns steps for any thread."""

from dataclasses import replace
from typing import Any

import numpy as np

from napari_usseg.base.errors import InputError
from napari_usseg.base.steps import Step, Steps
from napari_usseg.base.types import Array, Shape
from napari_usseg.geometry.prompt import Prompt
from napari_usseg.io.study import Record
from napari_usseg.plugin.layers.view import View
from napari_usseg.plugin.outlines.handles import reshaped
from napari_usseg.prior.model import Prior
from napari_usseg.workflow.editing import refit
from napari_usseg.workflow.result import Segmentation
from napari_usseg.workflow.segmentation import segment_steps


def segmenting(
    view: View, record: Record, prior: Prior | None, **options: Any
) -> Steps[Segmentation]:
    """Segment from the record's prompt, or else from its outline, keeping its hand edits."""
    prompt = record.prompt
    if prompt is None and record.contour is not None:
        prompt = Prompt("contour", record.contour)
    if prompt is None and not (prior and prior.has_appearance):
        raise InputError("Mark the structure on this frame first: click inside it, or draw a box.")
    frames, setting = view.frames, view.setting_at(() if prompt is None else prompt.points)
    marked: dict[str, Any] = {} if prompt is None else {prompt.kind: prompt.points}

    def steps() -> Steps[Segmentation]:
        yield Step("Outlining", 0.0)
        arguments = marked | setting | _edits(record, frames.frame_shape) | options
        return (yield from segment_steps(frames[view.frame], prior=prior, **arguments))

    return steps()


def segmented(record: Record, result: Segmentation) -> Record:
    """The record with the result as its outline."""
    found = {
        name: getattr(result, name) for name in ("contour", "confidence", "doubtful", "method")
    }
    return replace(record, **found, keyframe=True, lost=False)


def refitting(
    view: View, record: Record, change: dict[str, Array], prior: Prior | None
) -> Steps[Record]:
    """Refit around the record's hand edits. `change` holds the contour to start from."""
    frames, setting = view.frames, view.setting_at(change["contour"])

    def steps() -> Steps[Record]:
        yield Step("Refitting", 0.0)
        arguments = change | setting | _edits(record, frames.frame_shape)
        contour = refit(frames[view.frame], prior=prior, **arguments)
        return reshaped(record, contour)

    return steps()


def _edits(record: Record, shape: Shape) -> dict[str, Any]:
    edits = {"pins": record.pins}
    for side, pixels in (("inside", record.inside), ("outside", record.outside)):
        if len(pixels):
            edits[side] = np.zeros(shape, dtype=bool)
            edits[side][*pixels.T] = True
    return edits
