"""A sequence of frames that is read one frame at a time."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any, TypeVar

import numpy as np

from napari_usseg.base.checks import check_mask
from napari_usseg.base.errors import InputError
from napari_usseg.base.types import Array, FramesLike, MaskLike
from napari_usseg.image.frame import Frame
from napari_usseg.image.panes import pane_mask
from napari_usseg.image.sector import ScanLayout, find_layout, spread_indices

Value = TypeVar("Value")


class Cine:
    """Frames that share one calibration and one scan sector, whichever frame `start` is.

    Without `spreads`, that is the sector of frame `start`, which saves reading others.
    """

    def __init__(
        self, frames: Any, start: Any, spacing: Any, valid: Any, *, spreads: bool = True
    ) -> None:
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
        self._image = frames[self.start]
        self.first = Frame(self._image, spacing, valid)
        self._valid = None if valid is None else check_mask(valid)
        # A plain sequence may be a stream, which cannot skip ahead cheaply.
        self._spreads = spreads and shape is not None
        self._share_layout()

    def include(self, *marks: Array) -> None:
        """As `Frame.include`, for every frame. The marks are (n, 2) points."""
        if (pane := pane_mask(self._image, marks[0])) is not None:
            self._valid = pane if self._valid is None else self._valid & pane
            self._share_layout()
        self.first.include(*marks)

    def check_index(self, index: Any, name: str) -> int:
        """A frame's number from 0; negative numbers count from the end."""
        if not isinstance(index, Integral) or not -self.count <= int(index) < self.count:
            raise InputError(
                f"The {name} must be a whole number from 0 to {self.count - 1}, not {index!r}."
            )
        return int(index) % self.count

    def by_frame(self, values: Mapping[int, Value] | None, name: str) -> dict[int, Value]:
        """A caller's mapping with its keys checked as frame numbers; empty for None."""
        if values is None:
            return {}
        if not isinstance(values, Mapping):
            raise InputError(f"The {name} must be a mapping whose keys are frame numbers.")
        checked = {self.check_index(key, f"frame of the {name}"): v for key, v in values.items()}
        if len(checked) < len(values):
            raise InputError(f"The {name} name one frame twice.")
        return checked

    def read(self, index: int) -> Frame:
        """The frame with this number."""
        return self.first if index == self.start else self._frame(index, self.first.sector)

    def spread_layout(self) -> ScanLayout:
        """The sector, fans and hollows that frames from all through the cine give."""
        frames = [
            self.first if index == self.start else self._frame(index)
            for index in spread_indices(self.count)
        ]
        # Colour flow comes and goes, so only what every frame hides is left out.
        masks = [frame.valid for frame in frames if frame.valid is not None]
        valid = np.any(masks, axis=0) if len(masks) == len(frames) else None
        if self._valid is not None:
            valid = self._valid if valid is None else valid & self._valid
        return find_layout([frame.pixels for frame in frames], valid)

    def _share_layout(self) -> None:
        if self._spreads:
            self.first.sector, self.first.fans, self.first.hollows = self.spread_layout()

    def _frame(self, index: int, sector: Array | None = None) -> Frame:
        first = self.first
        pixels = self._frames[index]
        if (shape := np.shape(pixels)[:2]) != first.shape:
            raise InputError(
                f"Frame {index} has shape {shape}, but frame {self.start} has {first.shape}."
            )
        return Frame(pixels, first.scale, self._valid, sector, first.hollows)


def cine_sector(frames: FramesLike, valid: MaskLike | None = None) -> Array:
    """A cine's scan sector as `find_sector` gives it, from a few frames spread over its length."""
    return Cine(frames, 0, None, valid, spreads=False).spread_layout().sector
