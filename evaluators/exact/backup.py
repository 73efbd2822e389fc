"""One-step lookahead: Q(s, a) = sum over outcomes of p * (reward + gamma * V(next state))."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from evaluators import arguments
from evaluators.models.model import Model, World, as_model
from evaluators.models.readers import Outcomes
from evaluators.models.spaces import Spaces
from evaluators.numerics.arrays import Flags, Floats
from evaluators.numerics.compiling import inline, kernel

Values = ArrayLike | Callable[[Any], float]

_LARGEST_FLOAT = float(np.finfo(np.float64).max)


def lookahead(source: World, values: Values, *, gamma: float) -> Floats:
    """Return the `(S, A)` action values that back up `values`, a vector or a function of the state.

    Nothing follows a terminating outcome. A NaN value makes NaN of just the actions that can lead to it.
    An unavailable action is worth -inf.
    """
    model = as_model(source)
    q = action_values(model, value_vector(values, model.spaces), arguments.fraction(gamma, "gamma"))
    return model.spaces.masked(q)


def value_vector(values: Values, spaces: Spaces) -> Floats:
    """Return a new `(S,)` array from a vector, a grid of values or a function of the state."""
    if callable(values):
        values = [values(state) for state in spaces.states]
    vector = arguments.array_of(values, "values")
    map_shape = spaces.grid.shape if spaces.grid else tuple(axis.numbers.size for axis in spaces.axes)
    if vector.shape != (spaces.n_states,) and not (map_shape and vector.shape == map_shape):
        raise ValueError(f"values must have shape ({spaces.n_states},); got {vector.shape}")
    return vector.flatten()


def action_values(model: Model, values: Floats, gamma: float) -> Floats:
    """`lookahead`, for arguments that are already checked. An unavailable action has the value of its stand-in."""
    return _action_values(model.arrays, model.terminal, model.n_actions, np.require(values, None, "W"), gamma)


def action_sizes(model: Model, values: Floats, gamma: float) -> Floats:
    """Return the sum of the magnitudes of the terms in each action value. Its rounding is in proportion."""
    return _action_sizes(model.arrays, model.terminal, model.n_actions, np.require(values, None, "W"), gamma)


def start_value(model: Model, values: Floats) -> float:
    """Average values over the start distribution. Those of other states may be infinite."""
    return float((model.starts * np.where(model.starts > 0, values, 0.0)).sum())


@inline
def action_value(outcomes: Outcomes, pair: int, values: Floats, gamma: float) -> float:
    """Back up one state and action, inside a kernel."""
    offsets, probability, next_state, reward, terminated = outcomes
    total = 0.0
    k = np.uint64(offsets[np.uint64(pair)])
    while k < np.uint64(offsets[np.uint64(pair + 1)]):
        # At gamma 0 the next value must not count even if it is infinite or NaN.
        future = 0.0 if terminated[k] or gamma == 0 else gamma * values[np.uint32(next_state[k])]
        total += probability[k] * (reward[k] + future)
        k += np.uint64(1)
    return total


@inline
def action_size(outcomes: Outcomes, pair: int, values: Floats, gamma: float) -> float:
    """Return one of the `action_sizes`, inside a kernel."""
    offsets, probability, next_state, reward, terminated = outcomes
    total = 0.0
    for k in range(np.uint32(offsets[pair]), np.uint32(offsets[pair + 1])):
        future = 0.0 if terminated[k] else gamma * abs(values[np.uint32(next_state[k])])
        total += probability[k] * (abs(reward[k]) + future)
    return min(total, _LARGEST_FLOAT)  # Some people mask an action with the lowest float there is.


@kernel
def _action_sizes(outcomes: Outcomes, terminal: Flags, n_actions: int, values: Floats, gamma: float) -> Floats:
    sizes = np.zeros((len(terminal), n_actions))
    for state in range(len(terminal)):
        for action in range(0 if terminal[state] else n_actions):
            sizes[state, action] = action_size(outcomes, state * n_actions + action, values, gamma)
    return sizes


@kernel
def _action_values(outcomes: Outcomes, terminal: Flags, n_actions: int, values: Floats, gamma: float) -> Floats:
    q = np.zeros((len(terminal), n_actions))
    for state in range(len(terminal)):
        for action in range(0 if terminal[state] else n_actions):
            q[state, action] = action_value(outcomes, state * n_actions + action, values, gamma)
    return q
