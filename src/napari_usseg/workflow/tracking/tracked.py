"""What tracking returns."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from napari_usseg.base.arrays import large_zeros
from napari_usseg.base.types import Array, Shape
from napari_usseg.geometry.masks import bounds_of_contour
from napari_usseg.geometry.outline import Outline
from napari_usseg.workflow.tracking.keyframes import Keyframe
from napari_usseg.workflow.tracking.reference import LOST_BELOW


@dataclass(frozen=True)
class Tracked:
    """One structure in every frame of a cine.

    Attributes
    ----------
    outlines : tuple of Outline
        The structure in each frame. Keyframes and frames with pins keep their own vertices.
    points : (frames, n, 2) array
        Material points: point i is the same piece of tissue in every frame, keyframes included.
        They are the tracked vertices of the earliest keyframe, one path after another. A piece or
        hole that a later keyframe lacks is NaN from there on.
    confidence : (frames,) array
        From 0 to 1, and 1 on keyframes.
    shape : (rows, cols)
    breaks : dict
        "restart" or "reversal", by each frame at which a loop begins again or turns backward.
    """

    outlines: tuple[Outline, ...] = field(repr=False)
    points: Array = field(repr=False)
    confidence: Array
    shape: Shape
    _keyframes: dict[int, Keyframe] = field(repr=False)
    breaks: dict[int, str] = field(default_factory=dict)

    @cached_property
    def contours(self) -> tuple[Array, ...]:
        """Each frame's (n, 2) `Outline.contour`: the whole outline, if it is one polygon."""
        return tuple(outline.contour for outline in self.outlines)

    @property
    def keyframes(self) -> tuple[int, ...]:
        """The frames whose outlines were given."""
        return tuple(sorted(self._keyframes))

    @property
    def lost(self) -> Array:
        """(frames,) bool: where the wall was not seen, or the view jumped or froze."""
        return self.confidence < LOST_BELOW

    @cached_property
    def masks(self) -> Array:
        """(frames, rows, cols) bool, built on first use; beyond 256 MB, in a temporary file."""
        masks = large_zeros((len(self.outlines), *self.shape), bool)
        for index, mask in enumerate(masks):
            self._paint(index, mask)
        return masks

    def mask(self, index: int) -> Array:
        """The (rows, cols) bool mask of one frame."""
        mask = np.zeros(self.shape, dtype=bool)
        self._paint(range(len(self.outlines))[index], mask)
        return mask

    def _paint(self, index: int, mask: Array) -> None:
        """Write only the outline's own box, so that the rest of a large stack stays untouched."""
        key = self._keyframes.get(index)
        if key is not None and key.pixels is not None:
            mask[key.bounds] = key.pixels
            return
        outline = self.outlines[index]
        rows, cols = bounds_of_contour(np.vstack((outline.vertices, outline.vertices + 0.5)))
        box = mask[rows, cols]
        box[...] = outline.transformed(offset=(-rows.start, -cols.start)).to_mask(box.shape)
