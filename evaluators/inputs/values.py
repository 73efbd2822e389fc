"""Every way of writing values, made into V as `(S,)` or Q as `(S, A)`, with NaN for no entry.

A function, or a mapping's default, is asked only about the `wanted` states: by default, those in which an agent can
act on what it observes, as far as the spaces tell. Errors call the argument by its `name`.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from evaluators.inputs import containers
from evaluators.inputs.containers import NO_ENTRY, StateTable
from evaluators.models.masked_spaces import MaskedSpaces
from evaluators.models.naming import text_of
from evaluators.models.spaces import Spaces
from evaluators.numerics import arguments
from evaluators.numerics.arrays import Flags, Floats


def value_table(values: StateTable, spaces: Spaces, wanted: Flags | None = None, name: str = "values") -> Floats:
    """Return a new V, from a vector, a grid, `{s: value}` or a function."""
    given: Any = containers.indexed(values) if arguments.has_labels(values) else values
    if arguments.has_labels(given) and (given.ndim == 1 or given.shape[1] == 1):  # A wider frame is a grid.
        given = containers.by_state(given, containers.cells_of(given).ravel(), spaces)
    if not containers.is_keyed(given):
        array = containers.as_array(given, name)
        check_value_shape(array.shape, spaces, name)
        return array.flatten()

    table = np.full(spaces.n_states, np.nan)
    for state, entry in _found(containers.lookup(given, spaces), _asked(given, spaces, wanted)):
        table[state] = _number(entry, state, spaces)
    return table


def q_table(q: StateTable, spaces: Spaces, wanted: Flags | None = None, name: str = "q") -> Floats:
    """Return a new Q, from an array, `{s: row}`, `{s: {a: value}}`, `{(s, a): value}` or a function that gives rows."""
    given: Any = q
    if arguments.has_labels(given):
        frame = containers.indexed(given)
        rows = frame.tolist() if frame.ndim == 1 else containers.by_action(frame, spaces, name)
        given = containers.by_state(frame, rows, spaces)
    if containers.has_labelled_rows(given):
        given = [_row(entry, state % spaces.n_states, spaces, name) for state, entry in enumerate(given)]
    if not containers.is_keyed(given):
        array = containers.as_array(given, name)
        check_q_shape(array.shape, spaces, name)
        return array.reshape(spaces.n_states, spaces.n_actions).copy()

    if _is_keyed_by_pairs(given, spaces):
        return _from_pairs(given, spaces, wanted)
    table = np.full((spaces.n_states, spaces.n_actions), np.nan)
    for state, entry in _found(containers.lookup(given, spaces), _asked(given, spaces, wanted)):
        table[state] = _row(entry, state, spaces, name)
    return table


def initial_table(
    initial: float | StateTable, spaces: Spaces, of_actions: bool = False, unread: Flags | bool = False
) -> Floats:
    """Return the V or Q to start learning from: one number, or a table.

    A state with no entry takes that of the state which it looks like. What is still NaN, or is `unread`, is 0.
    """
    if not is_table(initial):
        shape = (spaces.n_states, spaces.n_actions) if of_actions else (spaces.n_states,)
        table = np.full(shape, arguments.finite(initial, "initial"))
    elif of_actions:
        table = _filled_as_seen(q_table(initial, spaces, name="initial"), spaces)
        unread = unread | ~MaskedSpaces.of(spaces).allowed  # An unavailable action may be given as -inf.
    else:
        table = _filled_as_seen(value_table(initial, spaces, name="initial"), spaces)
    table[np.isnan(table) | unread] = 0.0
    return arguments.finite(table, "initial")


def is_table(given: Any) -> bool:
    """Whether this has entries, and is not just one number."""
    return containers.is_keyed(given) or isinstance(given, list | tuple) or np.ndim(given) > 0


def check_value_shape(shape: tuple[int, ...], spaces: Spaces, name: str = "values") -> None:
    """Raise unless an array of this shape has one value for each state."""
    flat = (spaces.n_states,)
    laid_out = spaces.states.shape or flat
    if shape not in [flat, (*flat, 1), (1, *flat), laid_out]:
        hint = (
            "; give action values as q"
            if name == "values" and shape == (*flat, spaces.n_actions)
            else spaces.states.order
        )
        raise ValueError(f"{name} must have shape {_either(flat, laid_out)}, one for each state; got {shape}{hint}")


def check_q_shape(shape: tuple[int, ...], spaces: Spaces, name: str = "q") -> None:
    """Raise unless an array of this shape has one row of action values for each state."""
    flat = (spaces.n_states, spaces.n_actions)
    laid_out = (*(spaces.states.shape or flat[:1]), spaces.n_actions)
    if shape not in [flat, laid_out]:
        raise ValueError(
            f"{name} must have shape {_either(flat, laid_out)}, with the actions last; got {shape}{spaces.states.order}"
        )


def pair_index(key: Any, spaces: Spaces) -> int:
    """Return `state * n_actions + action` for `(state, action)`, or for a state's parts followed by the action."""
    if not isinstance(key, tuple) or len(key) < 2:
        raise ValueError(f"q holds single numbers, so its keys must be (state, action); got {text_of(key)}")
    state = key[0] if len(key) == 2 else key[:-1]
    return containers.state_of(state, spaces) * spaces.n_actions + spaces.action_index(key[-1], "the actions of q")


