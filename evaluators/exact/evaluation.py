"""Exact policy evaluation: solve the Bellman equation V = r + gamma P V."""

import dataclasses
import math
from functools import cached_property
from typing import Any

import numpy as np

from evaluators import arguments, display
from evaluators.arrays import Flags, Floats, frozen, largest, rms
from evaluators.exact import certificate
from evaluators.exact.backup import action_values
from evaluators.exact.certificate import Solution
from evaluators.exact.linear import ROUNDOFF
from evaluators.models.model import Model
from evaluators.models.policy import Policy
from evaluators.models.process import RewardProcess, model_and_policy
from evaluators.models.spaces import Spaces

MAX_BACKUPS = 10_000_000


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Evaluation(display.Printable):
    """A policy's exact values. No entry of `values` is further than `error_bound` from the truth."""

    values: Floats
    error_bound: float
    gamma: float
    policy: Floats
    horizon: int | None
    model: Model
    _next_values: Floats  # What follows one step: `values` itself, unless the horizon is finite.

    @property
    def spaces(self) -> Spaces:
        """The states and actions that the values belong to."""
        return self.model.spaces

    @cached_property
    def q(self) -> Floats:
        """The `(S, A)` action values."""
        if self.horizon == 0:
            return frozen(np.zeros(self.policy.shape))
        return frozen(action_values(self.model, self._next_values, self.gamma))

    @property
    def start_value(self) -> float:
        """The value averaged over the start distribution."""
        return float((self.model.starts * self.values).sum())

    def size(self, states: Flags) -> float:
        """Return the scale to judge errors by: these states' RMS value or, if that is 0, the largest reward."""
        size = rms(self.values[states])
        return size if size > self.error_bound else self.model.reward_size or 1.0

    def __str__(self) -> str:
        horizon = "" if self.horizon is None else f", horizon {self.horizon}"
        title = f"Exact values at gamma {self.gamma:.12g}{horizon} (error at most {self.error_bound:.1e})"
        return f"{title}\n{display.value_grid(self.values, self.spaces)}"


def dynamic_programming(
    source: Any,
    policy: Policy = None,
    *,
    gamma: float,
    tolerance: float | None = None,
    horizon: int | None = None,
) -> Evaluation:
    """Evaluate a policy exactly, from an env's `P` or from a `Model`.

    Args:
        source: An env that has `P`, or a `Model`.
        policy: None for uniform; probabilities, actions, a mapping or a function of the state.
        gamma: The discount, in [0, 1].
        tolerance: The largest error to accept. By default, 1e-11 times the largest reward, or as
            near to that as rounding allows.
        horizon: Count only this many steps. An env's time limit plays no part in its values.

    Raises:
        NoFiniteValueError: At gamma 1, the policy can collect rewards for ever.
        PrecisionError: Rounding puts the tolerance out of reach.
    """
    gamma = arguments.fraction(gamma, "gamma")
    model, table = model_and_policy(source, policy)
    process = RewardProcess.of(model, table)
    reward_size = largest(process.reward_sizes)
    aim = certificate.aim(tolerance, reward_size)
    if horizon is None:
        solution = certificate.solve(process.solvable(model, gamma), gamma, aim)
        next_values = solution.values
    else:
        horizon = arguments.count(horizon, "horizon", minimum=0)
        solution, next_values = _backward_induction(process, gamma, horizon)
    certificate.accept(solution, tolerance, reward_size)
    return Evaluation(frozen(solution.values), solution.error_bound, gamma, table, horizon, model, next_values)


def _backward_induction(process: RewardProcess, gamma: float, horizon: int) -> tuple[Solution, Floats]:
    """Return the values with `horizon` steps to go, and those with one step fewer."""
    reward_size, backups, bound, tail = largest(process.reward_sizes), horizon, 0.0, 0.0
    if 0 < gamma < 1 and horizon > (felt := math.ceil(math.log(ROUNDOFF * (1 - gamma), gamma))):
        backups, tail = felt, ROUNDOFF * reward_size  # Later rewards are discounted below rounding.
    elif gamma == 0:
        backups = min(horizon, 1)
    if backups > MAX_BACKUPS:
        raise ValueError(f"a horizon of {horizon:,} is past the limit of {MAX_BACKUPS:,} steps at this gamma")
    values = previous = np.zeros(len(process.rewards))
    for _ in range(backups):
        values, previous = process.chain.backup(process.rewards, gamma, values), values
        bound = gamma * bound + certificate.rounding(process.terms, reward_size, largest(values))
    return Solution(values, bound + tail), previous
