"""A sequence of frames that is read one frame at a time."""

from numbers import Integral
from typing import Any

import numpy as np

from napari_usseg.base.checks import check_mask
from napari_usseg.base.errors import InputError
from napari_usseg.image.frame import Frame


class Cine:
    """Frames that share the calibration and the scan sector of the frame `start`."""

    def __init__(self, frames: Any, start: Any, spacing: Any, valid: Any) -> None:
        shape = getattr(frames, "shape", None)
        if not (hasattr(frames, "__getitem__") and (shape or hasattr(frames, "__len__"))):
            raise InputError("The frames must be a sequence of images.")
        if shape is not None and len(shape) not in (3, 4):
            raise InputError(f"The frames must be (frames, rows, columns), not of shape {shape}.")
        self._frames = frames
        self.count: int = shape[0] if shape else len(frames)
        if self.count == 0:
            raise InputError("There are no frames to track through.")
        self.start = self.check_index(start, "frame to start from")
        self.first = Frame(frames[self.start], spacing, valid)
        self._valid = None if valid is None else check_mask(valid)

    def check_index(self, index: Any, name: str) -> int:
        """A frame's number from 0; negative numbers count from the end."""
        if not isinstance(index, Integral) or not -self.count <= int(index) < self.count:
            raise InputError(
                f"The {name} must be a whole number from 0 to {self.count - 1}, not {index!r}."
            )
        return int(index) % self.count

    def read(self, index: int) -> Frame:
        """The frame with this number."""
        first = self.first
        if index == self.start:
            return first
        pixels = self._frames[index]
        if (shape := np.shape(pixels)[:2]) != first.shape:
            raise InputError(
                f"Frame {index} has shape {shape}, but frame {self.start} has {first.shape}."
            )
        return Frame(pixels, first.scale, self._valid, first.sector)
