"""Every way of writing a policy, made into one `(S, A)` array of probabilities; and with a model, into a `Problem`."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from evaluators.inputs import containers
from evaluators.inputs.containers import NO_ENTRY, StateTable
from evaluators.inputs.envs import as_model
from evaluators.inputs.logged_spaces import LoggedSpaces, suggesting_env
from evaluators.models.masked_spaces import MaskedSpaces
from evaluators.models.model import World
from evaluators.models.naming import Naming, Numbered, Product
from evaluators.models.policy import one_hot, uniform_policy
from evaluators.models.problem import Problem
from evaluators.models.spaces import Spaces
from evaluators.numerics import arguments
from evaluators.numerics.arrays import Flags, Floats, Ints

type Policy = StateTable | None


# A function that returns actions is asked again this often, to catch one that draws them. It would then be frozen
# at one draw. This many calls catch a 1% chance of another action 99 times in 100.
_REPEATED_CALLS = 512
_STRIDE = 7919  # A prime, which spreads those calls over the states.


def policy_table(policy: Policy, spaces: Spaces, idle: Callable[[], Flags | None] = lambda: None) -> Floats:
    """Return read-only action probabilities for each state.

    A mapping or a function gives, for each state, an action, a row of probabilities or a mapping from actions to
    probabilities. The states where no agent ever acts, which `idle` finds, may be left out of a mapping or be NaN in a
    table; they act uniformly. What a policy says of a state with no action is not read. It acts on what it observes.
    """
    masks = MaskedSpaces.of(spaces)
    if policy is None or (isinstance(policy, str) and policy == "uniform"):
        return uniform_policy(masks)
    if isinstance(policy, str):
        raise TypeError(f"a policy is 'uniform', an array, a mapping or a function, not the text {policy!r}")

    with suggesting_env(spaces):
        if arguments.has_labels(policy):
            policy = _by_label(policy, spaces)
        if isinstance(spaces, LoggedSpaces):
            policy = spaces.part_of(policy)
            idle = partial(np.logical_not, spaces.acting)
        if containers.is_keyed(policy):
            idle = cache(idle)
            return _from_rows(_ask(policy, spaces, idle), masks, idle)
        if _lists_names(policy, spaces):
            return _from_rows(_read_choices(list(policy).__getitem__, masks), masks, idle)  # type: ignore[arg-type]
        array = _by_state(arguments.array_of(policy, "the policy"), masks)
        return _from_actions(array, masks) if array.ndim == 1 else _from_rows(array, masks, idle)


def problem_of(source: World, policy: Policy, gamma: float) -> Problem:
    """Check a caller's env or model, policy and gamma."""
    gamma = arguments.fraction(gamma, "gamma")
    model = as_model(source)
    return Problem(model, policy_table(policy, model.spaces, lambda: model.idle), gamma)


def _by_label(given: Any, spaces: Spaces) -> Any:
    """Return a pandas Series or DataFrame as a mapping, or in the order of the states."""
    table = containers.indexed(given)
    if table.ndim == 2 and [str(label).lower() for label in table.columns] == ["action"]:
        table = table.iloc[:, 0]
    if table.ndim == 1:
        return containers.by_state(table, table.tolist(), spaces)
    if table.shape == spaces.states.shape and table.shape != (spaces.n_states, spaces.n_actions):
        return arguments.array_of(table, "a grid of actions")
    if table.shape[1] < spaces.n_actions:
        raise ValueError(
            f"the policy needs a column of probabilities for each of {spaces.n_actions} actions, and has "
            f"{table.shape[1]}. Give one action for each state as a Series"
        )
    return containers.by_state(table, containers.by_action(table, spaces, "the policy"), spaces)


def _by_state(array: Floats, spaces: Spaces) -> Floats:
    """Return an action or a row of probabilities for each state. They may come laid out as the states are arranged."""
    shape = (spaces.n_states, spaces.n_actions)
    laid_out = spaces.states.shape
    if array.shape != shape and laid_out and array.shape in [laid_out, (*laid_out, spaces.n_actions)]:
        array = array.reshape(spaces.n_states, *array.shape[len(laid_out) :])
    if array.shape not in (shape, shape[:1]):
        raise ValueError(
            f"the policy must have shape {shape} for probabilities or {shape[:1]} for actions; got {array.shape}"
            f"{spaces.states.order}"
        )
    return array


def _from_actions(actions: Floats, spaces: MaskedSpaces) -> Floats:
    """Return the table that always takes these actions, given by their numbers."""
    actions = actions[spaces.states.as_seen(np.arange(spaces.n_states))]
    if spaces.available is not None:
        actions[spaces.has_no_action] = spaces.actions.name(0)
    table = one_hot(spaces.actions.indices(actions, "the policy's actions"), spaces.n_actions)
    if spaces.available is not None:
        _refuse_unavailable(table, spaces)
    return table


def _from_rows(table: Floats, spaces: MaskedSpaces, idle: Callable[[], Flags | None]) -> Floats:
    """Fill in the rows that may be left open, and refuse a row that is no distribution over available actions."""
    table = table.take(spaces.states.as_seen(np.arange(spaces.n_states)), axis=0)
    if (is_blank := np.isnan(table[:, 0])).any() and (is_idle := idle()) is not None:
        table = np.where((is_blank & is_idle)[:, None], uniform_policy(spaces), table)
    if spaces.available is not None:
        table = np.where(spaces.has_no_action[:, None], uniform_policy(spaces), table)
        _refuse_unavailable(table, spaces)

    rows = table[:1].copy() if (table[1:] == table[:-1]).all() else table
    flat = arguments.distributions(
        rows.ravel(),
        np.arange(0, rows.size + 1, spaces.n_actions),
        lambda state: f"the policy's probabilities in state {spaces.states.name(state)}",
    )
    return np.broadcast_to(flat.reshape(rows.shape), table.shape)


