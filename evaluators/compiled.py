"""The one way that hot loops are compiled. Kernels do not check indices: their callers must."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

_Function = TypeVar("_Function", bound=Callable[..., Any])


def kernel(function: _Function) -> _Function:
    """Compile on first use and cache on disk. Division by zero follows NumPy and does not raise."""
    return cast(_Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def inline(function: _Function) -> _Function:
    """Compile a helper into each kernel that calls it."""
    return cast(_Function, numba.njit(inline="always", error_model="numpy")(function))


def vector_kernel(function: _Function) -> _Function:
    """Like `kernel`, but sums may be regrouped for speed. Only for results that are verified afterwards."""
    compile_ = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})
    return cast(_Function, compile_(function))
