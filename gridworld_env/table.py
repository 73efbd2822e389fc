"""Toy-text's `P[state][action]`, as a read-only view of the transition arrays."""

from collections.abc import Iterator, Mapping
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridworld_env.dynamics import Dynamics

type Outcome = tuple[float, int, float, bool]


class TransitionTable(Mapping[int, Mapping[int, list[Outcome]]]):
    """`P[state][action]` is a list of `(probability, next_state, reward, terminated)`."""

    def __init__(self, dynamics: Dynamics) -> None:
        self._dynamics = dynamics

    def __len__(self) -> int:
        return self._dynamics.n_states

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self)))

    def __getitem__(self, state: Any) -> Mapping[int, list[Outcome]]:
        if not isinstance(state, Integral) or not 0 <= int(state) < len(self):
            raise KeyError(state)
        dynamics, row = self._dynamics, int(state)
        probability = dynamics.probability.tolist()
        columns = (array[row].tolist() for array in (dynamics.next_state, dynamics.reward, dynamics.terminated))
        return _Actions([list(zip(probability, *parts, strict=True)) for parts in zip(*columns, strict=True)])

    def __repr__(self) -> str:
        return f"<P: {len(self)} states, {self._dynamics.n_actions} actions>"

    def outcome_arrays(self) -> tuple[NDArray[Any], ...]:
        """Return probability, next state, reward and termination as `(states, actions, outcomes)` arrays."""
        dynamics = self._dynamics
        probability = np.broadcast_to(dynamics.probability, dynamics.next_state.shape)
        return probability, dynamics.next_state, dynamics.reward, dynamics.terminated


class _Actions(Mapping[int, list[Outcome]]):
    """One state's row. Not a dict, where an assignment would seem to change the dynamics and be lost."""

    def __init__(self, outcomes: list[list[Outcome]]) -> None:
        self._outcomes = dict(enumerate(outcomes))

    def __len__(self) -> int:
        return len(self._outcomes)

    def __iter__(self) -> Iterator[int]:
        return iter(self._outcomes)

    def __getitem__(self, action: int) -> list[Outcome]:
        return self._outcomes[action]

    def __repr__(self) -> str:
        return repr(self._outcomes)
