"""n-step TD: the target is n discounted rewards, and then the value of the state that they lead to."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from evaluators import arguments
from evaluators.arrays import Floats, frozen
from evaluators.compiled import kernel
from evaluators.estimators.estimate import Estimate, estimate
from evaluators.estimators.online import OnlineEstimator, Table, initial_values, move, visit
from evaluators.estimators.step_sizes import StepSize
from evaluators.exact.returns import returns_of
from evaluators.models.policy import Policy
from evaluators.models.spaces import Spaces
from evaluators.sampling.chunk import Chunk, empty_chunk, joined, sealed


def n_step_td(
    source: Any,
    policy: Policy = None,
    *,
    gamma: float,
    n: int,
    steps: int | None = None,
    seed: int | None = None,
    step_size: StepSize = None,
    initial: ArrayLike = 0.0,
    checkpoints: Iterable[int] = (),
    intervals: bool = True,
) -> Estimate:
    """Estimate a policy's values by n-step TD. The other arguments are as for `td0`.

    n = 1 is TD(0), and an n past the longest episode is every-visit Monte Carlo with the same step size.
    """
    make = partial(NStepTD, n=n, step_size=step_size, initial=initial)
    return estimate(make, source, policy, gamma, steps, seed, checkpoints, intervals)


class NStepTD(OnlineEstimator):
    """n-step TD over chunks. The last n - 1 transitions of an episode wait for the next chunk."""

    def __init__(
        self, spaces: Spaces, gamma: float, n: int, step_size: StepSize = None, initial: ArrayLike = 0.0
    ) -> None:
        super().__init__(initial_values(initial, (spaces.n_states,)), gamma, step_size)
        self._n = arguments.count(n, "n")
        self.name = f"{self._n}-step TD"
        self._waiting, self._sizes, self._by_visits = sealed(empty_chunk(0)), frozen(np.empty(0)), False

    def _learn(self, chunk: Chunk, step_sizes: Floats, by_visits: bool) -> None:
        chunk = joined([self._waiting, chunk])
        sizes = step_sizes if by_visits else frozen(np.concatenate([self._sizes, step_sizes]))
        oldest = _n_step(self.table, chunk, self.gamma, self._n, sizes, by_visits)
        self._waiting, self._by_visits = chunk.part(oldest), by_visits
        self._sizes = sizes if by_visits else sizes[oldest:]

    def _finished_table(self) -> Table:
        if not self._waiting.steps:
            return self.table
        table = self.table.copy()
        _n_step(table, self._waiting.cut_at(-1), self.gamma, self._n, self._sizes, self._by_visits)
        return table


@kernel
def _n_step(table: Table, chunk: Chunk, gamma: float, n: int, step_sizes: Floats, by_visits: bool) -> int:
    """Update every state whose target is known, and return the position of the first that must wait."""
    states, _, rewards, next_states, terminated, truncated = chunk
    oldest = 0
    for t in range(len(states)):
        if terminated[t] or truncated[t]:
            for target in returns_of(rewards[oldest : t + 1], gamma, 0.0):
                if not terminated[t]:
                    target += gamma ** (t + 1 - oldest) * table[next_states[t]].value
                here = table[states[oldest]]
                move(here, target, visit(here, step_sizes, oldest, by_visits))
                oldest += 1
        elif t + 1 - oldest == n:
            following = table[next_states[t]].value
            for k in range(t, oldest - 1, -1):
                following = rewards[k] + gamma * following
            here = table[states[oldest]]
            move(here, following, visit(here, step_sizes, oldest, by_visits))
            oldest += 1
    return oldest
