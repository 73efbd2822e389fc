"""The error of one method, or of DP, as its work goes on."""

import dataclasses

import numpy as np

from evaluators.numerics.arrays import Flags, Floats


@dataclasses.dataclass(frozen=True, eq=False)
class Curve:
    """One method's results. Errors are over the scored states, each at its initial value until visited.

    Attributes:
        errors, seconds: The RMS error and the time so far, sampling included, by run and checkpoint.
        mse, squared_bias, variance: By checkpoint. The last two add up to the first; one run cannot tell
            them apart, and then they are NaN.
        mean_values: Each state's final estimate, averaged over the runs.
        floor: The RMS floor that applies to this method, by checkpoint; NaN where none does.
        diverged: Whether each run had diverged by each checkpoint. Its errors are NaN from then on.
    """

    errors: Floats
    seconds: Floats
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
