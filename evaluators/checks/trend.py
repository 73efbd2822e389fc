"""Read where an estimator is heading, from its errors at budgets that grow fourfold, over several seeds."""

import dataclasses

import numpy as np
from scipy.special import stdtrit

from evaluators.checks.mistakes import LAST_VISIT, Limit
from evaluators.checks.verdict import Verdict
from evaluators.numerics.arrays import Floats, rms

GROWTH = 4
_NEGLIGIBLE = 0.002  # Of the values' size. Monte Carlo that drops a faded tail is off by less.


@dataclasses.dataclass(frozen=True, eq=False)
class Trend:
    """Errors by budget, seed and judged state, with what is needed to interpret them.

    Attributes:
        floor: Each state's Cramer-Rao RMS error at the largest budget.
        size: The size of the true values.
        horizon: The longest expected discounted duration. With steps of 1/n, the slowest in common use,
            TD's bias falls as budget ** (-1 / horizon).
        gaps: The limit of each mistake, less the true values.
    """

    errors: Floats
    floor: Floats
    size: float
    horizon: float
    gaps: list[Limit]

    def verdict(self) -> tuple[Verdict, tuple[str, ...]]:
        """Return the verdict and, for a wrong limit, the mistakes that explain it."""
        error, fits, jitters = rms(self.errors[-1]), self._fits(), self._jitters()
        informative, bias = error < self.size / 4, self.errors[-1].mean(axis=0)
        suspects = tuple(dict.fromkeys(limit.mistake for limit in fits))
        if jitters and rms(bias) < (1 if suspects else 2) * rms(self.errors[-1] - bias):
            return Verdict.STALLS, ()  # A constant step has a bias of its own, but a smaller one than its noise.
        if fits and self._stays_at(fits[0]):
            return Verdict.WRONG_LIMIT, suspects
        if not self._is_biased():
            shrinks = error < max(0.7 * rms(self.errors[-3]), 2 * rms(self.floor), _NEGLIGIBLE * self.size)
            return Verdict.CONVERGES if shrinks and informative and not (fits or jitters) else Verdict.INCONCLUSIVE, ()

        # Biased for now. That is no fault if the bias is on its way to zero.
        early, middle, late = self.errors[-3:] @ (bias / np.linalg.norm(bias))
        slowest = GROWTH ** (1 / self.horizon) - 1
        approaching = self._approaching(early, middle, late)
        speeding_up = approaching and self._range((middle - late) - (early - middle))[0] > 0
        if not speeding_up and self._range(late)[0] > 1.5 * self._range(middle - late)[1] / slowest:
            return Verdict.WRONG_LIMIT, suspects  # Even the slowest right estimator would be moving faster.
        falls = np.log(np.abs([early.mean() / middle.mean(), middle.mean() / late.mean()]) + 1e-300)
        steady = falls[1] > max(0.5 * falls[0], 0.5 * np.log1p(slowest))
        return Verdict.CONVERGES if approaching and steady and informative and not fits else Verdict.INCONCLUSIVE, ()

    def rate(self) -> float:
        """Return the power of the budget that the RMS error follows, over the three largest budgets."""
        first, last = rms(self.errors[-3]), rms(self.errors[-1])
        return float(np.log(last / first) / np.log(GROWTH**2)) if first and last else np.nan

    def exposed(self) -> set[str]:
        """Return the mistakes whose usual forms would all have stood out from the noise."""
        visible = 3 * max(rms(self.errors[-1] - self.errors[-1].mean(axis=0)), rms(self.floor))
        visible = max(visible, rms(self.errors[-1]), 2 * _NEGLIGIBLE * self.size)
        usual = [gap for gap in self.gaps if gap.usual]
        return {gap.mistake for gap in usual} - {gap.mistake for gap in usual if not rms(gap.values) > visible}

    def _range(self, samples: Floats, miss: float = 0.01) -> tuple[float, float]:
        """Return one-sided confidence limits for the mean of one number over the seeds."""
        margin = -stdtrit(len(samples) - 1, miss) * samples.std(ddof=1) / np.sqrt(len(samples))
        return float(samples.mean() - margin), float(samples.mean() + margin)

    def _is_biased(self) -> bool:
        last = self.errors[-1]
        seeds, states = last.shape
        spread = np.maximum(last.std(axis=0, ddof=1), self.floor) / np.sqrt(seeds)
        allowed = -stdtrit(seeds - 1, 0.0025 / states) * spread + _NEGLIGIBLE * self.size
        return bool((np.abs(last.mean(axis=0)) > allowed).any())

    def _approaching(self, early: Floats, middle: Floats, late: Floats) -> bool:
        return max(self._range(middle - late)[0], self._range(early - late)[0]) > 0

    def _jitters(self) -> bool:
        """Whether the noise neither shrinks nor freezes. A slowly decaying step keeps its noise, but frozen."""
        noise = self.errors - self.errors.mean(axis=1, keepdims=True)
        last = rms(noise[-1])
        flat = rms(noise[-2:]) > 0.7 * rms(noise[:2]) and last > 0.6 * rms(noise[-3])
        return flat and last > 2 * rms(self.floor) + 1e-9 * self.size and rms(noise[-1] - noise[-2]) > 0.9 * last

    def _fits(self) -> list[Limit]:
        """Return the limits that fit the estimates far better than the truth does, best first."""
        fits, last = [], self.errors[-1]
        for limit in self.gaps:
            if limit.mistake == LAST_VISIT and self._jitters():
                continue  # A constant step favours late visits by its nature.
            errors, gap = (_centred(x) if limit.drifts else x for x in (last, limit.values))
            if not rms(gap) > max(_NEGLIGIBLE * self.size, rms(self.floor)):
                continue
            misfit, noise, close = self._misfit(errors, gap)
            # Slow estimators and many mistakes all shift every value alike, so the pattern must fit as well.
            close &= self._misfit(_centred(errors), _centred(gap))[2]
            if close and misfit < 0.6 * rms(errors.mean(axis=0)) and self._range(errors @ gap, 2e-4)[0] > 0:
                fits.append((misfit, noise, limit))
        fits.sort(key=lambda fit: fit[0])
        return [limit for misfit, noise, limit in fits if misfit <= 1.25 * fits[0][0] + noise]

    def _misfit(self, errors: Floats, gap: Floats) -> tuple[float, float, bool]:
        bias = errors.mean(axis=0)
        misfit, noise = rms(bias - gap), rms(errors - bias) / np.sqrt(len(errors) - 1)
        return misfit, noise, misfit <= 0.25 * rms(gap) + 2 * noise + _NEGLIGIBLE * self.size

    def _stays_at(self, limit: Limit) -> bool:
        """Whether the estimates rest at this limit, and are not just passing it on their way to the truth."""
        pattern = _centred(limit.values)  # The common level is left out: it can move too slowly to tell.
        if rms(pattern) <= _NEGLIGIBLE * self.size:
            return False
        middle, late = self.errors[-2:] @ pattern / (pattern @ pattern)
        least_fall, most_fall = self._range(middle - late)
        return self._range(late, 2e-4)[0] > 0.25 and least_fall <= 0 and most_fall < 0.6


def _centred(values: Floats) -> Floats:
    return np.asarray(values - values.mean(axis=-1, keepdims=True))
