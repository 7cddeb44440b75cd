"""A cine that behaves like an array and decodes only the frames that are asked for."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from napari_usseg.base.types import Array


class Frames(NDArrayOperatorsMixin):
    """A read-only stack of `count` frames, each shaped and typed like `sample`.

    Indexing decodes the frames that it selects, and keeps their masks. `np.asarray`, arithmetic and
    array methods such as `max` decode them all.
    """

    def __init__(self, decode: Callable[[int], Array], count: int, sample: Array) -> None:
        self._decode = decode
        self.shape = (count, *sample.shape)
        self.dtype = sample.dtype
        self.ndim = len(self.shape)
        self.size = math.prod(self.shape)
        self.nbytes = self.size * self.dtype.itemsize

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[Array]:
        return map(self._decode, range(len(self)))

    def __getitem__(self, key: Any) -> Array:
        first, *rest = (key or (...,)) if isinstance(key, tuple) else (key,)
        if first is None or first is ... or np.ndim(first) > 1:
            return np.asarray(self)[key]
        chosen = np.arange(len(self))[first]
        if chosen.ndim == 0:
            frame = self._decode(int(chosen))
            return frame[tuple(rest)] if rest else frame
        stack = np.empty((len(chosen), *self.shape[1:]), self.dtype)
        for place, index in enumerate(chosen):
            frame = self._decode(int(index))
            if np.ma.isMaskedArray(frame) and not np.ma.isMaskedArray(stack):
                stack = np.ma.MaskedArray(stack, fill_value=0)
            stack[place] = frame
        return stack[(slice(None) if isinstance(first, slice) else np.arange(len(chosen)), *rest)]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self[:], dtype=dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if any(isinstance(target, Frames) for target in options.get("out", ())):
            return NotImplemented
        arrays = (np.asarray(each) if isinstance(each, Frames) else each for each in inputs)
        return getattr(ufunc, method)(*arrays, **options)

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name.startswith("_") or not callable(getattr(np.ndarray, name, None)):
            raise AttributeError(f"Frames have no {name!r}; np.asarray gives a whole array.")
        return lambda *args, **kwargs: getattr(np.asarray(self), name)(*args, **kwargs)

    def __deepcopy__(self, memo: dict[int, Any]) -> "Frames":
        return self

    def __repr__(self) -> str:
        return f"Frames(shape={self.shape}, dtype={self.dtype})"


def still_or_cine(decode: Callable[[int], Array], count: int) -> Array | Frames:
    """The only frame, or a lazy stack of several."""
    first = decode(0)
    return first if count == 1 else Frames(decode, count, first)
