"""One run of a study: every method on one seed. A method that breaks down costs only its own results."""

import dataclasses
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from evaluators.checks.foreign import BrokenEstimatorError, UserEstimator, call_estimator
from evaluators.estimators.driver import Driver
from evaluators.estimators.estimate import ActionEstimate, Estimate
from evaluators.numerics.arrays import Floats
from evaluators.sampling.budget import Budget
from evaluators.sampling.source import Source
from evaluators.studies.methods import Method

_WARM_UP_STEPS = 300  # Past the default step rule's first epoch.
_DIVERGED = 1e100  # No value is this large, and its square can still be summed.
_WARM: set[tuple[str, int]] = set()


@dataclasses.dataclass(frozen=True)
class Run:
    """One seed's results, by label.

    Attributes:
        tables, seconds: The table and the time so far, at each checkpoint that the method reached.
        estimates: Our estimators' results in full, if they were asked for.
        failures: What went wrong with a method.
    """

    tables: dict[str, list[Floats]]
    seconds: dict[str, list[float]]
    estimates: dict[str, Estimate | ActionEstimate] = dataclasses.field(default_factory=dict)
    failures: dict[str, str] = dataclasses.field(default_factory=dict)


@dataclasses.dataclass(frozen=True)
class Plan:
    """What each run does."""

    gamma: float
    methods: list[Method]
    marks: list[int]

    def run(self, source: Source, seed: int, in_full: bool, progress: Callable[[float], None] = lambda _: None) -> Run:
        """Run every method. An error in the source is raised, since no method is to blame."""
        run = Run({method.label: [] for method in self.methods}, {method.label: [] for method in self.methods})
        if any(method.make for method in self.methods):
            self._warm_up(source)
            self._run_ours(run, source, seed, in_full, progress)
        for method in self.methods:
            if method.function:
                self._run_theirs(run, method.label, method.function, source, seed)
        return run

    def _run_ours(self, run: Run, source: Source, seed: int, in_full: bool, progress: Callable[[float], None]) -> None:
        estimators = {method.label: method.make(source, self.gamma) for method in self.methods if method.make}
        driver = Driver(
            source, self.gamma, Budget(self.marks[-1]), list(estimators.values()), is_counting=in_full, in_study=True
        )
        for _ in driver.run(seed, self.marks, progress):
            for label, estimator in estimators.items():
                if estimator not in driver.failures:
                    start = time.perf_counter()
                    run.tables[label].append(estimator.table()[0])
                    run.seconds[label].append(driver.seconds[estimator] + time.perf_counter() - start)
        for label, estimator in estimators.items():
            if error := driver.failures.get(estimator):
                run.failures[label] = f"The method {label} raised {type(error).__name__}: {error} (seed={seed})"
            elif in_full:
                result: Any = driver.result(estimator, {}, intervals=True)
                run.estimates[label] = dataclasses.replace(result, method=label)

    def _run_theirs(self, run: Run, label: str, function: UserEstimator, source: Source, seed: int) -> None:
        assert source.behaviour is not None
        for mark in self.marks:
            start = time.perf_counter()
            try:
                values = call_estimator(function, source.env(), source.spaces, source.behaviour, self.gamma, mark, seed)
            except BrokenEstimatorError as error:
                run.failures[label] = f"The method {label} {error}"
                return
            if (np.abs(values) > _DIVERGED).any():
                run.failures[label] = f"The method {label} diverged (steps={mark}, seed={seed})"
                return
            run.tables[label].append(values)
            run.seconds[label].append(time.perf_counter() - start)

    def _warm_up(self, source: Source) -> None:
        """Load each method's compiled code, once in each process, so that the loading is not timed."""
        for method in self.methods:
            if method.make and (key := (method.description, source.spaces.n_states)) not in _WARM:
                estimator = method.make(source, self.gamma)
                driver = Driver(
                    source, self.gamma, Budget(_WARM_UP_STEPS), [estimator], is_counting=False, in_study=True
                )
                for _ in driver.run(0, [_WARM_UP_STEPS]):
                    estimator.table()
                _WARM.add(key)
