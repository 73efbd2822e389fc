"""What a caller gave is told apart here, once: a model is simulated, an env is stepped, and a log is replayed."""

import copy
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import gymnasium as gym

from evaluators.inputs.envs import as_model, sampling_spaces
from evaluators.inputs.old_gym import adapted
from evaluators.inputs.policies import Policy
from evaluators.inputs.trust import is_trusted
from evaluators.models.model import Model, World
from evaluators.models.policy import distinct_rows
from evaluators.models.spaces import AnyEnv
from evaluators.numerics import arguments
from evaluators.numerics.arrays import Floats, Ints
from evaluators.numerics.threads import read_ahead
from evaluators.sampling import stepping, vector_stepping
from evaluators.sampling.budget import Budget
from evaluators.sampling.chunk import CHUNK_STEPS, Chunk
from evaluators.sampling.log_source import LogSource
from evaluators.sampling.rollouts import Rollouts
from evaluators.sampling.simulator import simulate
from evaluators.sampling.source import Source

type SourceLike = World | Rollouts

_THREADED_STEPS = 4 * CHUNK_STEPS  # For fewer, starting a second thread takes longer than it saves.


def source_of(given: SourceLike, policy: Policy) -> Source:
    """Return the source of transitions that follow a policy."""
    if isinstance(given, Rollouts):
        return LogSource.following(given, policy)
    return ModelSource(given, policy) if isinstance(given, Model) else env_source(given, policy)


def source_for(given: SourceLike, target: Policy, behaviour: Policy) -> Source:
    """Return a source to evaluate a target by. With no `behaviour`, an env follows the target itself."""
    if isinstance(given, Rollouts):
        return LogSource.evaluating(given, target, behaviour)
    if behaviour is None:
        return source_of(given, target)
    source = source_of(given, behaviour)
    source.aim_at(target)
    return source


def env_source(env: AnyEnv, policy: Policy) -> EnvSource:
    """Return the source that steps an env or a vector env."""
    return VectorEnvSource(env, policy) if isinstance(env, gym.vector.VectorEnv) else EnvSource(adapted(env), policy)


class ModelSource(Source):
    """Simulates a model, in compiled code."""

    sampled = "model"
    _behaviour_rows: Floats

    def __init__(self, model: Model, policy: Policy) -> None:
        self._model = model
        self.spaces = model.spaces
        self._behaviour_rows = distinct_rows(self.table_of(policy))

    @property
    def name(self) -> str:
        """The model's size."""
        return repr(self._model)

    def required_model(self) -> Model:
        """Return the model."""
        return self._model

    def _chunks(self, budget: Budget, seed: int | None, overlap: bool) -> Iterator[Chunk]:
        chunks = simulate(self._model, self._behaviour_rows, budget, arguments.seed_sequence(seed))
        # Only the simulator runs without the interpreter's lock. A user's env stays on the user's thread.
        return read_ahead(chunks) if overlap and budget.amount > _THREADED_STEPS else chunks


class EnvSource(Source):
    """Steps a real env."""

    sampled = "env"
    _behaviour_rows: Floats

    def __init__(self, env: AnyEnv, policy: Policy) -> None:
        self._env = env
        self.spaces = sampling_spaces(env, lambda: self._model)
        self._behaviour_rows = distinct_rows(self.table_of(policy))

    @property
    def name(self) -> str:
        """The env's id, or else its class."""
        return type(self._env.unwrapped).__name__ if self._env.spec is None else self._env.spec.id

    @property
    def model(self) -> Model | None:
        """Sampling needs no model, so none is searched for just in case."""
        return self._model_or_none() if "_model" in vars(self) or is_trusted(self._env) else None

    def required_model(self) -> Model:
        """Return the env's model, which may have to be discovered."""
        return self._model

    def env(self) -> AnyEnv:
        """Return the env itself."""
        return self._env

    def separate(self) -> Source:
        """Return the source of a copy of the env."""
        other = copy.copy(self)
        other._env = copy.deepcopy(self._env)
        return other

    def first_states(self, resets: int, seed: int | None) -> Ints:
        """Reset the env until there are this many start states."""
        return stepping.first_states(self._env, self.spaces, resets, arguments.seed_sequence(seed))

    def _chunks(self, budget: Budget, seed: int | None, overlap: bool) -> Iterator[Chunk]:
        return stepping.step_env(self._env, self.spaces, self._behaviour_rows, budget, arguments.seed_sequence(seed))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_model"}  # Workers only sample.

    @cached_property
    def _model(self) -> Model:
        return as_model(self._env)


class VectorEnvSource(EnvSource):
    """Steps all the copies in a vector env."""

    is_interleaved = True

    def first_states(self, resets: int, seed: int | None) -> Ints:
        """Reset all the copies until there are this many start states."""
        return vector_stepping.first_states(self._env, self.spaces, resets, arguments.seed_sequence(seed))

    def _chunks(self, budget: Budget, seed: int | None, overlap: bool) -> Iterator[Chunk]:
        sequence = arguments.seed_sequence(seed)
        return vector_stepping.step_vector_env(self._env, self.spaces, self._behaviour_rows, budget, sequence)
