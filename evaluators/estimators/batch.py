"""Batch TD: the values that TD(0) settles on when it replays the same data for ever.

They are the exact values of the counted model, which is how they are computed here.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from evaluators.arrays import Floats
from evaluators.estimators.estimate import Estimate, estimate
from evaluators.models.policy import Policy
from evaluators.models.spaces import Spaces
from evaluators.statistics.counts import Counts


def batch_td(
    source: Any,
    policy: Policy = None,
    *,
    gamma: float,
    steps: int | None = None,
    seed: int | None = None,
    checkpoints: Iterable[int] = (),
    intervals: bool = True,
) -> Estimate:
    """Estimate a policy's values by solving the counted model. The arguments are as for `td0`."""
    return estimate(BatchTD, source, policy, gamma, steps, seed, checkpoints, intervals)


class BatchTD(Counts):
    """Counts transitions, and solves for their values when asked."""

    name = "Batch TD"
    bootstraps = False

    def __init__(self, spaces: Spaces, gamma: float) -> None:
        super().__init__(spaces)
        self._gamma = gamma

    def result(self) -> tuple[Floats, Floats]:
        """Return the values and the visits."""
        counted = self.model(self._gamma)
        return np.where(counted.unknown, np.nan, counted.values), counted.visits