def _ask(policy: Any, spaces: Spaces, idle: Callable[[], Flags | None]) -> Floats:
    """Ask a mapping or a function about each state."""
    find = containers.lookup(policy, spaces, "the policy's states")
    is_function = not isinstance(policy, Mapping)
    # A space of several parts has many combinations that never occur, and a function need not know them.
    may_raise = is_function and (isinstance(spaces.states, Product) or isinstance(spaces, LoggedSpaces))

    def is_idle(state: int) -> bool:
        return (states := idle()) is not None and bool(states[state])

    def choice(state: int) -> Any:
        try:
            entry = find(state)
        except Exception:
            if may_raise and is_idle(state):
                return NO_ENTRY
            raise
        if entry is NO_ENTRY and not is_idle(state):
            raise ValueError(f"the policy has no entry for state {spaces.states.text(state)}")
        return entry

    return _read_choices(choice, MaskedSpaces.of(spaces), could_be_random=is_function)


def _read_choices(choice: Callable[[int], Any], spaces: MaskedSpaces, could_be_random: bool = False) -> Floats:
    """Return the table of a function from a state's index to its choice."""
    every = np.arange(spaces.n_states)
    table = np.zeros((spaces.n_states, spaces.n_actions))
    gave_action = np.zeros(spaces.n_states, np.bool_)
    for state in np.flatnonzero(~spaces.has_no_action & (spaces.states.as_seen(every) == every)).tolist():
        gave_action[state] = _read_choice(choice(state), state, spaces, table[state])
    if could_be_random and gave_action.any():
        _refuse_random(choice, table, spaces, np.flatnonzero(gave_action))
    return table


def _refuse_unavailable(table: Floats, spaces: MaskedSpaces) -> None:
    allowed = spaces.allowed
    if len(taken := np.argwhere((table > 0) & ~allowed)):
        state, action = taken[0].tolist()
        raise ValueError(
            f"the policy takes {spaces.action_name(action)} in state {spaces.state_name(state)}, where it is "
            f"unavailable. Take one that the state has, such as {spaces.action_name(int(allowed[state].argmax()))}; "
            "spaces.available marks them all"
        )


def _lists_names(policy: Any, spaces: Spaces) -> bool:
    """Whether a policy is a choice for each state, among actions that are labelled or are not plain numbers."""
    if containers.has_labelled_rows(policy):
        return len(policy) == spaces.n_states
    if isinstance(spaces.actions, Numbered):
        return False
    if isinstance(policy, Sequence):
        return len(policy) == spaces.n_states
    array = np.asarray(policy)
    is_table = array.dtype.kind == "f" and array.shape == (spaces.n_states, spaces.n_actions)
    return array.shape[:1] == (spaces.n_states,) and not is_table


def _read_choice(choice: Any, state: int, spaces: Spaces, row: Floats) -> bool:
    """Fill in a state's row of zeros. Return whether the choice was one action."""
    if choice is NO_ENTRY:
        row[:] = np.nan
        return False
    if not arguments.has_labels(choice) and (action := _action_index(choice, spaces.actions)) is not None:
        row[action] = 1.0
        return True
    if containers.is_labelled_row(choice):
        row[:] = containers.labelled_row(choice, spaces, "the policy", absent=0.0)
        return False
    name = f"the policy's choice in state {spaces.states.text(state)}"
    is_numbered = isinstance(spaces.actions, Numbered)
    if not is_numbered and not _is_row(choice, len(row), kinds="biuf"):
        spaces.actions.index(choice, name)  # Raises, and says what the actions are.
    given = arguments.floats(choice, name)
    if given.ndim == 0:
        row[spaces.actions.index(choice if isinstance(choice, int) else given, name)] = 1.0
    elif given.shape == row.shape:
        row[:] = given
    else:
        raise ValueError(f"{name} must be an action or {len(row)} probabilities; got {choice!r}")
    return given.ndim == 0


def _action_index(choice: Any, actions: Naming) -> int | None:
    """Return the index of the action that a choice plainly names, if it does."""
    if isinstance(actions, Numbered):
        if not isinstance(choice, int | np.integer):
            return None
        choice = int(choice)
    elif not isinstance(choice, tuple) and _is_row(choice, actions.size, kinds="f"):
        return None  # [0.0, 1.0] holds probabilities, even if an action is named (0, 1).
    try:
        return actions.index(choice, "actions")
    except ValueError:
        return None


def _is_row(choice: Any, n_actions: int, kinds: str) -> bool:
    """Whether a choice has a number for each action, of one of these NumPy kinds."""
    try:
        array = np.asarray(choice)
    except ValueError:  # A name made of parts of unequal lengths.
        return False
    return array.shape == (n_actions,) and array.dtype.kind in kinds


def _refuse_random(choice: Callable[[int], Any], table: Floats, spaces: Spaces, indices: Ints) -> None:
    for call in range(_REPEATED_CALLS):
        index = int(indices[call * _STRIDE % len(indices)])
        row = np.zeros(spaces.n_actions)
        if _read_choice(choice(index), index, spaces, row) and not table[index, row.argmax()]:
            raise ValueError(
                f"the policy function gave different actions for state {spaces.states.text(index)}; "
                "a random policy must return its action probabilities, not a drawn action"
            )
