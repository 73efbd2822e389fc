"""What the driver asks of every estimator."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from evaluators.estimators.coverage import refuse_greedy_rows, refuse_uncovered
from evaluators.estimators.estimate import Estimate, Sampled, Weighting
from evaluators.models.problem import Problem
from evaluators.numerics.arrays import Floats
from evaluators.sampling.budget import Budget
from evaluators.sampling.chunk import Chunk
from evaluators.sampling.source import Source
from evaluators.statistics.counting import Counts
from evaluators.statistics.counts import CountedModel


class Estimator[Result: Sampled](ABC):
    """One of the book's updates, in progress. Its table holds V or Q."""

    name: str
    bootstraps = True  # Whether it learns step by step from its own values.
    is_optimal = False  # Whether it learns the best policy's values, and not the target's.
    holds_q = False  # Whether its table is `(S, A)`.
    knows_actions = False  # Whether it uses the actions and the target's probabilities, which lowers its floor.
    learns_off_policy = False  # Whether another policy than the target may choose the actions.
    weighting = Weighting()  # How it then corrects for that.
    counts: Counts | None = None  # Its own, if it counts transitions anyway.

    def __init__(self, source: Source, gamma: float) -> None:
        self._spaces = source.spaces
        self._target = source.target
        self._gamma = gamma
        # The policy that its error bars weigh the counted actions by. None takes them as they came.
        self.weighed_policy = source.target if source.is_off_policy and not self.is_optimal else None

    @abstractmethod
    def update(self, chunk: Chunk) -> None:
        """Learn from the next transitions. How the stream is split into chunks changes no result."""

    @abstractmethod
    def table(self) -> tuple[Floats, Floats]:
        """Return new arrays: the estimate so far, NaN where there are no data, and the samples behind it."""

    @abstractmethod
    def admit(self, source: Source, gamma: float, budget: Budget) -> None:
        """Raise if this source cannot teach what the estimator is to learn."""

    @abstractmethod
    def result(self, table: Floats, counted: Callable[[], CountedModel], **facts: Any) -> Result:
        """Wrap up the final table with the fields of `Sampled`. At gamma 1, `counted` gives the transitions."""


class Predictor(Estimator[Estimate]):
    """An estimator of the target's state values."""

    def admit(self, source: Source, gamma: float, budget: Budget) -> None:
        """Raise if the model shows that the values are not finite."""
        if source.is_off_policy and not self.learns_off_policy:
            raise ValueError(
                f"{self.name} gives the values of the policy that chose the actions, and not those of a different "
                "policy. Leave the policy out, or use certainty_equivalence"
            )
        if gamma == 1 and source.target is not None and source.model is not None:
            Problem(source.model, source.target, gamma).refuse_endless_starts()

    def result(self, table: Floats, counted: Callable[[], CountedModel], **facts: Any) -> Estimate:
        """Return the state values."""
        return Estimate(values=table, policy=self._target, **facts)


class OffPolicyPredictor(Predictor):
    """One that can also learn from a behaviour that covers the target."""

    learns_off_policy = True

    def admit(self, source: Source, gamma: float, budget: Budget) -> None:
        """Raise also if the behaviour never takes an action that the target needs."""
        super().admit(source, gamma, budget)
        if source.is_off_policy:
            refuse_uncovered(source, budget)
            if self.weighting.ratios:
                refuse_greedy_rows(source, budget)
