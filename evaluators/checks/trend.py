"""Read where an estimator is heading, from its errors at budgets that grow fourfold, over several seeds."""

import dataclasses

import numpy as np
from scipy.special import stdtrit

from evaluators.checks.mistakes import LAST_VISIT, Limit
from evaluators.checks.verdict import Verdict
from evaluators.numerics.arrays import Floats, rms

GROWTH = 4  # From one budget to the next. At the best possible rate, that halves the error.

# Shares of the values' size.
_NEGLIGIBLE = 0.002  # Monte Carlo that drops a faded tail is off by less.
_INFORMATIVE = 0.25  # A larger error is too far from the truth to pass, whatever its trend.
ROUNDING = 1e-9  # Less is floating-point error, and not sampling noise.

# The chances that a test over the seeds errs.
_MISS = 0.01  # For each one-sided confidence limit.
_BLAME_MISS = 2e-4  # Stricter, because every form of every mistake gets a try.
_BIAS_MISS = 0.0025  # For each tail, shared among the states.

# The rest are not derived from theory, so each comment says what its threshold separates.
_SHRUNK = 0.7  # An error that falls from one that stays, as a share of its size two budgets earlier.
_NEAR_FLOOR = 2  # Error that sampling explains from error that it does not, in Cramer-Rao floors.
_STILL_NOISY = 0.6  # Noise that lasts from noise that fades at the end, as a share of that two budgets earlier.
_FRESH_NOISE = 0.9  # Change between budgets over the noise: 0 if the noise is frozen, and sqrt(2) if drawn afresh.
_STALL_BIAS = 2  # A constant step's own bias from a wrong limit, as a multiple of the noise.
_SUSPECT_STALL_BIAS = 1  # The same, where a known mistake would explain the bias too.
_TOO_SLOW = 1.5  # A bias that stays from one that fades, as a multiple of what the slowest right estimator has left.
_STEADY = 0.5  # A fall that goes on from one that levels off, as a share of the previous and the slowest fall.
_VISIBLE = 3  # A mistake that would stand out from one that would hide, as a multiple of the noise.
_VISIBLE_NEGLIGIBLES = 2  # The same where there is little noise, as a multiple of a negligible error.
_CLOSE_SHARE = 0.25  # Estimates at a limit from those elsewhere, as a share of its distance from the truth...
_CLOSE_STANDARD_ERRORS = 2  # ...with this allowance for noise.
_BETTER_FIT = 0.6  # A limit that explains the bias from one that does not, as a share of the truth's misfit.
_TIED_FIT = 1.25  # Limits that fit about as well as the best from the rest, as a multiple of its misfit.
_LEAST_POSITION = 0.25  # Estimates that show a limit's pattern from those that do not: 0 is the truth, 1 the limit.
_MOST_FALL = 0.6  # Estimates at rest from those that may be passing through, on the same scale.

