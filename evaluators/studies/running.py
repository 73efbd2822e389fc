"""Run methods over many seeds, on equal budgets and shared rollouts."""

import copy
import dataclasses
import time
from collections.abc import Callable, Iterable, Iterator
from importlib.metadata import version
from typing import Any

import numpy as np

from evaluators import arguments
from evaluators.arrays import Floats
from evaluators.checks.agreement import check
from evaluators.estimators.counts import Counts
from evaluators.estimators.error_bars import ErrorBars
from evaluators.estimators.estimate import Estimate, checked_checkpoints, conclude, feed
from evaluators.estimators.foreign import BrokenEstimatorError, call_estimator
from evaluators.exact.evaluation import Evaluation, dynamic_programming
from evaluators.models.model import Model, spaces_of
from evaluators.models.model_env import as_env
from evaluators.models.policy import Policy, distinct_rows
from evaluators.sampling.chunk import Chunk
from evaluators.sampling.rollouts import stream
from evaluators.studies.methods import Method, Methods, resolve
from evaluators.studies.result import Study
from evaluators.studies.tally import Tally, floor_curve, sweep_curve

_MAX_NUMBERS = 3 * 10**8  # Methods times checkpoints times states: each run returns that many values.


_WARM: set[tuple[str, int]] = set()


@dataclasses.dataclass(frozen=True)
class _Run:
    """One seed's values, by method, checkpoint and state, and its seconds, by method and checkpoint."""

    values: Floats
    seconds: Floats
    estimates: dict[str, Estimate]


def study(
    source: Any,
    policy: Policy = None,
    *,
    gamma: float,
    steps: int,
    methods: Methods = ("monte_carlo", "td0", "batch_td"),
    seeds: int = 20,
    seed: int | None = 0,
    checkpoints: Iterable[int] | None = None,
    jobs: int | None = None,
    progress: Callable[[float], None] = lambda _: None,
) -> Study:
    """Measure how the error of each method falls with steps and with time. Ctrl-C keeps the finished runs.

    Args:
        source: An env that has `P`, to step, or a `Model`, to simulate.
        methods: Names with settings, such as "td0:step_size=0.1"; our functions, or partials of them; and
            users' functions of (env, policy, gamma, steps, seed). A mapping gives them labels.
        seeds: The number of runs. Within a run, our methods share one stream of rollouts. A user's
            function samples for itself, afresh at each checkpoint.
        seed: Fixes the runs' seeds.
        checkpoints: The budgets to report. By default, two to each power of ten, over three powers.
        jobs: joblib's `n_jobs`. By default, that of the enclosing `joblib.parallel_config`, or else 1.
        progress: Called with the share of the work that is done.
    """
    exact = dynamic_programming(source, policy, gamma=gamma)
    steps, chosen = arguments.count(steps, "steps"), resolve(methods, exact.spaces, exact.gamma)
    if checkpoints is None:
        checkpoints = [max(1, round(steps / 10 ** (k / 2))) for k in range(7)]
    marks = checked_checkpoints([*checkpoints, steps], steps)
    if len(chosen) * len(marks) * len(exact.values) > _MAX_NUMBERS:
        raise ValueError(f"methods x checkpoints x states is past the limit of {_MAX_NUMBERS:,}; use fewer")
    run_seeds = arguments.run_seeds(seed, arguments.count(seeds, "seeds"))
    floor, sweeps = floor_curve(exact, marks), sweep_curve(exact)

    tallies = [Tally(exact.values, exact.model.live & ~exact.model.over) for _ in chosen]
    estimates: dict[str, Estimate] = {}
    try:
        for run in _runs(source, exact, chosen, marks, run_seeds, jobs, progress):
            estimates.update(run.estimates)
            tallies = [t.plus(*results) for t, *results in zip(tallies, run.values, run.seconds, strict=True)]
            progress(tallies[0].runs / len(run_seeds))
    except KeyboardInterrupt:
        if not tallies[0].runs:
            raise
    curves = {method.label: tally.curve() for method, tally in zip(chosen, tallies, strict=True)}
    settings = {
        "source": _source_name(source),
        "sampled": "model" if isinstance(source, Model) else "env",
        "time_limit": exact.model.time_limit,
        "gamma": exact.gamma,
        "methods": {method.label: method.description for method in chosen},
        "seed": None if seed is None else int(seed),
        "planned_runs": len(run_seeds),
    }
    libraries = {name: version(name) for name in ("sutton-grid", "gymnasium", "numpy", "scipy", "numba", "joblib")}
    checks = {label: check(estimate, exact) for label, estimate in estimates.items()}
    verdicts: dict[str, str] = {label: outcome.verdict for label, outcome in checks.items()}
    stored = (
        run_seeds[: tallies[0].runs],
        marks,
        exact.values,
        distinct_rows(exact.policy),
        floor,
        sweeps,
        curves,
    )
    return Study(settings, libraries, *stored, verdicts, exact, checks)


