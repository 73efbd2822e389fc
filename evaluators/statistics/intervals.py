"""Error bars from the samples alone. docs/statistics.md gives the reasoning and the measured coverage.

The counted model's values are the best that the data allow, and their error is known: the Cramer-Rao
formula, with the counts plugged in. Any other estimate from the same data is off by at most that error
plus its own distance from those values. The distance is observed, so it covers correlated returns,
step-size noise and bias alike.
"""

import dataclasses
from functools import cached_property

import numpy as np

from evaluators.numerics.arrays import Flags, Floats, largest
from evaluators.numerics.chain import Chain
from evaluators.numerics.propagation import Propagation
from evaluators.statistics.counts import CountedModel, Counts

MIN_VISITS = 5  # Separates the states that get an interval from those with too few visits to give a variance.
_THIN_VISITS = 30  # With fewer, even a likely transition can go unseen.
_MARGIN = 1.15  # The variances are estimates too, and the errors only nearly normal.
_BIAS_TOLERANCE = 1e-12  # For the solve that finds how much of each value rests on unknown states.
_ROUNDING = 1e-9  # As a share of the rewards and values. A smaller TD error is not noise.


@dataclasses.dataclass(frozen=True, eq=False)
class _Noise:
    variance: Floats  # Of the counted model's values, from the TD errors that were seen.
    unseen: Floats  # What one transition of a kind not yet seen, from each state, would add to it.
    bias_bound: Floats  # The most that states of unknown value can change a value.
    supported: Flags


class ErrorBars:
    """The uncertainty of any estimate from one set of rollouts. The work is done once, when first asked for."""

    def __init__(self, counts: Counts, gamma: float) -> None:
        self._counts = counts
        self._gamma = gamma

    def __reduce__(self) -> tuple[type["ErrorBars"], tuple[Counts, float]]:
        return ErrorBars, (self._counts, self._gamma)  # The cached solver cannot be copied, and need not be.

    @cached_property
    def counted(self) -> CountedModel:
        """The counted model of the rollouts."""
        return self._counts.model(self._gamma)

    def radius(self, values: Floats, miss: float) -> Floats:
        """Return half-widths around `values` that each miss the truth with probability at most `miss`, or infinity."""
        noise = self._noise
        z = Propagation(self.counted.system).z(miss)
        # As in Wilson's interval for a proportion, the allowance for rare events grows with z squared.
        sampling = _MARGIN * z * np.sqrt(noise.variance + z**2 / 4 * noise.unseen)
        radius = np.abs(values - self.counted.values) + sampling + noise.bias_bound
        return np.where(noise.supported & np.isfinite(radius), radius, np.inf)

    @cached_property
    def _noise(self) -> _Noise:
        counted = self.counted
        gamma = self._gamma
        values = counted.values
        visits = np.maximum(counted.visits, 1)
        known = ~counted.unknown
        ends = counted.targets < 0
        next_values = np.where(ends, 0.0, values[counted.targets])
        errors = counted.mean + gamma * next_values - values[counted.sources]
        spread = np.sqrt(counted.scatter / counted.count)
        reward_size = largest(np.abs(counted.mean) + spread)
        reliable = known[counted.sources] & (ends | known[counted.targets])
        worst = np.zeros(len(values))
        np.maximum.at(worst, counted.sources, (np.abs(errors) + spread) * reliable)

        error_variance = counted.total(counted.count * errors**2 + counted.scatter) / np.maximum(visits - 1, 1)
        unseen_error = _unseen_td_error(worst, reward_size, counted)
        variance, unseen = Propagation(counted.system).variances(
            known * error_variance / visits, known * (unseen_error / visits) ** 2
        )
        bias_bound = np.zeros(len(values))
        if not reliable.all():
            value_size = reward_size / (1 - gamma) if gamma < 1 else largest(values) + reward_size
            unknown_weight, _ = counted.system.solve(np.where(known, 0.0, 1.0), _BIAS_TOLERANCE)
            bias_bound = value_size * np.abs(unknown_weight)
        sound = known & (counted.visits >= MIN_VISITS) & (bias_bound**2 <= variance + unseen)
        varied = _feels_noise(counted.system.chain, gamma, worst, reward_size + largest(values))
        return _Noise(variance, unseen, bias_bound, sound & varied)


def _feels_noise(chain: Chain, gamma: float, td_errors: Floats, scale: float) -> Flags:
    """Return the states whose returns can vary: those that lead to a TD error that is more than rounding."""
    noisy = td_errors > _ROUNDING * scale
    return noisy if gamma == 0 or noisy.all() else chain.leads_to(noisy)


def _unseen_td_error(worst: Floats, reward_size: float, counted: CountedModel) -> Floats:
    """Return the TD error to expect of a transition that was never seen.

    It is the worst seen in that state or in a typical one or, where visits are few, the worst seen anywhere.
    """
    typical = np.sqrt((worst**2).sum() / max((~counted.unknown).sum(), 1))
    thinness = _THIN_VISITS / np.maximum(counted.visits, _THIN_VISITS)
    worst_anywhere = max(largest(worst), reward_size)
    return np.asarray(np.maximum(np.maximum(worst, typical), thinness * worst_anywhere))
