"""TD(0): V(S) <- V(S) + step_size * (R + gamma * V(S') - V(S))."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from evaluators.arrays import Floats
from evaluators.compiled import LOOKAHEAD, kernel, prefetch
from evaluators.estimators.estimate import Estimate, estimate
from evaluators.estimators.online import OnlineEstimator, Table, initial_values, move, visit
from evaluators.estimators.step_sizes import StepSize
from evaluators.models.policy import Policy
from evaluators.models.spaces import Spaces
from evaluators.sampling.chunk import Chunk


def td0(
    source: Any,
    policy: Policy = None,
    *,
    gamma: float,
    steps: int | None = None,
    seed: int | None = None,
    step_size: StepSize = None,
    initial: ArrayLike = 0.0,
    checkpoints: Iterable[int] = (),
    intervals: bool = True,
) -> Estimate:
    """Estimate a policy's values by one-step temporal-difference learning.

    Args:
        source: An env or vector env to step, a `Model` to simulate, or `Rollouts` to replay.
        policy: None for uniform; probabilities, actions, a mapping or a function of the state.
        gamma: The discount, in [0, 1].
        steps: The exact number of transitions. Only `Rollouts` can do without it.
        seed: Fixes the result.
        step_size: A constant, or a function of the state's visit number n = 1, 2, ...; either gives
            exactly the book's update. The default tunes itself and averages over time.
        initial: The starting value of every state, or of each.
        checkpoints: Numbers of steps after which to keep a copy of the estimate.
        intervals: Whether to count transitions, which `interval` and `check` need.
    """
    make = partial(TD0, step_size=step_size, initial=initial)
    return estimate(make, source, policy, gamma, steps, seed, checkpoints, intervals)


class TD0(OnlineEstimator):
    """TD(0) over chunks of transitions."""

    name = "TD(0)"

    def __init__(self, spaces: Spaces, gamma: float, step_size: StepSize = None, initial: ArrayLike = 0.0) -> None:
        super().__init__(initial_values(initial, (spaces.n_states,)), gamma, step_size)

    def _learn(self, chunk: Chunk, step_sizes: Floats, by_visits: bool) -> None:
        _td0(self.table, chunk, self.gamma, step_sizes, by_visits)


@kernel
def _td0(table: Table, chunk: Chunk, gamma: float, step_sizes: Floats, by_visits: bool) -> None:
    states, _, rewards, next_states, terminated, _ = chunk
    for t in range(len(states)):
        prefetch(table, states[np.uint32(min(t + LOOKAHEAD, len(states) - 1))])
        here, there = table[np.uint32(states[t])], table[np.uint32(next_states[t])]
        # Only termination ends the future. A time limit does not, so TD bootstraps through it.
        target = rewards[t] if terminated[t] else rewards[t] + gamma * there.value
        move(here, target, visit(here, step_sizes, t, by_visits))
