"""Values that come from other code, with the layout to draw them in."""

import dataclasses
from collections.abc import Mapping

import numpy as np

from evaluators import arguments
from evaluators.models.naming import Numbered
from evaluators.models.spaces import Grid, Spaces
from evaluators.models.tabulating import Learned, value_table
from evaluators.numerics.arrays import Floats


@dataclasses.dataclass(frozen=True, eq=False)
class Plain:
    """One value for each state."""

    values: Floats
    spaces: Spaces


def plain(values: Learned, spaces: Spaces | None) -> Plain:
    """Lay values out by the states or, if those are unknown, by the array's own shape."""
    spaces = spaces or _spaces_of_array(values)
    occurs = ~np.isnan(spaces.blanked(np.zeros(spaces.n_states)))
    return Plain(value_table(values, spaces, occurs), spaces)


def _spaces_of_array(values: Learned) -> Spaces:
    if isinstance(values, Mapping) or callable(values):
        raise ValueError("a mapping or a function does not say what the states are; give env= too")
    array = arguments.array_of(values, "values")
    if array.ndim not in (1, 2) or not array.size:
        raise ValueError(f"values must be a vector or a grid, unless env= gives their layout; got shape {array.shape}")
    is_grid = array.ndim == 2 and array.shape[1] > 1
    return Spaces(Numbered(array.size), Numbered(1), Grid((array.shape[0], array.shape[1])) if is_grid else None)
