"""One run of a study: every method on one seed. A method that breaks down costs only its own results."""

import dataclasses
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from evaluators.arrays import Floats
from evaluators.estimators.estimate import Consumer, Estimate, Estimator, conclude, feed
from evaluators.estimators.foreign import BrokenEstimatorError, call_estimator
from evaluators.models.model import spaces_of
from evaluators.models.model_env import as_env
from evaluators.sampling.chunk import Chunk
from evaluators.sampling.rollouts import stream
from evaluators.statistics.counts import Counts
from evaluators.statistics.intervals import ErrorBars
from evaluators.studies.methods import Method

_WARM_UP_STEPS = 300  # Past the default step rule's first epoch.
_DIVERGED = 1e100  # No value is this large, and its square can still be summed.
_WARM: set[tuple[str, int]] = set()


@dataclasses.dataclass(frozen=True)
class Run:
    """One seed's results, by label.

    Attributes:
        values, seconds: By checkpoint. Both are NaN at those that a method did not reach.
        estimates: Our estimators' results in full, if they were asked for.
        failures: What went wrong with a method.
    """

    values: dict[str, Floats]
    seconds: dict[str, Floats]
    estimates: dict[str, Estimate] = dataclasses.field(default_factory=dict)
    failures: dict[str, str] = dataclasses.field(default_factory=dict)


@dataclasses.dataclass(frozen=True)
class Plan:
    """What each run does. `policy_rows` may be one row for all states, which is cheaper to send to a worker."""

    policy_rows: Floats
    gamma: float
    methods: list[Method]
    marks: list[int]

    def run(self, source: Any, seed: int, in_full: bool, progress: Callable[[float], None] = lambda _: None) -> Run:
        """Run every method. An error in the source is raised, since no method is to blame."""
        spaces = spaces_of(source)
        policy = np.broadcast_to(self.policy_rows, (spaces.n_states, spaces.n_actions))
        run = Run(
            {method.label: np.full((len(self.marks), spaces.n_states), np.nan) for method in self.methods},
            {method.label: np.full(len(self.marks), np.nan) for method in self.methods},
        )
        if any(method.make for method in self.methods):
            self._warm_up(source, policy)
            self._run_ours(run, source, policy, seed, in_full, progress)
        for method in self.methods:
            if method.function:
                self._run_theirs(run, method, source, policy, seed)
        return run

    def _run_ours(
        self, run: Run, source: Any, policy: Floats, seed: int, in_full: bool, progress: Callable[[float], None]
    ) -> None:
        chunks = stream(source, policy, steps=self.marks[-1], seed=seed)
        guards = {m.label: _Guard(m.make(chunks.spaces, self.gamma)) for m in self.methods if m.make}
        counts = Counts(chunks.spaces)
        consumers: list[Consumer] = [*guards.values(), counts] if in_full else list(guards.values())
        for column, (_, spent) in enumerate(feed(_reporting(chunks, chunks.steps, progress), consumers, self.marks)):
            for own_seconds, (label, guard) in zip(spent, guards.items(), strict=False):
                start = time.perf_counter()
                if (values := guard.values()) is not None:
                    run.values[label][column] = values
                    run.seconds[label][column] = spent[-1] + own_seconds + time.perf_counter() - start
        bars = ErrorBars(counts, self.gamma)
        for label, guard in guards.items():
            if guard.failure:
                run.failures[label] = f"The method {label} raised {guard.failure} (seed={seed})"
            elif in_full:
                estimate = conclude(guard.estimator, chunks, self.gamma, bars, {})
                run.estimates[label] = dataclasses.replace(estimate, method=label)

    def _run_theirs(self, run: Run, method: Method, source: Any, policy: Floats, seed: int) -> None:
        assert method.function is not None
        for column, mark in enumerate(self.marks):
            start = time.perf_counter()
            try:
                values = call_estimator(method.function, as_env(source), policy, self.gamma, mark, seed)
            except BrokenEstimatorError as error:
                run.failures[method.label] = f"The method {method.label} {error}"
                return
            if (np.abs(values) > _DIVERGED).any():
                run.failures[method.label] = f"The method {method.label} diverged (steps={mark}, seed={seed})"
                return
            run.values[method.label][column] = values
            run.seconds[method.label][column] = time.perf_counter() - start

    def _warm_up(self, source: Any, policy: Floats) -> None:
        """Load each method's compiled code, once in each process, so that the loading is not timed."""
        for method in self.methods:
            if method.make and (key := (method.description, len(policy))) not in _WARM:
                chunks = stream(source, policy, steps=_WARM_UP_STEPS, seed=0)
                guard = _Guard(method.make(chunks.spaces, self.gamma))
                for _ in feed(chunks, [guard], [chunks.steps]):
                    guard.values()
                _WARM.add(key)


class _Guard:
    """Stops feeding an estimator once it has raised."""

    def __init__(self, estimator: Estimator) -> None:
        self.estimator = estimator
        self.failure = ""

    def update(self, chunk: Chunk) -> None:
        self._attempt(lambda: self.estimator.update(chunk))

    def values(self) -> Any:
        return self._attempt(lambda: self.estimator.result()[0])

    def _attempt(self, work: Callable[[], Any]) -> Any:
        try:
            return None if self.failure else work()
        except Exception as error:  # A step_size function is the user's code, and can raise anything.
            self.failure = f"{type(error).__name__}: {error}"
            return None


def _reporting(chunks: Iterable[Chunk], steps: int, progress: Callable[[float], None]) -> Iterator[Chunk]:
    done = 0
    for chunk in chunks:
        yield chunk
        progress((done := done + chunk.steps) / steps)
