"""Arrays that may be too large for memory."""

import math
import tempfile

import numpy as np
from numpy.typing import DTypeLike

from napari_usseg.base.types import Array

_MOST_BYTES_IN_MEMORY = 2**28


def large_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """An array of zeros; beyond 256 MB, in a temporary file."""
    if math.prod(shape) * np.dtype(dtype).itemsize <= _MOST_BYTES_IN_MEMORY:
        return np.zeros(shape, dtype)
    with tempfile.TemporaryFile() as file:
        return np.memmap(file, dtype, mode="w+", shape=shape)
