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

    Users wait for the compiler after installing, so write plain loops. Assigning an array or a
    tuple to a slice takes 2 s to compile, and each array expression or reduction 0.1 to 0.3 s.
    """
    options: dict[str, Any] = {"nogil": True, "fastmath": _FAST_MATH, "error_model": "numpy"}
    options["no_cfunc_wrapper"] = True  # no kernel is passed as a value; a tenth less to compile
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # no folder can hold the cache
        return cast(Function, numba.njit(**options)(function))
