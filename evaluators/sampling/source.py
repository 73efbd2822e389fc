"""Where transitions come from. What a caller gave is told apart here, once, and nowhere else."""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np

from evaluators import arguments
from evaluators.models.model import Model, World, spaces_of
from evaluators.models.model_env import ModelEnv
from evaluators.models.policy import Policy, distinct_rows, policy_table, same_policy
from evaluators.models.spaces import AnyEnv, Spaces, has_finite_states
from evaluators.models.trust import is_trusted
from evaluators.numerics.arrays import Flags, Floats
from evaluators.numerics.threads import read_ahead
from evaluators.sampling.chunk import CHUNK_STEPS, Chunk, empty_chunk, sealed
from evaluators.sampling.rollouts import Rollouts
from evaluators.sampling.simulator import simulate
from evaluators.sampling.stepping import step_env, step_vector_env

SourceLike = World | Rollouts

MAX_COLLECTED_STEPS = 200_000_000  # 4.4 GB.
_THREADED_STEPS = 4 * CHUNK_STEPS  # For fewer, starting a second thread takes longer than it saves.


class Source(ABC):
    """Spaces, a model if there is one, the behaviour if it is known, and chunks of transitions."""

    kind: str  # For reports: "env", "model" or "log".
    spaces: Spaces
    log: Rollouts | None = None  # The transitions, if they are given and not sampled.
    _behaviour_rows: Floats | None  # One row if all states share it, so that it is cheap to send to a worker.

    @staticmethod
    def of(source: SourceLike, policy: Policy) -> Source:
        """Step an env or a vector env, simulate a `Model`, or replay `Rollouts`, under a policy."""
        if isinstance(source, Rollouts):
            return _Replayed(source, policy)
        return _Simulated(source, policy) if isinstance(source, Model) else _Stepped(source, policy)

    @property
    def behaviour(self) -> Floats | None:
        """The `(S, A)` policy that chooses the actions. None for a log that names none."""
        shape = (self.spaces.n_states, self.spaces.n_actions)
        return None if self._behaviour_rows is None else np.broadcast_to(self._behaviour_rows, shape)

    @property
    def model(self) -> Model | None:
        """The model that the transitions are known to follow."""
        return self._model_or_none()

    def budget(self, steps: int | None) -> int:
        """Check a caller's number of steps."""
        return arguments.count(steps, "steps")

    def separate(self) -> Source:
        """Return a source that another thread can use at the same time."""
        return self

    @property
    @abstractmethod
    def name(self) -> str:
        """What to call it in a report."""

    @abstractmethod
    def required_model(self) -> Model:
        """Return the model, or raise `ValueError` with the reason why there is none."""

    @abstractmethod
    def chunks(self, steps: int, seed: int | None, overlap: bool = False) -> Iterator[Chunk]:
        """Return exactly `steps` transitions. To `overlap` is to make them on a second thread, where that is safe."""

    def env(self) -> AnyEnv:
        """Return an env with the same transitions, for code that can only step one."""
        return ModelEnv(self.required_model())

    def _table(self, policy: Policy) -> Floats:
        return distinct_rows(policy_table(policy, self.spaces, self._idle_states))

    def _idle_states(self) -> Flags | None:
        return None if (model := self._model_or_none()) is None else ~model.live

    def _model_or_none(self) -> Model | None:
        try:
            return self.required_model()
        except ValueError:
            return None


class _Simulated(Source):
    kind = "model"
    _behaviour_rows: Floats

    def __init__(self, model: Model, policy: Policy) -> None:
        self._model = model
        self.spaces = model.spaces
        self._behaviour_rows = self._table(policy)

    @property
    def name(self) -> str:
        return repr(self._model)

    def required_model(self) -> Model:
        return self._model

    def chunks(self, steps: int, seed: int | None, overlap: bool = False) -> Iterator[Chunk]:
        chunks = simulate(self._model, self._behaviour_rows, steps, arguments.seed_sequence(seed))
        # Only the simulator runs without the interpreter's lock. A user's env stays on the user's thread.
        return read_ahead(chunks) if overlap and steps > _THREADED_STEPS else chunks


