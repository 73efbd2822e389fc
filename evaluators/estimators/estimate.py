"""What every sampled estimator returns, and the loop that feeds estimators their chunks."""

from __future__ import annotations

import dataclasses
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from evaluators import arguments, display
from evaluators.arrays import Floats, Ints, frozen
from evaluators.models.model import Model
from evaluators.models.policy import Policy
from evaluators.models.process import RewardProcess
from evaluators.models.spaces import Spaces
from evaluators.sampling.chunk import CHUNK_STEPS, Chunk
from evaluators.sampling.rollouts import Stream, known_model, read_ahead, stream
from evaluators.statistics.counts import Counts
from evaluators.statistics.intervals import ErrorBars


class Consumer(Protocol):
    """Anything that takes chunks of transitions."""

    def update(self, chunk: Chunk) -> None:
        """Take the next transitions. How the stream is split into chunks changes no result."""


class Estimator(Consumer, Protocol):
    """An estimator in progress."""

    name: str
    bootstraps: bool  # Whether it learns step by step from its own values.

    def result(self) -> tuple[Floats, Floats]:
        """Return new arrays of values, NaN where there are no data, and of the samples behind each."""


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Estimate(display.Printable):
    """State values estimated from `steps` transitions.

    Attributes:
        values: The estimate of each state; NaN where there are no data.
        visits: How many samples each value rests on.
        checkpoints: The values after each of the requested numbers of steps.
        policy: The policy that was followed; None for logged data that names none.
        bootstraps: Whether the method learns step by step from its own values, as TD does.
    """

    method: str
    values: Floats
    visits: Ints
    steps: int
    gamma: float
    policy: Floats | None
    spaces: Spaces
    checkpoints: Mapping[int, Floats]
    bootstraps: bool
    _error_bars: ErrorBars | None
    _own_values: Floats  # What the error bars describe, even in a copy whose `values` were replaced.

    @property
    def has_intervals(self) -> bool:
        """Whether transitions were counted for `interval` and `check`."""
        return self._error_bars is not None

    @property
    def error_bars(self) -> ErrorBars:
        """What intervals and checks are computed from."""
        if self._error_bars is None:
            raise ValueError("this estimate was made with intervals=False, so it has no error bars")
        return self._error_bars

    def radius(self, miss: float) -> Floats:
        """Return half-widths that each miss the truth with probability at most `miss`, or infinity."""
        return self.error_bars.radius(self._own_values, arguments.open_fraction(miss, "miss"))

    def interval(self, level: float = 0.95) -> tuple[Floats, Floats]:
        """Return `(low, high)` for each state, or (-inf, inf) where the data cannot support an interval."""
        radius = self.radius(1 - arguments.open_fraction(level, "level"))
        centre = np.where(np.isfinite(radius), self.values, 0.0)
        return centre - radius, centre + radius

    def __str__(self) -> str:
        title = f"{self.method} at gamma {self.gamma:.12g}, from {self.steps:,} steps"
        return f"{title}\n{display.value_grid(self.values, self.spaces)}"


def estimate(
    make: Callable[[Spaces, float], Estimator],
    source: Any,
    policy: Policy,
    gamma: float,
    steps: int | None,
    seed: int | None,
    checkpoints: Iterable[int],
    intervals: bool,
) -> Estimate:
    """Run one estimator over a source. All the public estimators share these arguments."""
    gamma = arguments.fraction(gamma, "gamma")
    chunks = stream(source, policy, steps=steps, seed=seed)
    model = known_model(source) if gamma == 1 and chunks.policy is not None else None
    if model is not None and chunks.policy is not None:
        RewardProcess.of(model, chunks.policy).solvable(model, gamma)
    estimator, marks = make(chunks.spaces, gamma), checked_checkpoints(checkpoints, chunks.steps)
    consumers: list[Consumer] = [estimator]
    counts: Counts | None = estimator if isinstance(estimator, Counts) else None
    if counts is None and (intervals or (gamma == 1 and model is None)):
        consumers.append(counts := Counts(chunks.spaces))
    # Only the simulator runs without the interpreter's lock; a user's env stays on the user's thread.
    supply = read_ahead(chunks) if isinstance(source, Model) and chunks.steps > 4 * CHUNK_STEPS else chunks
    history = {mark: frozen(estimator.result()[0]) for mark, _ in feed(supply, consumers, marks)}
    if counts and gamma == 1 and model is None:
        counts.model(gamma).refuse_endless()
    return conclude(estimator, chunks, gamma, ErrorBars(counts, gamma) if counts and intervals else None, history)


def conclude(
    estimator: Estimator, chunks: Stream, gamma: float, bars: ErrorBars | None, history: Mapping[int, Floats]
) -> Estimate:
    """Wrap up an estimator that has been fed a whole stream."""
    values, visits = estimator.result()
    values, samples = frozen(values), frozen(visits.astype(np.int64))
    task = (chunks.steps, gamma, chunks.policy, chunks.spaces)
    return Estimate(estimator.name, values, samples, *task, history, estimator.bootstraps, bars, values)


def checked_checkpoints(checkpoints: Iterable[int], steps: int) -> list[int]:
    """Return the distinct checkpoints in order."""
    if not isinstance(checkpoints, Iterable):
        raise TypeError(f"checkpoints must be a sequence of step counts; got {checkpoints!r}")
    marks = sorted({arguments.count(mark, "each checkpoint") for mark in checkpoints})
    if marks and marks[-1] > steps:
        raise ValueError(f"the checkpoint {marks[-1]:,} is past the budget of {steps:,} steps")
    return marks


def feed(chunks: Iterable[Chunk], consumers: Sequence[Consumer], marks: Sequence[int]) -> Iterator[tuple[int, Floats]]:
    """Give every chunk to every consumer, pausing at each mark.

    Yields the mark, and the seconds spent so far: by each consumer and, last, on sampling.
    """
    seconds, done, ahead = np.zeros(len(consumers) + 1), 0, list(reversed(marks))
    clock = time.perf_counter()
    for chunk in map(Chunk.unsigned, chunks):
        seconds_per_step = (time.perf_counter() - clock) / chunk.steps
        while chunk.steps:
            size = min(chunk.steps, ahead[-1] - done) if ahead else chunk.steps
            piece, chunk, done = chunk.part(0, size), chunk.part(size), done + size
            seconds[-1] += size * seconds_per_step
            for k, consumer in enumerate(consumers):
                clock = time.perf_counter()
                consumer.update(piece)
                seconds[k] += time.perf_counter() - clock
            if ahead and ahead[-1] == done:
                yield ahead.pop(), seconds.copy()
        clock = time.perf_counter()
