"""Run methods over many seeds, on equal budgets and shared rollouts."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from importlib.metadata import version

import numpy as np

from evaluators import arguments
from evaluators.checks.agreement import Agreement, check, check_unseen
from evaluators.checks.verdict import Verdict
from evaluators.estimators.estimate import Estimate
from evaluators.estimators.step_rules import initial_values
from evaluators.exact.control import Optimum, optimal
from evaluators.exact.evaluation import Evaluation, evaluate
from evaluators.models.model import World
from evaluators.models.policy import Policy, distinct_rows
from evaluators.models.problem import Problem
from evaluators.numerics.arrays import frozen
from evaluators.sampling.source import Source, stream
from evaluators.studies.methods import Method, Methods, resolve
from evaluators.studies.result import ENV, Study
from evaluators.studies.run import Plan, Run
from evaluators.studies.tally import Tally, floor_curve, scored_states, sweep_curve

_MAX_NUMBERS = 3 * 10**8  # Methods times checkpoints times states: each run returns that many values.

_USUAL_CHECKPOINTS = [1 / 10 ** (k / 2) for k in range(7)]  # As shares of the budget.
_SAMPLED_RUNS = 8  # The least visits in this many runs stand for those of a user's method.


def study(
    source: World,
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
    """Measure how the error of each method falls with steps and with time.

    Ctrl-C, or an env that raises, keeps the finished runs. A method that raises or diverges fails, and the rest go on.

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
    gamma = arguments.fraction(gamma, "gamma")
    origin = Source.of(source, policy)
    if origin.log is not None or origin.behaviour is None:
        raise TypeError("a study samples afresh for each run, so it needs an env or a Model, not Rollouts")
    budget = origin.budget(steps)
    steps = budget.amount
    exact = evaluate(Problem(origin.required_model(), origin.behaviour, gamma))
    chosen = resolve(methods, origin, gamma, steps)
    if checkpoints is None:
        checkpoints = [max(1, round(steps * share)) for share in _USUAL_CHECKPOINTS]
    marks = budget.marks([*checkpoints, steps])
    entries = sum(exact.policy.size if method.is_optimal else len(exact.values) for method in chosen)
    if entries * len(marks) > _MAX_NUMBERS:
        raise ValueError(f"methods x checkpoints x states is past the limit of {_MAX_NUMBERS:,}; use fewer")
    run_seeds = arguments.run_seeds(seed, arguments.count(seeds, "seeds"))
    scored = scored_states(exact)
    floor = floor_curve(exact, marks)
    sweeps = sweep_curve(exact, scored)

    best = optimal(exact.model, gamma=gamma) if any(method.is_optimal for method in chosen) else None
    tallies = {}
    for method in chosen:
        truth = best.q if best and method.is_optimal else exact.values
        initial = initial_values(method.initial, truth.shape).reshape(truth.shape)
        tallies[method.label] = Tally(truth, scored, initial, len(marks))
    plan = Plan(gamma, chosen, marks)
    first: Run | None = None
    failures: dict[str, str] = {}
    try:
        for done, run in enumerate(_runs(origin, plan, run_seeds, jobs, progress), 1):
            if isinstance(run, Exception):
                if first is None:
                    raise run
                failures[ENV] = f"The env raised {type(run).__name__}: {run} (seed={run_seeds[done - 1]})"
                break
            first = first or run
            failures = run.failures | failures
            tallies = {label: tally.plus(run.tables[label], run.seconds[label]) for label, tally in tallies.items()}
            progress(done / len(run_seeds))
    except KeyboardInterrupt:
        if not tallies[chosen[0].label].runs:
            raise
    assert first is not None
    curves = {label: tally.curve() for label, tally in tallies.items()}
    if all(np.isnan(curve.seconds).all() for curve in curves.values()):
        raise ValueError("\n".join(failures.values()))  # There is nothing to keep.
    checks = {m.label: _checked(m, first, exact, best, steps) for m in chosen if m.label not in failures}
    return Study(
        settings={
            "source": origin.name,
            "sampled": origin.kind,
            "time_limit": exact.model.time_limit,
            "gamma": exact.gamma,
            "methods": {method.label: method.description for method in chosen},
            "optimal": [method.label for method in chosen if method.is_optimal],
            "seed": None if seed is None else int(seed),
            "planned_runs": len(run_seeds),
        },
        libraries={name: version(name) for name in ("sutton-grid", "gymnasium", "numpy", "scipy", "numba", "joblib")},
        seeds=run_seeds[: tallies[chosen[0].label].runs],
        steps=marks,
        exact_values=exact.values,
        policy=distinct_rows(exact.policy),
        floor=floor,
        dp=sweeps,
        curves=curves,
        verdicts={label: checks[label].verdict if label in checks else Verdict.FAILED for label in curves},
        failures=failures,
        exact=exact,
        checks=checks,
    )


def _checked(method: Method, run: Run, exact: Evaluation, best: Optimum | None, steps: int) -> Agreement:
    """We do not see the rollouts of a user's method, so it is held to what any run of that budget allows."""
    if method.label in run.estimates:
        return check(run.estimates[method.label], best if best and method.is_optimal else exact)
    visits = np.full(len(exact.values), steps)
    for seed in range(_SAMPLED_RUNS):
        chunks = stream(exact.model, exact.policy, steps=steps, seed=seed)
        visits = np.minimum(visits, sum(np.bincount(chunk.states, minlength=len(visits)) for chunk in chunks))
    estimate = Estimate(
        method=method.label,
        values=frozen(run.tables[method.label][-1]),
        visits=frozen(visits),
        steps=steps,
        gamma=exact.gamma,
        spaces=exact.spaces,
        policy=exact.policy,
        behaviour=exact.policy,
        bootstraps=True,
    )
    return check_unseen(estimate, exact)


def _runs(
    source: Source, plan: Plan, seeds: list[int], jobs: int | None, progress: Callable[[float], None]
) -> Iterator[Run | Exception]:
    if len(seeds) == 1:  # Nothing to spread, so joblib need not load, and progress can follow the chunks.
        yield plan.run(source, seeds[0], True, progress)
        return
    from joblib import Parallel, delayed, effective_n_jobs

    # Workers may be threads, which must not step one env together.
    shared = effective_n_jobs(jobs) == 1
    runs = (delayed(_attempt)(plan, source if shared else source.separate(), s, s == seeds[0]) for s in seeds)
    results = Parallel(n_jobs=jobs, return_as="generator", max_nbytes=None)(runs)
    try:
        yield from iter(lambda: next(results, None), None)
    finally:
        with warnings.catch_warnings(action="ignore"):  # joblib warns of the runs that are left undone.
            results.close()


def _attempt(plan: Plan, source: Source, seed: int, in_full: bool) -> Run | Exception:
    """An error is returned, because one raised in a worker would lose the runs that the others have finished."""
    try:
        return plan.run(source, seed, in_full)
    except Exception as error:
        return error