class _Stepped(Source):
    kind = "env"
    _behaviour_rows: Floats

    def __init__(self, env: AnyEnv, policy: Policy) -> None:
        self._env = env
        self.spaces = spaces_of(env) if has_finite_states(env) else self._model.spaces
        self._behaviour_rows = self._table(policy)

    @property
    def name(self) -> str:
        return type(self._env.unwrapped).__name__ if self._env.spec is None else self._env.spec.id

    @property
    def model(self) -> Model | None:
        """Sampling needs no model, so none is searched for just in case."""
        return self._model_or_none() if "_model" in vars(self) or is_trusted(self._env) else None

    def required_model(self) -> Model:
        return self._model

    def chunks(self, steps: int, seed: int | None, overlap: bool = False) -> Iterator[Chunk]:
        step = step_vector_env if isinstance(self._env, gym.vector.VectorEnv) else step_env
        return step(self._env, self.spaces, self._behaviour_rows, steps, arguments.seed_sequence(seed))

    def env(self) -> AnyEnv:
        return self._env

    def separate(self) -> Source:
        other = copy.copy(self)
        other._env = copy.deepcopy(self._env)
        return other

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_model"}  # Workers only sample.

    @cached_property
    def _model(self) -> Model:
        return Model.from_env(self._env)


class _Replayed(Source):
    kind = "log"
    log: Rollouts

    def __init__(self, rollouts: Rollouts, policy: Policy) -> None:
        self.log = rollouts
        self.spaces = rollouts.spaces
        self._behaviour_rows = None if rollouts.behaviour is None else distinct_rows(rollouts.behaviour)
        if policy is None:
            return
        if rollouts.behaviour is None:
            raise ValueError(
                "logged data gives the values of whichever policy was logged, and cannot give another's. "
                "Leave the policy out, or collect rollouts under it"
            )
        if not same_policy(rollouts.behaviour, policy_table(policy, self.spaces, self._idle_states)):
            raise ValueError("these rollouts were collected under a different policy; collect new ones")

    @property
    def name(self) -> str:
        return repr(self.log)

    def required_model(self) -> Model:
        if self.log.model is None:
            raise ValueError("exact values need a model, and logged data has none; pass the env or a Model")
        return self.log.model

    def budget(self, steps: int | None) -> int:
        steps = self.log.steps if steps is None else super().budget(steps)
        if steps > self.log.steps:
            raise ValueError(f"steps is {steps:,}, but the rollouts hold only {self.log.steps:,}")
        return steps

    def chunks(self, steps: int, seed: int | None, overlap: bool = False) -> Iterator[Chunk]:
        return self.log.transitions.part(0, steps).pieces()


def stream(
    source: SourceLike, policy: Policy = None, *, steps: int | None = None, seed: int | None = None
) -> Iterator[Chunk]:
    """Follow a policy for exactly `steps` transitions, and yield them in chunks.

    An env or a vector env is really stepped, a `Model` is simulated, and `Rollouts` are replayed: all of
    them if `steps` is None.
    """
    origin = Source.of(source, policy)
    return origin.chunks(origin.budget(steps), seed)


def collect(source: SourceLike, policy: Policy = None, *, steps: int, seed: int | None = None) -> Rollouts:
    """Sample once and keep the transitions, at 22 bytes each, so that several estimators can share them."""
    origin = Source.of(source, policy)
    steps = origin.budget(steps)
    if steps > MAX_COLLECTED_STEPS:
        raise ValueError(
            f"collect keeps at most {MAX_COLLECTED_STEPS:,} steps; give the estimator the source itself instead"
        )
    kept = empty_chunk(steps)
    done = 0
    for chunk in origin.chunks(steps, seed):
        for column, entries in zip(kept, chunk, strict=True):
            column[done : done + chunk.steps] = entries
        done += chunk.steps
    has_actions = origin.log is None or origin.log.has_actions
    return Rollouts(origin.spaces, origin.behaviour, sealed(kept), has_actions, origin.model)
