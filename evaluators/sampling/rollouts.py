"""Transitions kept in memory: collected from a source, or logged by someone else."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from evaluators import arguments
from evaluators.models.model import Model
from evaluators.models.spaces import Spaces
from evaluators.numerics.arrays import Floats
from evaluators.sampling.chunk import Chunk, checked_chunk


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Rollouts:
    """Transitions held in memory, which any estimator takes as its source. See `collect` and `from_arrays`."""

    spaces: Spaces
    behaviour: Floats | None  # The `(S, A)` policy that chose the actions, if it is known.
    transitions: Chunk
    has_actions: bool = True
    model: Model | None = None  # The one that they were collected from, if it is known.

    def __post_init__(self) -> None:
        # Compiled code trusts the indices, and estimators trust that a break in the path is marked.
        data = checked_chunk(self.spaces, *self.transitions)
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
        spaces = Spaces.numbered(arguments.count(n_states, "n_states"), arguments.count(n_actions, "n_actions"))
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
