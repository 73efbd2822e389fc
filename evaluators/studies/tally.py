"""The numbers of a study: errors summed over runs, the floor, and the progress of DP's sweeps."""

from __future__ import annotations

import dataclasses
import time
from typing import Any

import numpy as np

from evaluators.arrays import Flags, Floats, frozen
from evaluators.exact.evaluation import Evaluation, dynamic_programming
from evaluators.exact.floor import floor_and_visits
from evaluators.exact.sweeps import limited_sweeps
from evaluators.studies.result import Curve, SweepCurve


def rms_of_known(errors: Floats) -> Any:
    """Return the root mean square along the last axis, leaving out NaN."""
    with np.errstate(invalid="ignore", over="ignore"):
        return np.sqrt(np.nansum(errors**2, axis=-1) / (~np.isnan(errors)).sum(axis=-1))


@dataclasses.dataclass(frozen=True, eq=False)
class Tally:
    """Sums over one method's runs, by checkpoint and state. Immutable, so Ctrl-C cannot leave half a run."""

    truth: Floats
    acting: Flags  # Elsewhere, whatever a user's function leaves in its table is no estimate.
    counts: Any = 0
    sums: Any = 0.0
    squares: Any = 0.0
    errors: tuple[Floats, ...] = ()
    seconds: tuple[Floats, ...] = ()

    @property
    def runs(self) -> int:
        """The number of runs so far."""
        return len(self.errors)

    def plus(self, values: Floats, seconds: Floats) -> Tally:
        """Return the tally with one more run."""
        errors = np.where(self.acting, values - self.truth, np.nan)
        known = np.where(np.isnan(errors), 0.0, errors)
        return dataclasses.replace(
            self,
            counts=self.counts + ~np.isnan(errors),
            sums=self.sums + known,
            squares=self.squares + known**2,
            errors=(*self.errors, rms_of_known(errors)),
            seconds=(*self.seconds, seconds),
        )

    def curve(self) -> Curve:
        """Split the mean squared error into squared bias and variance, which add up to it."""
        with np.errstate(invalid="ignore", divide="ignore"):
            total, means = self.counts.sum(axis=1), self.sums / self.counts
            mse = self.squares.sum(axis=1) / total
            spread = (self.squares - self.sums * means) / (self.counts - 1)  # Each state's unbiased variance.
            repeated = self.counts * (self.counts > 1)
            variance = np.where(repeated > 0, spread * repeated, 0.0).sum(axis=1) / repeated.sum(axis=1)
        variance = np.clip(variance, 0.0, mse)
        parts = (
            np.array(self.errors),
            np.array(self.seconds),
            mse,
            mse - variance,
            variance,
            self.truth + means[-1],
        )
        return Curve(*map(frozen, parts))


def floor_curve(exact: Evaluation, marks: list[int]) -> Floats:
    """Return the RMS floor at each budget, over the states that it should visit; NaN while those are too few."""
    floor, visits = floor_and_visits(exact, marks[-1])

    def at(share: float) -> float:
        seen = visits * share >= 1
        return float(rms_of_known(floor[seen]) / np.sqrt(share)) if visits[seen].sum() >= 0.9 * marks[-1] else np.nan

    return frozen(np.array([at(mark / marks[-1]) for mark in marks]))


def sweep_curve(exact: Evaluation) -> SweepCurve:
    """Time textbook sweeps and the solver. Sweeps are recorded at numbers that grow by about a tenth."""
    points: list[tuple[int, float, float]] = []
    next(limited_sweeps(exact))  # Loading compiled code is not part of the time.
    spent, clock = 0.0, time.perf_counter()
    for sweep in limited_sweeps(exact):
        spent += time.perf_counter() - clock
        if not points or sweep.number >= 1.1 * points[-1][0]:
            points.append((sweep.number, rms_of_known((sweep.values - exact.values)[~exact.model.over]), spent))
        clock = time.perf_counter()
    dynamic_programming(exact.model, exact.policy, gamma=exact.gamma)
    solver_seconds = time.perf_counter() - clock
    numbers, errors, seconds = (frozen(np.array(column, np.float64)) for column in zip(*points, strict=True))
    return SweepCurve(numbers, errors, seconds, solver_seconds, exact.error_bound)
