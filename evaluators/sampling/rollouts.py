"""One stream of chunks from any source, and rollouts kept for several estimators."""

from __future__ import annotations

import dataclasses
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from evaluators import arguments
from evaluators.arrays import Floats
from evaluators.models.model import Model
from evaluators.models.policy import Policy, policy_table, same_policy
from evaluators.models.process import model_and_policy
from evaluators.models.spaces import Spaces
from evaluators.sampling.chunk import Chunk, checked_chunk, empty_chunk, sealed
from evaluators.sampling.simulator import simulate
from evaluators.sampling.stepping import step_env, step_vector_env

MAX_COLLECTED_STEPS = 200_000_000


@dataclasses.dataclass(frozen=True, eq=False)
class Stream:
    """`steps` transitions, to iterate over once, as chunks. `policy` is None for data that names none."""

    spaces: Spaces
    policy: Floats | None
    steps: int
    chunks: Iterator[Chunk]

    def __iter__(self) -> Iterator[Chunk]:
        return self.chunks


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Rollouts:
    """Transitions held in memory, which any estimator takes as its source. See `collect` and `from_arrays`."""

    spaces: Spaces
    policy: Floats | None
    transitions: Chunk
    has_actions: bool = True
    model: Model | None = None  # The one that they were collected from, if it is known.

    def __post_init__(self) -> None:
        # Compiled code trusts the indices, and estimators trust that a break in the path is marked.
        indices = dataclasses.replace(self.spaces, first_state=0, first_action=0)
        data = checked_chunk(indices, *self.transitions)
        if not data.steps:
            raise ValueError("rollouts need at least one transition")
        breaks = (data.next_states[:-1] != data.states[1:]) & ~data.terminated[:-1]
        object.__setattr__(self, "transitions", data.cut_at(np.flatnonzero(breaks)))

    @classmethod
    def from_arrays(
        cls,
        states: ArrayLike,
        actions: ArrayLike | None,
        rewards: ArrayLike,
        next_states: ArrayLike,
        terminated: ArrayLike,
        truncated: ArrayLike | None = None,
        *,
        n_states: int,
        n_actions: int | None = None,
    ) -> Rollouts:
        """Wrap logged transitions, in the order they happened. Only Q-learning needs the actions.

        A transition whose next state is not where the following one starts counts as truncated.
        """
        blank = np.zeros(np.shape(states), np.bool_)
        taken = arguments.indices(blank if actions is None else actions, "actions", 2**31 - 1)
        n_actions = int(taken.max(initial=0)) + 1 if n_actions is None else n_actions
        spaces = Spaces(arguments.count(n_states, "n_states"), arguments.count(n_actions, "n_actions"))
        columns: Any = (
            states,
            taken,
            rewards,
            next_states,
            terminated,
            blank if truncated is None else truncated,
        )
        return cls(spaces, None, Chunk(*columns), has_actions=actions is not None)

    @property
    def steps(self) -> int:
        """The number of transitions."""
        return self.transitions.steps

    def __repr__(self) -> str:
        return f"Rollouts({self.steps:,} steps, {self.spaces.n_states:,} states)"


def stream(source: Any, policy: Policy = None, *, steps: int | None = None, seed: int | None = None) -> Stream:
    """Follow a policy for exactly `steps` transitions, and yield them in chunks.

    An env or a vector env is really stepped, a `Model` is simulated, and `Rollouts` are replayed: all of
    them if `steps` is None.
    """
    if isinstance(source, Rollouts):
        return _replay(source, policy, steps)
    root = arguments.seed_sequence(seed)
    if isinstance(source, Model):
        model, table = model_and_policy(source, policy)
        steps = arguments.count(steps, "steps")
        return Stream(model.spaces, table, steps, simulate(model, table, steps, root))
    spaces = Spaces.of_env(source)
    table = policy_table(policy, spaces, lambda: _idle_states(source))
    steps = arguments.count(steps, "steps")
    step = step_vector_env if isinstance(source, gym.vector.VectorEnv) else step_env
    return Stream(spaces, table, steps, step(source, spaces, table, steps, root))


def collect(source: Any, policy: Policy = None, *, steps: int, seed: int | None = None) -> Rollouts:
    """Sample once and keep the transitions, at 22 bytes each, so that several estimators can share them."""
    chunks = stream(source, policy, steps=steps, seed=seed)
    if chunks.steps > MAX_COLLECTED_STEPS:
        raise ValueError(
            f"collect keeps at most {MAX_COLLECTED_STEPS:,} steps; give the estimator the source itself instead"
        )
    kept, done = empty_chunk(chunks.steps), 0
    for chunk in chunks:
        for column, entries in zip(kept, chunk, strict=True):
            column[done : done + chunk.steps] = entries
        done += chunk.steps
    return Rollouts(chunks.spaces, chunks.policy, sealed(kept), model=known_model(source))


def read_ahead(chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    """Yield the same chunks, while a second thread makes the next ones."""
    source = iter(chunks)
    with ThreadPoolExecutor(max_workers=1) as worker:
        coming = deque(worker.submit(next, source, None) for _ in range(3))
        while (chunk := coming.popleft().result()) is not None:
            coming.append(worker.submit(next, source, None))
            yield chunk


def known_model(source: Any) -> Model | None:
    """Return the model that a source is known to follow, if there is one."""
    if isinstance(source, Model):
        return source
    if isinstance(source, Rollouts):
        return source.model
    try:
        return Model.from_env(source)
    except (TypeError, ValueError):
        return None


def _idle_states(env: Any) -> Any:
    model = known_model(env)
    return None if model is None else ~model.live


def _replay(rollouts: Rollouts, policy: Policy, steps: int | None) -> Stream:
    table = rollouts.policy
    if policy is not None:
        given = policy_table(policy, rollouts.spaces, lambda: _idle_states(rollouts))
        if table is None:
            raise ValueError(
                "logged data gives the values of whichever policy was logged, and cannot give another's. "
                "Leave the policy out, or collect rollouts under it"
            )
        if not same_policy(table, given):
            raise ValueError("these rollouts were collected under a different policy; collect new ones")
    steps = rollouts.steps if steps is None else arguments.count(steps, "steps")
    if steps > rollouts.steps:
        raise ValueError(f"steps is {steps:,}, but the rollouts hold only {rollouts.steps:,}")
    return Stream(rollouts.spaces, table, steps, rollouts.transitions.part(0, steps).pieces())
