"""The one way in which kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Reordered sums let loops vectorise. NaN stays meaningful: it marks pixels without evidence.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}


def kernel(function: Function) -> Function:
    """Compile `function` as a serial kernel that releases the GIL.

    Parallel kernels can abort napari under Numba's workqueue layer, so threads go across frames
    and files instead. A kernel calls only kernels of its own file, because Numba's cache does not
    notice changes in other files.
    """
    options: dict[str, Any] = {"nogil": True, "fastmath": _FAST_MATH, "error_model": "numpy"}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # no folder can hold the cache
        return cast(Function, numba.njit(**options)(function))
