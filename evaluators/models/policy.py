"""Every way of writing a policy, reduced to one `(S, A)` array of probabilities."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from evaluators import arguments
from evaluators.models.spaces import Spaces
from evaluators.numerics.arrays import Flags, Floats, Ints, frozen

Policy = ArrayLike | Mapping[Any, Any] | Callable[[Any], Any] | None

# A function that returns actions is asked again this often, to catch one that draws them. It would then be frozen
# at one draw. This many calls catch a 1% chance of another action 99 times in 100.
_REPEATED_CALLS = 512
_STRIDE = 7919  # A prime, which spreads those calls over the states.


def policy_table(policy: Policy, spaces: Spaces, idle: Callable[[], Flags | None] = lambda: None) -> Floats:
    """Return read-only action probabilities for each state.

    A mapping or a function gives, for each state, an action, a row of probabilities or a mapping from
    actions to probabilities. A mapping may leave out the states where no agent ever acts, which
    `idle` finds; they act uniformly.
    """
    shape = (spaces.n_states, spaces.n_actions)
    if policy is None:
        return np.broadcast_to(np.full(shape[1], 1 / shape[1]), shape)
    if isinstance(policy, str):
        raise TypeError(f"a policy is None (uniform), an array, a mapping or a function, not the text {policy!r}")
    if isinstance(policy, Mapping):
        table = _from_mapping(policy, spaces, idle() if len(policy) < shape[0] else None)
    elif callable(policy):
        table = _from_function(policy, spaces)
    else:
        table = arguments.floats(policy, "the policy")
        if table.shape == shape[:1]:
            actions = spaces.actions.indices(table, "the policy's actions")
            return one_hot(actions, shape[1])
    if table.shape != shape:
        raise ValueError(
            f"the policy must have shape {shape} for probabilities or {shape[:1]} for actions; got {table.shape}"
        )
    rows = np.array(table[:1] if (table == table[0]).all() else table, order="C")
    flat = arguments.distributions(
        rows.ravel(),
        np.arange(0, rows.size + 1, shape[1]),
        lambda state: f"the policy's probabilities in state {spaces.states.name(state)}",
    )
    return np.broadcast_to(flat.reshape(rows.shape), shape)


def same_policy(first: Floats, second: Floats) -> bool:
    """Return whether two tables agree, up to float32 rounding."""
    return first.shape == second.shape and np.allclose(distinct_rows(first), distinct_rows(second), 1e-6, 1e-12)


def one_hot(actions: Any, n_actions: int) -> Floats:
    """Return the table of the policy that always takes these action indices."""
    table = np.zeros((len(actions), n_actions))
    table[np.arange(len(actions)), actions] = 1.0
    return frozen(table)


def distinct_rows(table: Floats) -> Floats:
    """Return a single row if the table only repeats it, as the uniform policy's does, and else all rows."""
    return frozen(np.ascontiguousarray(table[:1] if table.strides[0] == 0 else table))


def greedy(q: ArrayLike, *, tolerance: float = 1e-9) -> Floats:
    """Return the policy that shares each state's probability among its best actions.

    Actions tie when they differ by at most `tolerance` times the size of the best value. An action whose
    value is NaN, for lack of data, is chosen only if all of them are.
    """
    values = arguments.floats(q, "q")
    if values.ndim != 2 or not values.size or np.isposinf(values).any():
        raise ValueError(f"q must be a (states, actions) array with no infinite best value; got {values.shape}")
    values = np.where(np.isnan(values), -np.inf, values)
    best = values.max(axis=1, keepdims=True)
    size = np.abs(np.where(np.isfinite(best), best, 0.0))
    tied = values >= best - arguments.fraction(tolerance, "tolerance") * size
    table: Floats = tied / tied.sum(axis=1, keepdims=True)
    return table


def epsilon_greedy(q: ArrayLike, epsilon: float) -> Floats:
    """Return the policy that acts uniformly with probability `epsilon`, and else greedily."""
    epsilon, table = arguments.fraction(epsilon, "epsilon"), greedy(q)
    mixed: Floats = (1 - epsilon) * table + epsilon / table.shape[1]
    return mixed


def _from_mapping(policy: Mapping[Any, Any], spaces: Spaces, optional: Flags | None) -> Floats:
    spaces.states.indices(list(policy), "the policy's states")

    def choice(state: Any) -> Any:
        try:
            return policy[state]
        except KeyError:
            if optional is not None and optional[spaces.states.index(state, "states")]:
                return np.full(spaces.n_actions, 1 / spaces.n_actions)
            raise ValueError(f"the policy has no entry for state {state}") from None

    return _from_function(choice, spaces)


def _from_function(policy: Callable[[Any], Any], spaces: Spaces) -> Floats:
    table = np.zeros((spaces.n_states, spaces.n_actions))
    gave_action = np.zeros(spaces.n_states, np.bool_)
    for index, state in enumerate(spaces.states):
        gave_action[index] = _read_choice(policy(state), state, spaces, table[index])
    if gave_action.any():
        _refuse_random(policy, table, spaces, np.flatnonzero(gave_action))
    return table


def _read_choice(choice: Any, state: Any, spaces: Spaces, row: Floats) -> bool:
    """Fill in a state's row of zeros. Return whether the choice was one action."""
    name = f"the policy's choice in state {state}"
    if isinstance(choice, Mapping):
        row[spaces.actions.indices(list(choice), name)] = arguments.floats(list(choice.values()), name)
        return False
    if isinstance(choice, int | np.integer):
        row[spaces.actions.index(int(choice), name)] = 1.0
        return True
    given = arguments.floats(choice, name)
    if given.ndim == 0:
        row[spaces.actions.index(given, name)] = 1.0
    elif given.shape == row.shape:
        row[:] = given
    else:
        raise ValueError(f"{name} must be an action or {len(row)} probabilities; got {choice!r}")
    return given.ndim == 0


def _refuse_random(policy: Callable[[Any], Any], table: Floats, spaces: Spaces, indices: Ints) -> None:
    for call in range(_REPEATED_CALLS):
        index = int(indices[call * _STRIDE % len(indices)])
        state = spaces.states.name(index)
        row = np.zeros(spaces.n_actions)
        if _read_choice(policy(state), state, spaces, row) and not table[index, row.argmax()]:
            raise ValueError(
                f"the policy function gave different actions for state {state}; "
                "a random policy must return its action probabilities, not a drawn action"
            )
