"""Label images as the outlines of a new reading."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from napari_usseg.annotation.reading import Reading
from napari_usseg.annotation.records import Key
from napari_usseg.annotation.source import Source
from napari_usseg.annotation.state import ReadingState
from napari_usseg.annotation.summary import main_results
from napari_usseg.base.errors import InputError
from napari_usseg.base.types import FramesLike
from napari_usseg.geometry.outline import Outline


def outlines_in(labels: ArrayLike | FramesLike, source: Source) -> dict[Key, Outline]:
    """The outline of each label on each frame. `labels` has the shape of the scan."""
    outlines = {}
    frames: Any = labels if hasattr(labels, "shape") else np.asarray(labels)
    if tuple(frames.shape) != source.shape:
        raise InputError(f"The labels are of shape {frames.shape}, the scan {source.shape}.")
    for frame in range(source.frame_count):
        image = np.asarray(frames[frame] if len(source.shape) == 3 else frames)
        image = image.astype(np.uint8) if image.dtype == bool else image
        for value in np.unique(image[image != 0]).tolist():
            key = Key.checked(int(value) if float(value).is_integer() else value, frame, source)
            outlines[key] = Outline.from_mask(image == value)
    return outlines


def imported_state(reading: Reading) -> ReadingState:
    """The state in which imported outlines are measured as those of `reading` are."""
    state = reading.state
    view = main_results(reading).view if state.kind == "heart" else state.view
    state = replace(state, heart=None, model={}, view=view, left_out=(), calipers=())
    if state.kind == "vessel":  # a mask holds the lumen, not its walls
        lumen = replace(reading.structure(1), name="lumen")
        state = replace(state, labels=(1,), structures={1: lumen})
    return state
