"""The error of one method, or of DP, as its work goes on."""

import dataclasses

import numpy as np
lazy from scipy.special import stdtrit

from evaluators.numerics.arrays import Flags, Floats

LEVEL = 0.95  # Of the intervals for bias, and of the ranks.


@dataclasses.dataclass(frozen=True, eq=False)
class Curve:
    """One method's results. Errors are over the scored states, each at its initial value until visited.

    Attributes:
        errors, seconds: The RMS error and the time so far, sampling included, by run and checkpoint.
        own_seconds: The part of that time which is not the shared sampling. NaN in files before version 3.
        mse, squared_bias, variance: By checkpoint. The last two add up to the first; one run cannot tell
            them apart, and then they are NaN. From few runs the second is mostly noise: see `bias_interval`.
        mean_values: Each state's final estimate, averaged over the runs.
        floor: The RMS floor that applies to this method, by checkpoint; NaN where none does.
        diverged: Whether each run had diverged by each checkpoint. Its errors are NaN from then on.
    """

    errors: Floats
    seconds: Floats
    own_seconds: Floats
    mse: Floats
    squared_bias: Floats
    variance: Floats
    mean_values: Floats
    floor: Floats
    diverged: Flags

    @property
    def diverged_runs(self) -> int:
        """The number of runs that diverged."""
        return int(self.diverged[:, -1].sum())

    def bias_interval(self, rounding: float) -> tuple[Floats, Floats]:
        """Return a 95% interval for the RMS bias, by checkpoint: |mean error| +/- t * std dev / sqrt(runs).

        The mean error over the runs is the bias plus noise, so their sizes differ by at most the size of that noise.
        Student's t bounds it, even if all the states err together.
        """
        runs = len(self.errors)
        mean_error = np.sqrt(self.squared_bias + self.variance / runs)
        # Runs that all miss a rare event agree with each other. No unbiased method really varies less than its floor.
        deviation = np.fmax(np.sqrt(self.variance), self.floor)
        radius = stdtrit(runs - 1, (1 + LEVEL) / 2) * deviation / np.sqrt(runs) + rounding
        return np.maximum(mean_error - radius, 0.0), mean_error + radius


@dataclasses.dataclass(frozen=True, eq=False)
class SweepCurve:
    """The RMS error and the time of textbook DP after some of its sweeps; and how the solver did."""

    sweeps: Floats
    errors: Floats
    seconds: Floats
    solver_seconds: float
    error_bound: float


def never_backwards(seconds: Floats) -> Floats:
    """Return times by checkpoint, each cut to the least of those after it.

    Less work takes no longer. If it seemed to, the machine was busy or code was loading, which only ever adds time.
    """
    least = np.fmin.accumulate(seconds[..., ::-1], axis=-1)[..., ::-1]
    return np.where(np.isnan(seconds), np.nan, least)
