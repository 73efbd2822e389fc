"""Action values as state values: a state and an action together are one state of another process.

From the pair (s, a), that process goes to (s', the best action in s'). Its values are Q*, so what judges state
values can judge Q-learning. Only the maximum needs more: a rival action whose estimate is too high can win it.
"""

import dataclasses
from typing import Any

import numpy as np

from evaluators.estimators.default_rule import step_scale
from evaluators.exact.control import Optimum
from evaluators.exact.evaluation import Evaluation
from evaluators.models.naming import Numbered
from evaluators.models.problem import Problem
from evaluators.models.spaces import Spaces
from evaluators.numerics.arrays import Floats, Ints, largest
from evaluators.statistics.counts import CountedModel
from evaluators.statistics.td_errors import TDErrors

_ACCURACY = 1e-6  # Of the allowance for rivals, as a share of the largest.
_JITTERS = 1.5  # Times the root of step x variance: about the expected maximum of a few dozen rivals' jitter.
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
        if best.horizon is not None:
            raise ValueError("estimates have no horizon; compute the optimal values without one")
        model = best.model
        self._best = best
        self._actions = model.spaces.actions.indices(best.policy, "actions")
        spaces = Spaces(_Pairs(best.q.size, spaces=model.spaces), Numbered(1))
        acting = (model.live[:, None] & model.spaces.allowed).ravel()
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
        """Widen each pair's tolerance by what rivals could add to the maxima after it.

        A rival's lasting error is within its own tolerance; one never tried stands at 0. On top of that, every
        step leaves jitter, and the maximum of jittering values is too high: the maximization bias of Section 6.7.
        """
        values = self.exact.values
        lasting = self._excess(np.add(values, limits, out=np.zeros(len(values)), where=np.isfinite(limits)))
        by_lasting = np.minimum(
            self._summed(lasting, counted), _RIVALS_IN_A_ROW * largest(lasting[counted.chain.targets])
        )
        endings = (1 - counted.gamma) * counted.count.sum() + counted.gamma * counted.count[counted.targets < 0].sum()
        horizon = counted.count.sum() / max(endings, 1.0)
        scale = step_scale(horizon, fading=1.0, visits=counted.visits[counted.visits > 0].mean())
        jitter = np.sqrt(scale / (scale + counted.visits) * TDErrors.of_model(self.exact).variance)
        return limits + by_lasting + self._summed(self._excess(values + _JITTERS * jitter), counted)

    def _excess(self, highest: Floats) -> Floats:
        """Return, at each state's best pair, how far above it the highest of its rivals can stand."""
        q = self._best.q
        states = np.arange(len(q))
        rivals = np.where(np.isfinite(q), highest.reshape(q.shape), -np.inf)
        rivals[states, self._actions] = -np.inf
        best = q[states, self._actions]
        excess = np.zeros(q.size)
        excess[self._pair_in(states)] = np.maximum(rivals.max(axis=1) - np.where(np.isfinite(best), best, np.inf), 0.0)
        return excess

    def _summed(self, excess: Floats, counted: CountedModel) -> Floats:
        each_step = counted.gamma * counted.chain.product(excess)
        return np.abs(counted.system.solve(each_step, _ACCURACY * largest(each_step))[0])

    def _pair_in(self, states: Ints) -> Ints:
        return np.asarray(states.astype(np.int64) * self._best.model.n_actions + self._actions[states])
