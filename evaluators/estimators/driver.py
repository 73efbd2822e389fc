"""The one loop that feeds estimators, for a single call and for a study."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from evaluators import arguments
from evaluators.estimators.estimate import Checkpoints
from evaluators.estimators.estimator import Estimator, Result
from evaluators.models.policy import Policy
from evaluators.models.spaces import Spaces
from evaluators.numerics.arrays import Floats, frozen
from evaluators.sampling.chunk import Chunk
from evaluators.sampling.source import Source, SourceLike
from evaluators.statistics.counts import Counts
from evaluators.statistics.intervals import ErrorBars


def estimate(
    make: Callable[[Spaces, float], Estimator[Result]],
    source: SourceLike,
    policy: Policy,
    gamma: float,
    steps: int | None,
    seed: int | None,
    checkpoints: Iterable[int],
    intervals: bool,
) -> Result:
    """Run one estimator over a source. All the public estimators share these arguments."""
    gamma = arguments.fraction(gamma, "gamma")
    origin = Source.of(source, policy)
    steps = origin.budget(steps)
    marks = checked_checkpoints(checkpoints, steps)
    estimator = make(origin.spaces, gamma)
    estimator.admit(origin, gamma, steps)
    # At gamma 1, only the counts can show an endless loop where there is no model, or break ties between actions.
    needs_counts = gamma == 1 and (estimator.is_optimal or origin.model is None)
    driver = Driver(origin, gamma, steps, [estimator], is_counting=intervals or needs_counts)
    history = {mark: frozen(estimator.table()[0]) for mark in driver.run(seed, marks)}
    if gamma == 1 and origin.model is None:
        driver.error_bars.counted.refuse_endless()
    return driver.result(estimator, history, intervals)


def checked_checkpoints(checkpoints: Iterable[int], steps: int) -> list[int]:
    """Return the distinct checkpoints in order."""
    if not isinstance(checkpoints, Iterable):
        raise TypeError(f"checkpoints must be a sequence of step counts; got {checkpoints!r}")
    marks = sorted({arguments.count(mark, "each checkpoint") for mark in checkpoints})
    if marks and marks[-1] > steps:
        raise ValueError(f"the checkpoint {marks[-1]:,} is past the budget of {steps:,} steps")
    return marks


class Driver:
    """Gives the same transitions to several estimators.

    Attributes:
        seconds: The time that each estimator has taken so far, with all the time of sampling.
        failures: In a study, what each estimator that broke down has raised. The others go on.
    """

    def __init__(
        self,
        source: Source,
        gamma: float,
        steps: int,
        estimators: Sequence[Estimator[Any]],
        *,
        is_counting: bool,
        in_study: bool = False,
    ) -> None:
        self._source = source
        self._gamma = gamma
        self._steps = steps
        self._in_study = in_study
        self.seconds = dict.fromkeys(estimators, 0.0)
        self.failures: dict[Estimator[Any], Exception] = {}
        shared = next((estimator.counts for estimator in estimators if estimator.counts), None)
        self._counts = Counts(source.spaces) if is_counting and not shared else None
        self.error_bars = ErrorBars(shared or self._counts or Counts(source.spaces), gamma)

    def run(
        self, seed: int | None, marks: Sequence[int], progress: Callable[[float], None] = lambda _: None
    ) -> Iterator[int]:
        """Feed every step, and pause to yield each of the marks when that many are done."""
        ahead = list(reversed(marks))
        done = 0
        clock = time.perf_counter()
        # A study times its sampling, and leaves the other cores to its other runs.
        for chunk in map(Chunk.unsigned, self._source.chunks(self._steps, seed, overlap=not self._in_study)):
            seconds_per_step = (time.perf_counter() - clock) / chunk.steps
            while chunk.steps:
                size = min(chunk.steps, ahead[-1] - done) if ahead else chunk.steps
                self._feed(chunk.part(0, size), size * seconds_per_step)
                chunk = chunk.part(size)
                done += size
                if ahead and ahead[-1] == done:
                    yield ahead.pop()
            progress(done / self._steps)
            clock = time.perf_counter()

    def result(self, estimator: Estimator[Result], history: Mapping[int, Floats], intervals: bool) -> Result:
        """Wrap up an estimator that has been fed every step."""
        table, visits = estimator.table()
        return estimator.result(
            frozen(table),
            lambda: self.error_bars.counted,
            method=estimator.name,
            visits=frozen(visits.astype(np.int64)),
            steps=self._steps,
            gamma=self._gamma,
            spaces=self._source.spaces,
            behaviour=self._source.behaviour,
            bootstraps=estimator.bootstraps,
            checkpoints=Checkpoints(history),
            _error_bars=self.error_bars if intervals else None,
        )

    def _feed(self, chunk: Chunk, sampling_seconds: float) -> None:
        if self._counts:
            self._counts.update(chunk)
        for estimator in self.seconds:
            if estimator in self.failures:
                continue
            start = time.perf_counter()
            try:
                estimator.update(chunk)
            except Exception as error:  # A step_size function is the user's code, and can raise anything.
                if not self._in_study:
                    raise
                self.failures[estimator] = error
            self.seconds[estimator] += sampling_seconds + time.perf_counter() - start
