"""What SARSA and expected SARSA share: a table of Q for a fixed target policy."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from evaluators.estimators.default_rule import action_step_rule
from evaluators.estimators.estimate import ActionValues
from evaluators.estimators.estimator import OffPolicyPredictor
from evaluators.estimators.step_rules import StepRule, StepSize
from evaluators.numerics.arrays import Floats, frozen
from evaluators.sampling.source import Source
from evaluators.statistics.counts import CountedModel


class ActionPredictor(OffPolicyPredictor):
    """An estimator of the target's action values."""

    holds_q = True
    knows_actions = True

    def __init__(self, source: Source, gamma: float, step_size: StepSize = None, initial: ArrayLike = 0.0) -> None:
        super().__init__(source, gamma)
        if source.log and not source.log.has_actions:
            raise ValueError(f"{self.name} needs the actions, and this log has none")
        self._shape = (source.spaces.n_states, source.spaces.n_actions)
        self._policy = frozen(np.array(_logged_shares(source) if source.target is None else source.target))
        self.weighed_policy = self._policy
        self._rule = action_step_rule(step_size, initial, source.spaces, gamma)
        self._initial = self._rule.values.reshape(self._shape).copy()

    def result(self, table: Floats, counted: Callable[[], CountedModel], **facts: Any) -> ActionValues:
        """Return Q, and V(s) = the sum over a of policy(a | s) * Q(s, a). An untried action has its initial value."""
        is_tried = facts["visits"] > 0
        values = (self._policy * np.where(is_tried, table, self._initial)).sum(axis=1)
        values[~(is_tried & (self._policy > 0)).any(axis=1)] = np.nan
        return ActionValues(q=table, values=frozen(values), policy=self._target, **facts)

    def _table_of(self, rule: StepRule) -> tuple[Floats, Floats]:
        return self._spaces.masked(rule.answer().reshape(self._shape)), rule.visits.copy().reshape(self._shape)


def _logged_shares(source: Source) -> Floats:
    """Return how often a log takes each action in each state, which is all that is known of its policy."""
    assert source.log is not None
    log = source.log.transitions
    taken = np.zeros((source.spaces.n_states, source.spaces.n_actions))
    np.add.at(taken, (log.states, log.actions), 1.0)
    return np.asarray(taken / np.maximum(taken.sum(axis=1, keepdims=True), 1))
