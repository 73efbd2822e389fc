"""The numbers of a study: errors summed over runs, the floor, and the progress of DP's sweeps."""

from __future__ import annotations

import dataclasses
import time
from typing import Any

import numpy as np

from evaluators.exact.evaluation import Evaluation, evaluate
from evaluators.exact.iterative_evaluation import limited_sweeps
from evaluators.models.problem import Problem
from evaluators.numerics.arrays import Flags, Floats, frozen, rms
from evaluators.numerics.graph import reachable
from evaluators.statistics.floors import floor_and_visits
from evaluators.studies.result import Curve, SweepCurve


def scored_states(exact: Evaluation) -> Flags:
    """Return the states that errors are measured over, at every budget: those where the policy comes to act."""
    chain = exact.problem.process.chain
    reached = reachable(chain.offsets, chain.targets, chain.weights > 0, exact.model.starts > 0)
    acting = reached & ~exact.model.over
    return acting if acting.any() else reached


@dataclasses.dataclass(frozen=True, eq=False)
class Tally:
    """Sums over one method's runs, by checkpoint and entry. Immutable, so Ctrl-C cannot leave half a run.

    A run that failed has NaN errors from then on, and so do the figures over all runs: without it they would flatter.
    """

    truth: Floats  # V or Q.
    scored: Flags  # By state.
    initial: Floats
    checkpoints: int
    sums: Any = 0.0
    squares: Any = 0.0
    final_sums: Any = 0.0
    final_counts: Any = 0
    errors: tuple[Floats, ...] = ()
    seconds: tuple[Floats, ...] = ()

    @property
    def runs(self) -> int:
        """The number of runs so far."""
        return len(self.errors)

    def plus(self, tables: list[Floats], spent: list[float]) -> Tally:
        """Return the tally with one more run, given its tables and times at the checkpoints that it reached."""
        by_state = self.truth[self.scored]
        available = ~np.isneginf(by_state)  # An action that a state lacks has no error.
        truth = by_state[available]
        errors = np.full((self.checkpoints, truth.size), np.nan)
        for row, table in zip(errors, tables, strict=False):
            row[:] = np.where(np.isnan(table), self.initial, table)[self.scored][available] - truth
        seconds = np.pad(np.array(spent, np.float64), (0, self.checkpoints - len(spent)), constant_values=np.nan)
        final = np.full(len(self.truth), np.nan)
        if len(tables) == self.checkpoints:
            by_action = tables[-1].reshape(len(final), -1)  # A table of V has one column.
            final = np.fmax.reduce(np.where(np.isneginf(by_action), np.nan, by_action), axis=1)
        has_estimate = self.scored & ~np.isnan(final)
        return dataclasses.replace(
            self,
            sums=self.sums + errors,
            squares=self.squares + errors**2,
            final_sums=self.final_sums + np.where(has_estimate, final, 0.0),
            final_counts=self.final_counts + has_estimate,
            errors=(*self.errors, np.sqrt(np.mean(errors**2, axis=1))),
            seconds=(*self.seconds, seconds),
        )

    def curve(self) -> Curve:
        """Split the mean squared error into squared bias and variance, which add up to it."""
        mse = self.squares.mean(axis=1) / self.runs
        with np.errstate(invalid="ignore", divide="ignore"):
            variance = (self.squares - self.sums**2 / self.runs).mean(axis=1) / (self.runs - 1 or np.nan)
            mean_values = self.final_sums / self.final_counts
        variance = np.clip(variance, 0.0, mse)
        by_run = (np.array(self.errors), np.array(self.seconds))
        return Curve(*map(frozen, (*by_run, mse, mse - variance, variance, mean_values)))


def floor_curve(exact: Evaluation, marks: list[int]) -> Floats:
    """Return the RMS floor at each budget, over the states that it should visit; NaN while those are too few."""
    floor, visits = floor_and_visits(exact, marks[-1])

    def at(share: float) -> float:
        seen = visits * share >= 1
        return rms(floor[seen]) / share**0.5 if visits[seen].sum() >= 0.9 * marks[-1] else np.nan

    return frozen(np.array([at(mark / marks[-1]) for mark in marks]))


def sweep_curve(exact: Evaluation, scored: Flags) -> SweepCurve:
    """Time textbook sweeps and the solver. Sweeps are recorded at numbers that grow by about a tenth."""
    points: list[tuple[int, float, float]] = []
    next(limited_sweeps(exact))  # Loading compiled code is not part of the time.
    spent, clock = 0.0, time.perf_counter()
    for sweep in limited_sweeps(exact):
        spent += time.perf_counter() - clock
        if not points or sweep.number >= 1.1 * points[-1][0]:
            points.append((sweep.number, rms(sweep.values[scored] - exact.values[scored]), spent))
        clock = time.perf_counter()
    evaluate(Problem(exact.model, exact.policy, exact.gamma))  # A new one, so that reducing it is timed too.
    solver_seconds = time.perf_counter() - clock
    numbers, errors, seconds = (frozen(np.array(column, np.float64)) for column in zip(*points, strict=True))
    return SweepCurve(numbers, errors, seconds, solver_seconds, exact.error_bound)
