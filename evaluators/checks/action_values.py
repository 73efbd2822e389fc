"""Action values as state values: a state and an action together are one state of another process.

From the pair (s, a), that process goes to (s', the best action in s'). Its values are Q*, so what judges state
values can judge Q-learning. Only the maximum needs more: a rival action whose estimate is too high can win it.
"""

import dataclasses
from typing import Any

import numpy as np

from evaluators.exact.control import Optimum
from evaluators.exact.evaluation import Evaluation
from evaluators.models.naming import Numbered
from evaluators.models.problem import Problem
from evaluators.models.spaces import Spaces
from evaluators.numerics.arrays import Floats, Ints, largest
from evaluators.statistics.counts import CountedModel

_ACCURACY = 1e-6  # Of the allowance for rivals, as a share of the largest.
_RIVALS_IN_A_ROW = 3.0  # Along a path, rivals add at most this many times what the worst of them can.


@dataclasses.dataclass(frozen=True)
class _Pairs(Numbered):
    spaces: Spaces = dataclasses.field(kw_only=True)

    def name(self, index: int) -> Any:
        state, action = divmod(int(index), self.spaces.n_actions)
        return f"{self.spaces.state_name(state)}, {self.spaces.action_name(action)}"


class PairProcess:
    """The process of pairs for an optimum, and its exact values."""

    def __init__(self, best: Optimum) -> None:
        model = best.model
        self._best = best
        self._actions = model.spaces.actions.indices(best.policy, "actions")
        spaces = Spaces(_Pairs(best.q.size, spaces=model.spaces), Numbered(1))
        acting = np.repeat(model.live, model.n_actions)
        pairs = dataclasses.replace(
            model, spaces=spaces, next_state=self._pair_in(model.next_state), starts=acting / acting.sum()
        )
        values = best.q.ravel()
        self.exact = Evaluation(values, best.error_bound, Problem.of(pairs, None, best.gamma), None, values)

    def counted(self, counted: CountedModel) -> CountedModel:
        """Return the same transitions, as those of this process."""
        return dataclasses.replace(
            counted,
            spaces=self.exact.spaces,
            sources=counted.sources * self._best.model.n_actions + counted.actions,
            actions=np.zeros_like(counted.actions),
            targets=np.where(counted.targets < 0, -1, self._pair_in(counted.targets)),
        )

    def with_rivals(self, limits: Floats, counted: CountedModel) -> Floats:
        """Widen each pair's tolerance by what rivals that are within their own could add to the maxima after it."""
        q = np.where(np.isfinite(self._best.q), self._best.q, -np.inf)
        states = np.arange(len(q))
        # An action that was never tried stands at its initial value, which is taken to be 0.
        highest = np.where(np.isfinite(limits), self.exact.values + limits, 0.0).reshape(q.shape)
        highest[states, self._actions] = -np.inf
        excess = np.zeros(len(limits))
        with np.errstate(invalid="ignore"):
            excess[self._pair_in(states)] = np.nan_to_num(
                np.fmax.reduce(highest, axis=1) - q.max(axis=1), posinf=0.0
            ).clip(0)
        each_step = counted.gamma * counted.chain.product(excess)
        in_all = np.abs(counted.system.solve(each_step, _ACCURACY * largest(each_step))[0])
        return limits + np.minimum(in_all, _RIVALS_IN_A_ROW * largest(excess[counted.chain.targets]))

    def _pair_in(self, states: Ints) -> Ints:
        return np.asarray(states.astype(np.int64) * self._best.model.n_actions + self._actions[states])
