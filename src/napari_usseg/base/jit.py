"""The one way in which kernels are compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

Function = TypeVar("Function", bound=Callable[..., Any])

# Reordered sums let loops vectorise. NaN stays meaningful: it marks pixels without evidence.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}


class _QuickCache(FunctionCache):
    """Numba's cache, without the step that first imports all that the compiler supports.

    That takes 0.2 s in each process, and code that is already compiled needs only the runtime.
    """

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            rtsys.initialize(target_context)
            return self._load_overload(sig, target_context)
        except Exception:  # these names are private, so another Numba may need its own way
            return super().load_overload(sig, target_context)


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
    compiled: Any = numba.njit(**options)(function)
    with suppress(RuntimeError):  # no folder can hold the cache
        compiled._cache = _QuickCache(function)
    return cast(Function, compiled)
