"""Error bars from the samples alone. docs/statistics.md gives the reasoning and the measured coverage.

The counted model's values are the best that the data allow, and their error is known: the Cramer-Rao
formula, with the counts plugged in. Any other estimate from the same data is off by at most that error
plus its own distance from those values. The distance is observed, so it covers correlated returns,
step-size noise and bias alike.
"""

import dataclasses
from functools import cached_property

import numpy as np
from scipy.special import ndtri, stdtrit

from evaluators.arrays import Flags, Floats, largest
from evaluators.estimators.counts import CountedModel, Counts
from evaluators.exact import floor
from evaluators.exact.linear import ROUNDOFF

MIN_VISITS = 20
SURPRISE = 0.5


@dataclasses.dataclass(frozen=True, eq=False)
class _Noise:
    variance: Floats  # Of the counted model's values, from the TD errors that were seen.
    unseen: Floats  # What one more surprising transition from each state would add to it.
    leak: Floats  # The most that states of unknown value can change a value.
    supported: Flags
    silent: Flags


class ErrorBars:
    """The uncertainty of one estimate. The work is done when first asked for."""

    def __init__(self, counts: Counts, gamma: float, values: Floats) -> None:
        self._counts, self._gamma, self._values = counts, gamma, values

    @cached_property
    def counted(self) -> CountedModel:
        """The counted model of the estimate's rollouts."""
        return self._counts.model(self._gamma)

    @property
    def distance(self) -> Floats:
        """How far the estimate lies from the counted model's values."""
        return np.abs(self._values - self.counted.values)

    @property
    def silent(self) -> Flags:
        """The well-visited states after which no reward was ever seen."""
        return self._noise.silent

    def radius(self, miss: float) -> Floats:
        """Return half-widths that each miss the truth with probability at most `miss`, or infinity."""
        noise = self._noise
        exact = len(self._values) <= floor.EXACT_STATES
        z = -float(ndtri(miss / 2) if exact else stdtrit(floor.PROBES, miss / 2))
        # As in Wilson's interval for a proportion, the allowance for rare events grows with z squared.
        sampling = z * np.sqrt(noise.variance + (SURPRISE * z) ** 2 * noise.unseen)
        radius = self.distance + sampling + noise.leak + 64 * ROUNDOFF * np.abs(self._values)
        return np.where(noise.supported & np.isfinite(radius), radius, np.inf)

    @cached_property
    def _noise(self) -> _Noise:
        counted, gamma = self.counted, self._gamma
        values, visits, known = counted.values, np.maximum(counted.visits, 1), ~counted.unknown
        following = np.where(counted.targets < 0, 0.0, values[counted.targets])
        errors = counted.mean + gamma * following - values[counted.sources]
        spread = np.sqrt(counted.scatter / counted.count)
        reward_size = largest(np.abs(counted.mean) + spread)
        reliable = known[counted.sources] & ((counted.targets < 0) | known[counted.targets])
        surprise = max(largest((np.abs(errors) + spread)[reliable]), reward_size)
        error_variance = counted.total(counted.count * errors**2 + counted.scatter) / np.maximum(
            visits - 1, 1
        )
        variance, unseen = floor.propagated(
            counted.system, [known * error_variance / visits, known * (surprise / visits) ** 2]
        )
        leak = np.zeros(len(values))
        if not reliable.all():
            value_size = reward_size / (1 - gamma) if gamma < 1 else largest(values) + reward_size
            leak = value_size * np.abs(counted.system.solve(~known * 1.0, 1e-12)[0])
        sound = known & (counted.visits >= MIN_VISITS) & (leak**2 <= variance + unseen)
        rewarded = counted.system.chain.leads_to(counted.pays) if gamma > 0 else counted.pays
        return _Noise(variance, unseen, leak, sound & rewarded, sound & ~rewarded)
