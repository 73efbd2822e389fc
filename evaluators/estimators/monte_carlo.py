"""Monte Carlo: a state's value is the mean of the returns that follow its visits.

A return that a time limit cut k steps after the visit is completed with gamma ** k times the estimate of
the last state. The sample mean puts that off: it sums the weight that each state's returns give to each
last state, and solves for all the completions at the end. So no early, poor estimate lingers in the mean,
however short the limit. That takes a square table; past `DEFERRED_STATES`, returns are completed at once
from a running estimate that forgets its past.
"""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from evaluators.arrays import Floats, largest
from evaluators.compiled import kernel, prefetch
from evaluators.estimators.episodes import LONGEST_EPISODE, Episodes
from evaluators.estimators.estimate import Estimate, estimate
from evaluators.estimators.online import initial_values
from evaluators.estimators.step_sizes import checked_step_size
from evaluators.exact.linear import LinearSystem
from evaluators.models.policy import Policy
from evaluators.models.process import Chain
from evaluators.models.spaces import Spaces
from evaluators.sampling.chunk import Chunk

DEFERRED_STATES = 2048

# `value` is the running estimate, `total` the sum of returns, and `episode` the last one with a visit.
_RECORD = np.dtype([(name, np.float64) for name in ("value", "visits", "total", "episode")])


def monte_carlo(
    source: Any,
    policy: Policy = None,
    *,
    gamma: float,
    steps: int | None = None,
    seed: int | None = None,
    first_visit: bool = False,
    step_size: float | None = None,
    initial: ArrayLike = 0.0,
    checkpoints: Iterable[int] = (),
    intervals: bool = True,
) -> Estimate:
    """Estimate a policy's values from sampled returns. The other arguments are as for `td0`.

    Args:
        first_visit: Use only the first visit to a state in each episode, rather than every visit.
        step_size: A constant step towards each return, in the order of the visits, in place of their mean.
    """
    make = partial(MonteCarlo, first_visit=first_visit, step_size=step_size, initial=initial)
    return estimate(make, source, policy, gamma, steps, seed, checkpoints, intervals)


class MonteCarlo:
    """Monte Carlo over chunks of transitions."""

    def __init__(
        self,
        spaces: Spaces,
        gamma: float,
        first_visit: bool = False,
        step_size: float | None = None,
        initial: ArrayLike = 0.0,
    ) -> None:
        if not isinstance(first_visit, bool | np.bool_):
            raise TypeError(f"first_visit must be True or False; got {first_visit!r}")
        self.name = "First-visit MC" if first_visit else "Monte Carlo"
        self._gamma, self._first_visit = gamma, bool(first_visit)
        self._step_size = 0.0 if step_size is None else checked_step_size(step_size)
        self._table = np.zeros(spaces.n_states, _RECORD)
        self._table["value"] = initial_values(initial, (spaces.n_states,))
        deferred = spaces.n_states if step_size is None and spaces.n_states <= DEFERRED_STATES else 0
        self._weights = np.zeros((deferred, deferred))  # By last state, then by visited state.
        # An endless episode has one first visit to each state, so it is cut as often as the discount allows.
        piece = int(10 / max(1 - gamma, 1e-3)) if first_visit else LONGEST_EPISODE
        self._episodes, self._n_episodes = Episodes(piece), 0

    def update(self, chunk: Chunk) -> None:
        """Learn from the episodes that these transitions complete."""
        for episodes in self._episodes.add(chunk):
            self._n_episodes = self._learn(self._table, self._weights, episodes)

    def result(self) -> tuple[Floats, Floats]:
        """Return the values, and the number of returns behind each."""
        table, weights = self._table, self._weights
        if (unfinished := self._episodes.unfinished()) is not None:
            table, weights = table.copy(), weights.copy()
            self._learn(table, weights, unfinished)
        visits = table["visits"].copy()
        values = table["value"] if self._step_size else table["total"] / np.maximum(visits, 1)
        if weights.any():
            values = self._completed(np.where(visits > 0, values, table["value"]), weights, visits)
        return np.where(visits > 0, values, np.nan), visits

    def _learn(self, table: NDArray[Any], weights: Floats, episodes: Chunk) -> int:
        settings = (self._gamma, self._first_visit, self._step_size)
        return _monte_carlo(table, weights, episodes, *settings, self._n_episodes)

    def _completed(self, means: Floats, weights: Floats, visits: Floats) -> Floats:
        """Solve V(s) = the mean of its partial returns + the mean of gamma ** k * V(last state)."""
        states, last = np.nonzero(weights.T)
        offsets = np.searchsorted(states, np.arange(len(means) + 1)).astype(np.int32)
        chain = Chain(offsets, last.astype(np.int32), weights[last, states] / visits[states])
        closed = np.zeros(len(means), np.bool_)
        if self._gamma == 1:  # Returns that only ever lead to each other settle nothing, unless they are 0.
            closed = chain.closed_classes((weights.sum(axis=0) < visits) | (visits == 0)) >= 0
            chain = chain.without_rows(closed)
        values, _ = LinearSystem(chain, 1.0).solve(means * ~closed, 1e-13 * largest(means))
        return np.where(closed & (means != 0), np.nan, values)


@kernel
def _monte_carlo(
    table: NDArray[Any],
    weights: Floats,
    chunk: Chunk,
    gamma: float,
    first_visit: bool,
    step_size: float,
    episode: int,
) -> int:
    """Learn from whole episodes, and return the number of the last one."""
    states, _, rewards, next_states, terminated, truncated = chunk
    returns, discounts = np.empty(len(states)), np.empty(len(states))
    start, deferring = 0, len(weights) > 0
    for end in range(len(states)):
        if not (terminated[end] or truncated[end]):
            continue
        episode, last = episode + 1, np.uint32(next_states[end])
        is_open = deferring and not terminated[end]
        following, discount = 0.0 if terminated[end] or deferring else table[last].value, 1.0
        for back in range(end + 1 - start):
            t = np.uint32(end - back)
            prefetch(table, states[t])
            returns[t] = following = rewards[t] + gamma * following
            discounts[t] = discount = gamma * discount if discount > 1e-30 else 0.0  # Subnormals are slow.
        for t in range(np.uint32(start), np.uint32(end + 1)):  # type: ignore[assignment]
            here = table[np.uint32(states[t])]
            if first_visit:
                if here.episode == episode:
                    continue
                here.episode = episode
            here.visits += 1
            here.total += returns[t]
            if is_open:
                weights[last, np.uint32(states[t])] += discounts[t]
            if not deferring:
                here.value += (step_size or 1 / np.sqrt(np.float32(here.visits))) * (returns[t] - here.value)
        start = end + 1
    return episode