_TINY = 1e-300  # Keeps a logarithm finite.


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
        error = rms(self.errors[-1])
        bias = self.errors[-1].mean(axis=0)
        informative = error < _INFORMATIVE * self.size
        fits = self._fits()
        suspects = tuple(dict.fromkeys(limit.mistake for limit in fits))
        jitters = self._jitters()
        stall_bias = _SUSPECT_STALL_BIAS if suspects else _STALL_BIAS
        if jitters and rms(bias) < stall_bias * rms(self.errors[-1] - bias):
            return Verdict.STALLS, ()
        if fits and self._stays_at(fits[0]):
            return Verdict.WRONG_LIMIT, suspects
        if not self._is_biased():
            small = max(_SHRUNK * rms(self.errors[-3]), _NEAR_FLOOR * rms(self.floor), _NEGLIGIBLE * self.size)
            converges = error < small and informative and not (fits or jitters)
            return Verdict.CONVERGES if converges else Verdict.INCONCLUSIVE, ()

        # Biased for now. That is no fault if the bias is on its way to zero.
        direction = bias / np.linalg.norm(bias)
        early, middle, late = self.errors[-3:] @ direction
        slowest = GROWTH ** (1 / self.horizon) - 1  # The least fall between budgets, over the bias that is left.
        approaching = self._approaching(early, middle, late)
        speeding_up = approaching and _lower_limit((middle - late) - (early - middle)) > 0
        if not speeding_up and _lower_limit(late) > _TOO_SLOW * _upper_limit(middle - late) / slowest:
            return Verdict.WRONG_LIMIT, suspects  # Even the slowest right estimator would be moving faster.
        ratios = np.abs([early.mean() / middle.mean(), middle.mean() / late.mean()])
        earlier_fall, later_fall = np.log(ratios + _TINY)
        steady = later_fall > _STEADY * max(earlier_fall, np.log1p(slowest))
        converges = approaching and steady and informative and not fits
        return Verdict.CONVERGES if converges else Verdict.INCONCLUSIVE, ()

    def rate(self) -> float:
        """Return the power of the budget that the RMS error follows, over the three largest budgets."""
        first, last = rms(self.errors[-3]), rms(self.errors[-1])
        return float(np.log(last / first) / np.log(GROWTH**2)) if first and last else np.nan

    def exposed(self) -> set[str]:
        """Return the mistakes whose usual forms would all have stood out from the noise."""
        last = self.errors[-1]
        noise = max(rms(last - last.mean(axis=0)), rms(self.floor))
        visible = max(_VISIBLE * noise, rms(last), _VISIBLE_NEGLIGIBLES * _NEGLIGIBLE * self.size)
        usual = [gap for gap in self.gaps if gap.usual]
        hidden = {gap.mistake for gap in usual if not rms(gap.values) > visible}
        return {gap.mistake for gap in usual} - hidden

    def _is_biased(self) -> bool:
        last = self.errors[-1]
        seeds, states = last.shape
        standard_error = np.maximum(last.std(axis=0, ddof=1), self.floor) / np.sqrt(seeds)
        critical_t = -stdtrit(seeds - 1, _BIAS_MISS / states)
        allowed = critical_t * standard_error + _NEGLIGIBLE * self.size
        return bool((np.abs(last.mean(axis=0)) > allowed).any())

    def _approaching(self, early: Floats, middle: Floats, late: Floats) -> bool:
        return max(_lower_limit(middle - late), _lower_limit(early - late)) > 0

    def _jitters(self) -> bool:
        """Whether the noise neither shrinks nor freezes. A slowly decaying step keeps its noise, but frozen."""
        noise = self.errors - self.errors.mean(axis=1, keepdims=True)
        last = rms(noise[-1])
        flat = rms(noise[-2:]) > _SHRUNK * rms(noise[:2]) and last > _STILL_NOISY * rms(noise[-3])
        above_floor = last > _NEAR_FLOOR * rms(self.floor) + ROUNDING * self.size
        fresh = rms(noise[-1] - noise[-2]) > _FRESH_NOISE * last
        return flat and above_floor and fresh

    def _fits(self) -> list[Limit]:
        """Return the limits that fit the estimates far better than the truth does, best first."""
        fits = []
        for limit in self.gaps:
            if limit.mistake == LAST_VISIT and self._jitters():
                continue  # A constant step favours late visits by its nature.
            errors = _centred(self.errors[-1]) if limit.drifts else self.errors[-1]
            gap = _centred(limit.values) if limit.drifts else limit.values
            if not rms(gap) > max(_NEGLIGIBLE * self.size, rms(self.floor)):
                continue
            misfit, noise, close = self._misfit(errors, gap)
            # Slow estimators and many mistakes all shift every value alike, so the pattern must fit as well.
            _, _, same_pattern = self._misfit(_centred(errors), _centred(gap))
            beats_truth = misfit < _BETTER_FIT * rms(errors.mean(axis=0))
            if close and same_pattern and beats_truth and _lower_limit(errors @ gap, _BLAME_MISS) > 0:
                fits.append((misfit, noise, limit))
        if not fits:
            return []
        fits.sort(key=lambda fit: fit[0])
        least_misfit = fits[0][0]
        return [limit for misfit, noise, limit in fits if misfit <= _TIED_FIT * least_misfit + noise]

    def _misfit(self, errors: Floats, gap: Floats) -> tuple[float, float, bool]:
        """Return the mean estimate's distance from a limit, its standard error, and whether that is close."""
        bias = errors.mean(axis=0)
        misfit = rms(bias - gap)
        noise = rms(errors - bias) / np.sqrt(len(errors) - 1)
        allowed = _CLOSE_SHARE * rms(gap) + _CLOSE_STANDARD_ERRORS * noise + _NEGLIGIBLE * self.size
        return misfit, noise, misfit <= allowed

    def _stays_at(self, limit: Limit) -> bool:
        """Whether the estimates rest at this limit, and are not just passing it on their way to the truth."""
        pattern = _centred(limit.values)  # The common level is left out: it can move too slowly to tell.
        if rms(pattern) <= _NEGLIGIBLE * self.size:
            return False
        middle, late = self.errors[-2:] @ pattern / (pattern @ pattern)
        arrived = _lower_limit(late, _BLAME_MISS) > _LEAST_POSITION
        fall = middle - late
        return arrived and _lower_limit(fall) <= 0 and _upper_limit(fall) < _MOST_FALL


def _lower_limit(samples: Floats, miss: float = _MISS) -> float:
    return float(samples.mean() - _margin(samples, miss))


def _upper_limit(samples: Floats) -> float:
    return float(samples.mean() + _margin(samples, _MISS))


def _margin(samples: Floats, miss: float) -> float:
    """Return the distance from a mean over the seeds to its one-sided confidence limit, by Student's t."""
    critical_t = -stdtrit(len(samples) - 1, miss)
    return float(critical_t * samples.std(ddof=1) / np.sqrt(len(samples)))


def _centred(values: Floats) -> Floats:
    return np.asarray(values - values.mean(axis=-1, keepdims=True))
