"""Names for the kinds of array that pass between modules."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]

_Array = TypeVar("_Array", bound=NDArray[Any])


def frozen(array: _Array) -> _Array:
    """Make an array read-only, in place."""
    array.flags.writeable = False
    return array


def largest(array: Floats) -> float:
    """Return the largest magnitude in an array, or NaN if it holds one."""
    return float(np.abs(array).max(initial=0.0))


def rms(array: Floats) -> float:
    """Return the root mean square."""
    return float(np.sqrt(np.mean(np.square(array))))
