"""What an env declares of itself: its spaces and grid, its starts, its table `P` and its time limit."""

import dataclasses
from collections.abc import Callable, Sized
from typing import Any

import gymnasium as gym
import numpy as np
lazy from gymnasium.envs.toy_text import CliffWalkingEnv, FrozenLakeEnv

from evaluators.inputs import blackjack, trust
from evaluators.inputs.trust import START_NAMES, wrappers
from evaluators.models.geometry import Grid
from evaluators.models.model import Model, Outcomes
from evaluators.models.naming import Naming, Numbered, naming_of
from evaluators.models.spaces import AnyEnv, Spaces
from evaluators.numerics import arguments


def declared_spaces(env: AnyEnv) -> Spaces:
    """Read the spaces of an env or a vector env, which must be made of discrete parts."""
    space = space_of(env, "observation")
    if (states := naming_of(space)) is None:
        raise ValueError(f"the observations of {space} cannot be counted from the space alone")
    actions = action_naming(env)
    if (single := first_copy(env)) is not None and blackjack.is_blackjack(single):
        return Spaces(blackjack.Hands(single), actions)
    return Spaces(states.arranged(_grid(env, states.size, actions.size)), actions)


def space_lists_states(env: AnyEnv) -> bool:
    """Whether the observation space alone lists the states. Those of a `Box` have to be discovered."""
    return naming_of(space_of(env, "observation")) is not None


def action_naming(env: AnyEnv) -> Naming:
    """Return the names of an env's actions."""
    space = space_of(env, "action")
    if (actions := naming_of(space)) is None:
        raise ValueError(
            f"tabular methods need an action space of a few discrete parts, not {space}; "
            "wrap the env so that each action is one integer"
        )
    return actions


def action_giver(env: Any, actions: Naming) -> Callable[[int], Any]:
    """Return a function from an action's index to the action, as the space's own `sample` would give it."""
    if isinstance(actions, Numbered):  # Making these scalars once keeps a loop of steps quick.
        return [env.action_space.dtype.type(action) for action in actions].__getitem__
    return actions.name  # An array is made afresh, as the env may overwrite it.


def first_copy(env: Any) -> gym.Env[Any, Any] | None:
    """Return a single env itself, or the first copy in an unwrapped `SyncVectorEnv`."""
    if isinstance(env, gym.vector.SyncVectorEnv):
        return env.envs[0]
    return env if isinstance(env, gym.Env) else None


def declared_starts(env: Any) -> Any:
    """Return the start probabilities that an env lists, or None."""
    listed = (getattr(env.unwrapped, name, None) for name in START_NAMES)
    return next((starts for starts in listed if starts is not None), None)


def read_env(env: Any, spaces: Spaces) -> Outcomes:
    """Return the outcomes that an env's `P` lists."""
    bare = env.unwrapped
    if getattr(bare, "P", None) is None:
        raise ValueError(
            f"{type(bare).__name__} has no transition table P, which exact values need. Pass a single env "
            "that has one, or build a model with Model.from_table or Model.from_arrays"
        )
    return read_table(bare.P, spaces)


def read_table(table: Any, spaces: Spaces) -> Outcomes:
    """Flatten a toy-text table. One that offers `outcome_arrays()` is read without a Python loop."""
    if not isinstance(table, Sized) or len(table) != spaces.n_states:
        raise ValueError(f"P must have one entry for each of the {spaces.n_states} states")
    if hasattr(table, "outcome_arrays"):
        probability, next_state, reward, terminated = table.outcome_arrays()
        offsets = np.arange(0, reward.size + 1, reward.shape[-1], dtype=np.int32)
        return offsets, probability.ravel(), next_state.ravel(), reward.ravel(), terminated.ravel()
    actions = list(spaces.actions)
    rows = [row for state in spaces.states for row in _rows(table, state, actions)]
    columns = arguments.floats([outcome for row in rows for outcome in row], "the entries of P").reshape(-1, 4)
    next_state = spaces.states.indices(columns[:, 1], "the next states in P")
    terminated = arguments.flags(columns[:, 3], "terminated")
    offsets = np.cumsum([0, *map(len, rows)])
    probability = columns[:, 0]
    reward = columns[:, 2]
    return offsets, probability, next_state, reward, terminated


def time_limit(env: Any) -> int | None:
    """Return the shortest of an env's time limits."""
    bare = env.unwrapped
    # TimeLimit has no public attribute for its limit, and `spec` is None for an env that was built by hand.
    limits: list[int] = [w._max_episode_steps for w in wrappers(env) if isinstance(w, gym.wrappers.TimeLimit)]
    if isinstance(bare, gym.vector.VectorEnv):
        limit = getattr(bare, "max_episode_steps", None)
        if limit:
            limits.append(limit)
    return min(limits, default=None)


def space_of(env: AnyEnv, kind: str) -> Any:
    """Return the "observation" or "action" space of an env, or of one copy in a vector env."""
    if isinstance(env, Model):
        raise TypeError("this needs a Gymnasium env to step, and not a Model")
    if not isinstance(env, gym.Env | gym.vector.VectorEnv):
        hint = f"; use gym.make({env!r})" if isinstance(env, str) else ""
        raise TypeError(f"expected a Gymnasium env or a Model, not {type(env).__name__}{hint}")
    return getattr(env, f"single_{kind}_space" if isinstance(env, gym.vector.VectorEnv) else f"{kind}_space", None)


def _grid(env: Any, n_states: int, n_actions: int) -> Grid | None:
    bare = env.unwrapped
    geometry = bare.describe_grid() if hasattr(bare, "describe_grid") else None
    grid = Grid(**geometry) if geometry else _toy_text_grid(bare)
    if grid is None:
        return None
    if not all(map(trust.is_harmless, trust.wrappers(env))):  # A wrapper may change what the jumps pay.
        grid = dataclasses.replace(grid, jump_rewards={})
    fits = grid.shape[0] * grid.shape[1] == n_states and len(grid.moves) in (0, n_actions)
    return grid if fits else None


def _toy_text_grid(env: Any) -> Grid | None:
    """Return the grid of Gymnasium's FrozenLake or CliffWalking, or of a subclass."""
    # A subclass that builds its own world may lack its parent's attributes.
    starts = np.flatnonzero(getattr(env, "initial_state_distrib", ())).tolist()
    if isinstance(env, FrozenLakeEnv) and np.ndim(getattr(env, "desc", ())) == 2:
        letters = np.asarray(env.desc, "S1")
        ends = {state: float(letter == b"G") for state, letter in enumerate(letters.flat) if letter in (b"G", b"H")}
        return Grid((letters.shape[0], letters.shape[1]), "WSEN", starts=starts, ends=ends)
    if isinstance(env, CliffWalkingEnv) and len(getattr(env, "shape", ())) == 2:
        rows, columns = map(int, env.shape)
        cliff = np.flatnonzero(getattr(env, "_cliff", ())).tolist()
        return Grid((rows, columns), "NESW", starts=starts, ends={rows * columns - 1: -1}, step_reward=-1, cliff=cliff)
    return None


def _rows(table: Any, state: Any, actions: list[Any]) -> list[Any]:
    try:
        entry = table[state]
        rows = [entry[action] for action in actions]
        if len(entry) == len(actions) and all(len(outcome) == 4 for row in rows for outcome in row):
            return rows
    except LookupError, TypeError:
        pass
    raise ValueError(
        f"P[{state}] must hold, for each action from {actions[0]} to {actions[-1]}, "
        "a list of (probability, next_state, reward, terminated)"
    )
