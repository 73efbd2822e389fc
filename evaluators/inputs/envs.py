"""An env becomes a `Model` here: from its `P` if that is trusted, and otherwise, as for Blackjack, by discovery."""

import contextlib
import dataclasses
from collections.abc import Callable
from typing import Any

import gymnasium as gym

from evaluators.inputs import env_declarations, trust
from evaluators.inputs.action_masks import MASK_KEY, mask_owner
from evaluators.inputs.env_declarations import action_naming, declared_spaces, declared_starts, space_lists_states
from evaluators.inputs.old_gym import adapted
from evaluators.models.masked_spaces import MaskedSpaces
from evaluators.models.model import Model, World
from evaluators.models.spaces import AnyEnv, Spaces
lazy from evaluators.discovery.env_model import common_model, found_model, gives_masks, surveyed

_STOCK_MODULES = ("gymnasium.", "gridworld_env.", "evaluators.models.")  # They put no mask that is a rule in info.


def as_model(source: World) -> Model:
    """Return a model as it is, or the exact model of an env."""
    if isinstance(source, Model):
        return source
    source = adapted(source)
    action_naming(source)  # Raises for what is no env, or has no countable actions.
    if trust.is_trusted(source):
        return _listed_model(source)
    if isinstance(source, gym.Env):
        return found_model(source)
    if isinstance(source, gym.vector.SyncVectorEnv):
        return common_model([as_model(copy) for copy in source.envs])
    raise ValueError("this vector env has no transition table that can be trusted; pass one of its copies")


def spaces_of(source: World) -> Spaces:
    """Return the spaces of a model or an env. Where the observation space does not list the states, they are found."""
    if isinstance(source, Model) or not space_lists_states(source := adapted(source)):
        return as_model(source).spaces
    return declared_spaces(source)


def sampling_spaces(env: AnyEnv, model: Callable[[], Model]) -> Spaces:
    """Return the spaces to sample an env in. Its model is asked for only if it has masks, or states to be found."""
    if not isinstance(env, gym.vector.VectorEnv):
        return _spaces_by_copy(env, env, model)
    if not isinstance(bare := env.unwrapped, gym.vector.AsyncVectorEnv):
        return _spaces_by_copy(env, env_declarations.first_copy(bare), model)
    with contextlib.closing(bare.env_fns[0]()) as single:  # Its own copies are in other processes.
        return _spaces_by_copy(env, single, model)


def followed_model(env: AnyEnv) -> Model | None:
    """Return the model inside a trusted env, if it is one that steps through a model."""
    model = getattr(env.unwrapped, "model", None)
    return model if isinstance(model, Model) else None


def _spaces_by_copy(env: AnyEnv, single: gym.Env[Any, Any] | None, model: Callable[[], Model]) -> Spaces:
    if space_lists_states(env) and not _may_have_masks(env, single):
        return declared_spaces(env)
    try:
        spaces = model().spaces
        # Only its mask shows that an episode is over in a state with no action. A trusted env says so itself.
        needs_each_mask = bool(spaces.has_no_action.any()) and single is not None and not trust.is_trusted(single)
    except ValueError:
        if single is None or single.observation_space != env_declarations.space_of(env, "observation"):
            raise
        spaces = surveyed(single)
        needs_each_mask = spaces.available is not None
    if needs_each_mask and isinstance(env, gym.vector.VectorEnv):
        raise ValueError("this vector env has action masks that sampling cannot keep to; pass one of its copies")
    return spaces


def _may_have_masks(env: AnyEnv, single: gym.Env[Any, Any] | None) -> bool:
    source = env if single is None else single
    if mask_owner(source) is not None:
        return True
    layers = [*trust.wrappers(source), source.unwrapped]
    modules = [trust.defined_in(layer, method) or "" for layer in layers for method in ("reset", "step")]
    if all(module.startswith(_STOCK_MODULES) for module in modules):
        return False
    return MASK_KEY in env.unwrapped.reset()[1] if single is None else gives_masks(single)


def _listed_model(env: AnyEnv) -> Model:
    limit = env_declarations.time_limit(env)
    if model := followed_model(env):
        is_shorter = limit and limit < (model.time_limit or limit + 1)
        return dataclasses.replace(model, time_limit=limit) if is_shorter else model
    spaces = MaskedSpaces.of(declared_spaces(env))
    return Model(spaces, *env_declarations.read_env(env, spaces), declared_starts(env), limit)
