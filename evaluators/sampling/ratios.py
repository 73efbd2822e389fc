"""Importance-sampling ratios, Section 5.5: how much likelier the target policy was to take each action.

rho[t] = target(A[t] | S[t]) / behaviour(A[t] | S[t])
"""

import dataclasses
from typing import Any

import numpy as np

from evaluators.numerics.arrays import Floats
from evaluators.sampling.chunk import Chunk


@dataclasses.dataclass(frozen=True, eq=False)
class Ratios:
    """An `(S, A)` target, and the behaviour: as such a table, or as the probability of each logged action."""

    target: Floats
    behaviour: Floats

    def of(self, chunk: Chunk, position: int) -> Floats:
        """Return the ratio of each transition in a chunk that begins after `position` steps."""
        if self.behaviour.ndim == 1:
            chances = self.behaviour[position : position + chunk.steps]
        else:
            chances = self.behaviour[chunk.states, chunk.actions]
        return np.asarray(self.target[chunk.states, chunk.actions] / chances)

    def __deepcopy__(self, memo: dict[int, Any]) -> Ratios:
        return self  # It never changes, and may be as long as the log.
