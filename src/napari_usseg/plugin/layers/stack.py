"""Layer data that is drawn a frame at a time, so that a long cine costs no memory."""

from collections.abc import Callable
from typing import Any

import numpy as np

from napari_usseg.base.types import Array
from napari_usseg.io.frames import Frames
from napari_usseg.plugin.layers.view import LayerFrames, View


class DrawnStack(Frames):
    """An array with the layout of `like`, whose frames come from `draw(frame)` when they are read.

    It takes NumPy's indices. Frames that are written to are kept until `take_painted`.
    """

    def __init__(
        self, like: LayerFrames, draw: Callable[[int], Array], dtype: Any = np.uint8
    ) -> None:
        super().__init__(
            self.__getitem__, like.sizes[0], np.broadcast_to(np.zeros((), dtype), like.sizes[1:])
        )
        self._like, self._draw = like, draw
        self._painted: dict[int, tuple[Array, Array]] = {}

    def take_painted(self) -> dict[int, tuple[Array, Array]]:
        """Each frame written to since the last call: as it was drawn, and as it is now."""
        painted, self._painted = self._painted, {}
        return painted

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        return np.array(self[...])

    def __getitem__(self, key: Any) -> Array:
        frames, block_shape, key = self._block(key)
        if len(frames) == 1:
            return self._frame(frames[0]).reshape(block_shape)[key]
        block = np.empty(block_shape, self.dtype)
        for plane, frame in zip(self._planes(block), frames, strict=True):
            plane[...] = self._frame(frame)
        return block[key]

    def __setitem__(self, key: Any, value: Any) -> None:
        frames, block_shape, key = self._block(key)
        for frame in set(frames) - set(self._painted):
            drawn = self._draw(frame)
            self._painted[frame] = drawn, drawn.copy()
        edited = [self._painted[frame][1] for frame in frames]
        if len(frames) == 1:
            edited[0].reshape(block_shape)[key] = value
            return
        block = np.empty(block_shape, self.dtype)
        for plane, pixels in zip(self._planes(block), edited, strict=True):
            plane[...] = pixels
        block[key] = value
        for plane, pixels in zip(self._planes(block), edited, strict=True):
            pixels[...] = plane

    def _frame(self, frame: int) -> Array:
        return np.array(self._painted[frame][1] if frame in self._painted else self._draw(frame))

    def _planes(self, block: Array) -> list[Array]:
        return list(LayerFrames(block, block.shape, self._like.axes))

    def _block(self, key: Any) -> tuple[list[int], list[int], tuple[Any, ...]]:
        """The frames that `key` touches, the shape they have together, and `key` within that."""
        parts: list[Any] = []
        for part in key if isinstance(key, tuple) else (key,):
            is_mask = getattr(part, "dtype", None) == np.bool_
            parts += np.nonzero(part) if is_mask else [part]
        gap = next((i for i, part in enumerate(parts) if part is Ellipsis), len(parts))
        before, after = parts[:gap], parts[gap + 1 :]
        parts = [*before, *[slice(None)] * (self.ndim - len(before) - len(after)), *after]
        shape, frames = list(self.shape), np.zeros(1, dtype=int)
        for axis in self._like.frame_axes:
            wanted = np.arange(self.shape[axis])[parts[axis]]
            if isinstance(parts[axis], slice):
                parts[axis] = slice(None)
            else:
                wanted, places = np.unique(wanted, return_inverse=True)
                parts[axis] = places.reshape(np.shape(parts[axis]))[()]
            shape[axis] = len(wanted)
            frames = (frames[:, None] * self.shape[axis] + wanted).ravel()
        return frames.tolist(), shape, tuple(parts)


def on_one_frame(view: View, pixels: Array) -> Array | DrawnStack:
    """Data with the image's shape that is `pixels` on the frame of `view`, and 0 elsewhere."""
    if view.layer.ndim == 2:
        return pixels
    blank = np.zeros(pixels.shape, pixels.dtype)
    return DrawnStack(view.frames, lambda at: pixels if at == view.frame else blank, pixels.dtype)
