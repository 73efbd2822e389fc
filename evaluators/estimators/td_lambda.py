"""TD(lambda): each TD error updates every recent state, in proportion to its eligibility trace."""

from collections.abc import Iterable
from functools import partial
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from evaluators import arguments
from evaluators.arrays import Floats, Ints, largest
from evaluators.compiled import kernel
from evaluators.estimators.estimate import Estimate, estimate
from evaluators.estimators.online import OnlineEstimator, Table, initial_values, visit
from evaluators.estimators.step_sizes import StepSize
from evaluators.models.policy import Policy
from evaluators.models.spaces import Spaces
from evaluators.sampling.chunk import Chunk

Trace = Literal["dutch", "accumulating"]
_FADED = 1e-17  # A trace below this changes nothing in float64, so its state leaves the active list.


def td_lambda(
    source: Any,
    policy: Policy = None,
    *,
    gamma: float,
    lam: float,
    steps: int | None = None,
    seed: int | None = None,
    step_size: StepSize = None,
    initial: ArrayLike = 0.0,
    trace: Trace = "dutch",
    checkpoints: Iterable[int] = (),
    intervals: bool = True,
) -> Estimate:
    """Estimate a policy's values by TD(lambda). The other arguments are as for `td0`.

    Dutch traces give true online TD(lambda), which is stable at any step size: lam = 0 is TD(0), and
    lam = 1 ends each episode where every-visit Monte Carlo does. Accumulating traces give the classic
    algorithm, which needs an explicit, small step size.
    """
    make = partial(TDLambda, lam=lam, step_size=step_size, initial=initial, trace=trace)
    return estimate(make, source, policy, gamma, steps, seed, checkpoints, intervals)


class TDLambda(OnlineEstimator):
    """TD(lambda) over chunks. A step costs time only for the states whose traces are still alive."""

    def __init__(
        self,
        spaces: Spaces,
        gamma: float,
        lam: float,
        step_size: StepSize = None,
        initial: ArrayLike = 0.0,
        trace: Trace = "dutch",
    ) -> None:
        values = initial_values(initial, (spaces.n_states,))
        super().__init__(values, gamma, step_size)
        if trace not in get_args(Trace):
            raise ValueError(f"trace must be 'dutch' or 'accumulating'; got {trace!r}")
        if trace == "accumulating" and step_size is None:
            raise ValueError("accumulating traces diverge with large steps, so they need an explicit step_size")
        self._lam, self._dutch = arguments.fraction(lam, "lam"), trace == "dutch"
        self.name = f"TD({self._lam:g})"
        self._traces, self._active = np.zeros(spaces.n_states), np.empty(spaces.n_states, np.int32)
        self._memory = (0, 0.0)  # The number of active states, and the value last bootstrapped from.
        self._initial_size, self._reward_size, self._fed = largest(values), 0.0, 0

    def _learn(self, chunk: Chunk, step_sizes: Floats, by_visits: bool) -> None:
        traces = (self._traces, self._active, *self._memory)
        self._memory = _td_lambda(self.table, chunk, self.gamma, self._lam, self._dutch, traces, step_sizes, by_visits)
        if not self._dutch:
            self._refuse_divergence(chunk)

    def _refuse_divergence(self, chunk: Chunk) -> None:
        self._fed, self._reward_size = self._fed + chunk.steps, max(self._reward_size, largest(chunk.rewards))
        possible = self._initial_size + self._reward_size / max(1 - self.gamma, 1 / self._fed)
        if not largest(self.table["value"][chunk.states]) <= 10 * possible:
            raise ValueError("TD(lambda) diverged: the step_size is too large for accumulating traces")


@kernel
def _td_lambda(
    table: Table,
    chunk: Chunk,
    gamma: float,
    lam: float,
    dutch: bool,
    memory: tuple[Floats, Ints, int, float],
    step_sizes: Floats,
    by_visits: bool,
) -> tuple[int, float]:
    """The traces include the step size, which lets it differ between states."""
    states, _, rewards, next_states, terminated, truncated = chunk
    traces, active, n_active, old_value = memory
    for t in range(len(states)):
        state, here = states[t], table[states[t]]
        step_size = visit(here, step_sizes, t, by_visits)
        following = 0.0 if terminated[t] else table[next_states[t]].value
        if not dutch or n_active == 0:
            old_value = here.value
        error = rewards[t] + gamma * following - old_value
        if traces[state] == 0 and step_size > 0:
            active[n_active], n_active = state, n_active + 1
        traces[state] += step_size * (1 - traces[state]) if dutch else step_size
        here.value += step_size * (old_value - here.value)
        decay, kept = 0.0 if terminated[t] or truncated[t] else gamma * lam, 0
        for k in range(n_active):
            recent = np.uint32(active[k])
            table[recent].value += error * traces[recent]
            traces[recent] *= decay
            if traces[recent] > _FADED:
                active[kept], kept = recent, kept + 1
            else:
                traces[recent] = 0.0
        here.total += here.value
        n_active, old_value = kept, following
    return n_active, old_value
