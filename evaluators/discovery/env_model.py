"""Discovery as its callers need it: a model for an env whose `P` cannot be trusted, and `tabular`."""

import dataclasses
from collections.abc import Sequence
from itertools import product
from typing import Any

import gymnasium as gym
import numpy as np

from evaluators.discovery.discover import discover
from evaluators.discovery.keyed_model import row_of, same_row
from evaluators.discovery.running_env import StateFunction
from evaluators.discovery.survey import gives_masks as gives_masks
from evaluators.discovery.survey import surveyed as surveyed
from evaluators.inputs import env_declarations
from evaluators.inputs.old_gym import adapted
from evaluators.models.masked_spaces import MaskedSpaces
from evaluators.models.model import Model
from evaluators.models.model_env import ModelEnv
from evaluators.models.naming import Numbered, Renumbered
from evaluators.numerics import arguments


def tabular(
    env: gym.Env[Any, Any], *, state: StateFunction | None = None, seed: int | None = None, max_steps: int | None = None
) -> ModelEnv:
    """Find an env's exact model, and return an env with `Discrete` spaces and a `P` that follows it.

    Args:
        state: A function of `(env, observation)` that returns all that matters for what happens next, as numbers,
            text, tuples, arrays or dicts. By default, the observation.
        seed: Fixes a generated level: every episode starts as `env.reset(seed=seed)` does.
        max_steps: The most steps that the search may take, in place of the usual limit.

    Raises:
        DiscoveryError: The state hides something, a draw cannot be followed, or the search is past a limit.
    """
    if not isinstance(env := adapted(env), gym.Env):
        raise TypeError(f"tabular needs a single Gymnasium env, not {type(env).__name__}")
    if state is not None and not callable(state):
        raise TypeError(f"state must be a function of (env, observation); got {state!r}")
    seed = None if seed is None else arguments.count(seed, "seed", minimum=0)
    max_steps = None if max_steps is None else arguments.count(max_steps, "max_steps")
    if state is None and seed is None and max_steps is None:
        model = Model.from_env(env)
    else:
        model = discover(env, state, seed, max_steps)
    named = model.spaces
    numbers = dataclasses.replace(named, states=Renumbered(named.states), actions=Numbered(named.n_actions))
    return ModelEnv(dataclasses.replace(model, spaces=numbers), named)


def found_model(env: gym.Env[Any, Any]) -> Model:
    """Discover the model. If the env's own `P` proves right wherever an agent can act, that gives the other rows."""
    found = discover(env)
    if found.spaces.available is not None:
        return found
    spaces = MaskedSpaces(found.spaces.states, found.spaces.actions)
    try:
        listed = Model(spaces, *env_declarations.read_env(env, spaces), found.starts, found.time_limit)
    except ValueError, TypeError:
        return found
    return listed if _agree(found, listed) else found


def common_model(copies: Sequence[Model]) -> Model:
    """Return the model of a vector env's copies. Raise unless they have the same spaces, starts and outcomes."""
    first = copies[0]
    if not all(m.spaces == first.spaces and np.allclose(m.starts, first.starts) and _agree(first, m) for m in copies):
        raise ValueError("the copies in this vector env differ, so it has no one model; pass one of them")
    return first


def _agree(first: Model, second: Model) -> bool:
    """Whether the second model has the first's outcomes wherever an agent can act."""
    pairs = product(np.flatnonzero(first.live).tolist(), range(first.n_actions))
    return all(same_row(row_of(first.outcomes(*pair)), row_of(second.outcomes(*pair))) for pair in pairs)