def _filled_as_seen(table: Floats, spaces: Spaces) -> Floats:
    seen = spaces.states.as_seen(np.arange(spaces.n_states))
    return np.where(np.isnan(table), table[seen], table)


def _either(flat: tuple[int, ...], laid_out: tuple[int, ...]) -> str:
    return str(flat) if flat == laid_out else f"{flat} or {laid_out}"


def _asked(given: Any, spaces: Spaces, wanted: Flags | None) -> Flags:
    if wanted is not None:
        return wanted
    masks = MaskedSpaces.of(spaces)
    asked = masks.observed if masks.only_final is None else masks.observed & ~masks.only_final
    return asked | masks.aliased if isinstance(given, Mapping) else asked  # A mapping may list what no agent observes.


def _found(find: Callable[[int], Any], asked: Flags) -> Iterator[tuple[int, Any]]:
    return ((index, entry) for index in np.flatnonzero(asked).tolist() if (entry := find(index)) is not NO_ENTRY)


def _number(entry: Any, state: int, spaces: Spaces) -> float:
    if isinstance(entry, float):  # The usual case, with no message to prepare.
        return entry
    return containers.one_number(entry, f"the value in state {spaces.states.text(state)}")


def _row(entry: Any, state: int, spaces: Spaces, name: str) -> Floats:
    if containers.is_labelled_row(entry):
        return containers.labelled_row(entry, spaces, name, absent=np.nan)
    row = containers.as_array(entry, f"each row of {name}")
    if row.size != spaces.n_actions:
        raise ValueError(
            f"{name} must give {spaces.n_actions} values in state {spaces.states.text(state)}, one for each action, "
            f"or {{action: value}}; got {row.size}"
        )
    return row.ravel()


def _is_keyed_by_pairs(q: Any, spaces: Spaces) -> bool:
    """The keys cannot tell, as a state may be a pair itself. The entries can: they are numbers, and not rows."""
    if not isinstance(q, Mapping):
        return False
    entry = next(iter(q.values())) if q else containers.lookup(q, spaces)(0)
    if entry is NO_ENTRY or containers.is_labelled_row(entry):
        return False
    return containers.as_array(entry, "the entries of q").ndim == 0


def _from_pairs(q: Mapping[Any, Any], spaces: Spaces, wanted: Flags | None) -> Floats:
    n_actions = spaces.n_actions

    def name(pair: int) -> tuple[Any, Any]:
        return containers.observation_in(pair // n_actions, spaces), spaces.actions.name(pair % n_actions)

    find = containers.keyed_lookup(q, lambda key: pair_index(key, spaces), name)
    table = np.full(spaces.n_states * n_actions, np.nan)
    for pair, entry in _found(find, _asked(q, spaces, wanted).repeat(n_actions)):
        table[pair] = _number(entry, pair // n_actions, spaces)
    return table.reshape(spaces.n_states, n_actions)