def _source_name(source: Any) -> str:
    spec = getattr(source, "spec", None)
    if spec is None:
        return repr(source) if isinstance(source, Model) else type(source.unwrapped).__name__
    return str(spec.id)


def _runs(
    source: Any,
    exact: Evaluation,
    methods: list[Method],
    marks: list[int],
    seeds: list[int],
    jobs: int | None,
    progress: Callable[[float], None],
) -> Iterator[_Run]:
    task = (distinct_rows(exact.policy), exact.gamma, methods, marks)
    if len(seeds) == 1:  # Nothing to spread, so joblib need not load, and progress can follow the chunks.
        yield _run(source, *task, seeds[0], True, progress)
        return
    from joblib import Parallel, delayed, effective_n_jobs

    # Workers may be threads, which must not step one env together.
    shared = isinstance(source, Model) or effective_n_jobs(jobs) == 1
    runs = (delayed(_run)(source if shared else copy.deepcopy(source), *task, s, s == seeds[0]) for s in seeds)
    yield from Parallel(n_jobs=jobs, return_as="generator", max_nbytes=None)(runs)


def _run(
    source: Any,
    policy_rows: Floats,
    gamma: float,
    methods: list[Method],
    marks: list[int],
    seed: int,
    intervals: bool,
    progress: Callable[[float], None] = lambda _: None,
) -> _Run:
    spaces = spaces_of(source)
    policy = np.broadcast_to(policy_rows, (spaces.n_states, spaces.n_actions))
    values, seconds = np.empty((len(methods), len(marks), len(policy))), np.empty((len(methods), len(marks)))
    estimates = {}
    if ours := {k: method.make for k, method in enumerate(methods) if method.make}:
        _warm_up(source, policy, gamma, methods)
        chunks = stream(source, policy, steps=marks[-1], seed=seed)
        estimators = {k: make(chunks.spaces, gamma) for k, make in ours.items()}
        counts = [Counts(chunks.spaces)] if intervals else []
        paced = _reporting(chunks, marks[-1], progress)
        for column, (_, spent) in enumerate(feed(paced, [*estimators.values(), *counts], marks)):
            for own, (k, estimator) in zip(spent, estimators.items(), strict=False):
                start = time.perf_counter()
                values[k, column] = estimator.result()[0]
                seconds[k, column] = spent[-1] + own + time.perf_counter() - start
        bars = ErrorBars(counts[0], gamma) if intervals else None
        for k, estimator in estimators.items() if intervals else ():
            estimate = conclude(estimator, chunks, gamma, bars, {})
            estimates[methods[k].label] = dataclasses.replace(estimate, method=methods[k].label)
    for k, method in enumerate(methods):
        for column, mark in enumerate(marks if method.function else ()):
            assert method.function is not None
            start = time.perf_counter()
            try:
                values[k, column] = call_estimator(method.function, as_env(source), policy, gamma, mark, seed)
            except BrokenEstimatorError as error:
                raise ValueError(f"the method {method.label} {error}") from error
            seconds[k, column] = time.perf_counter() - start
    return _Run(values, seconds, estimates)


def _warm_up(source: Any, policy: Floats, gamma: float, methods: list[Method]) -> None:
    """Load each method's compiled code, once in each process, so that the loading is not timed."""
    for method in methods:
        if method.make and (key := (method.description, len(policy))) not in _WARM:
            chunks = stream(source, policy, steps=256, seed=0)
            estimator = method.make(chunks.spaces, gamma)
            for chunk in chunks:
                estimator.update(chunk)
            estimator.result()
            _WARM.add(key)


def _reporting(chunks: Iterable[Chunk], steps: int, progress: Callable[[float], None]) -> Iterator[Chunk]:
    done = 0
    for chunk in chunks:
        yield chunk
        progress((done := done + chunk.steps) / steps)
