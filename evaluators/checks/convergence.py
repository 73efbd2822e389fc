"""Judge someone's estimator by running it: does it converge to the truth and, if not, why not?"""

import dataclasses
import textwrap
import traceback
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from evaluators import arguments, display
from evaluators.checks import mistakes, probes
from evaluators.checks.diagnosis import blame, diagnose
from evaluators.checks.foreign import BrokenEstimatorError, UserEstimator, call_estimator
from evaluators.checks.trend import GROWTH, ROUNDING, Trend
from evaluators.checks.verdict import Judgement, Verdict
from evaluators.exact.evaluation import Evaluation, dynamic_programming
from evaluators.models.model import Model, World
from evaluators.models.model_env import ModelEnv
from evaluators.models.policy import Policy
from evaluators.models.spaces import AnyEnv
from evaluators.numerics.arrays import Flags, Floats, largest, rms
from evaluators.numerics.linear import LinearSystem
from evaluators.statistics.floors import floor_and_visits

_ON_ENV, _ON_PROBES = (2**17, 8), (2**14, 12)  # Steps and seeds: a million and a half steps in all.
_BUDGETS = 4
_MIN_SEEDS = 4  # The tests measure the noise by the spread over seeds.
_JUDGED_VISITS = 100  # Separates the states with enough data to judge from the rest.
_CERTAIN_VISITS = 1000  # Separates the states that a run might miss from those that it must have seen.
_LARGEST_ESTIMATE = 1e100  # A diverging estimate is clipped, so that its square stays finite.
_HORIZON_TOLERANCE = 0.01  # In steps. The horizon only sets a rough rate.
_TEXT_WIDTH = 100


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Convergence(Judgement):
    """The outcome of `check_estimator`. It is true only if it passed.

    Attributes:
        diagnosis: The verdict in words, with the likely bug if there is one.
        mistakes: The classic mistakes whose limits match a wrong limit, best first.
        unexposed: The mistakes that this run could not have seen.
        errors: The RMS error at each budget.
        rate: The power of the budget that the error follows; -0.5 is the best possible.
        floor_ratio: The mean squared error at the largest budget, over the Cramer-Rao floor's.
        probes: With no env given, the outcome on each probe env.
    """

    verdict: Verdict
    diagnosis: str
    mistakes: tuple[str, ...] = ()
    unexposed: tuple[str, ...] = ()
    errors: Mapping[int, float] = dataclasses.field(default_factory=dict)
    rate: float = np.nan
    floor_ratio: float = np.nan
    probes: Mapping[str, "Convergence"] = dataclasses.field(default_factory=dict)

    def __str__(self) -> str:
        headline = f"{self.verdict.upper()}. {self.diagnosis}"
        parts = ["\n".join(textwrap.fill(line, _TEXT_WIDTH) for line in headline.splitlines())]
        if self.errors:
            rows = [
                ["Steps", *(f"{n:,}" for n in self.errors)],
                ["RMS error", *map("{:.3g}".format, self.errors.values())],
            ]
            parts.append(display.table(rows))
        if self.probes:
            rows = [[name, probe.verdict, "; ".join(probe.mistakes)] for name, probe in self.probes.items()]
            parts.append(display.table([["Probe", "Verdict", "Matches"], *rows], left=3))
        if self.unexposed and not self.mistakes:
            where = "The probes" if self.probes else "This env, policy and budget"
            remedy = "" if self.probes else " Leave out the env to run probes that can."
            parts.append(textwrap.fill(f"{where} cannot expose: {'; '.join(self.unexposed)}.{remedy}", _TEXT_WIDTH))
        return "\n\n".join(parts)


def check_estimator(
    estimator: UserEstimator,
    env: World | None = None,
    policy: Policy = None,
    *,
    gamma: float | None = None,
    steps: int | None = None,
    seeds: int | None = None,
    seed: int | None = 0,
    progress: Callable[[float], None] = lambda _: None,
) -> Convergence:
    """Run `estimator(env, policy, gamma, steps, seed)` at four budgets over several seeds, and judge it.

    Args:
        estimator: Gets an env, an `(S, A)` policy, gamma, a budget and a seed, and returns `(S,)` values.
        env: An env that has `P`, or a `Model`. If None, the estimator runs on a battery of probe envs.
        policy: The policy to evaluate on `env`.
        gamma: Required with an env. The probes use 0.5 unless it is given.
        steps: The largest budget; by default 131,072 on an env and 16,384 on each probe.
        seeds: The runs at each budget; by default 8 on an env and 12 on each probe.
        seed: Fixes those runs' seeds, so that by default a test gives the same verdict every time.
        progress: Called with the share of the work that is done.
    """
    if not callable(estimator):
        raise TypeError("the estimator must be a function of (env, policy, gamma, steps, seed)")
    usual_steps, usual_seeds = _ON_PROBES if env is None else _ON_ENV
    steps = usual_steps if steps is None else arguments.count(steps, "steps", GROWTH**_BUDGETS)
    seeds = usual_seeds if seeds is None else arguments.count(seeds, "seeds", _MIN_SEEDS)
    run_seeds = arguments.run_seeds(seed, seeds)
    if env is not None:
        exact = dynamic_programming(env, policy, gamma=arguments.fraction(gamma, "gamma"))
        return _judge(estimator, ModelEnv(env) if isinstance(env, Model) else env, exact, steps, run_seeds, progress)
    if policy is not None:
        raise ValueError("the probe envs bring their own policies; give an env to use yours")
    gamma = probes.GAMMA if gamma is None else arguments.fraction(gamma, "gamma")
    battery = probes.probes(gamma)
    outcomes = {}
    for name, (model, table) in battery.items():
        exact = dynamic_programming(model, table, gamma=gamma)
        outcomes[name] = _judge(estimator, ModelEnv(model), exact, steps, run_seeds, lambda _: None)
        progress(len(outcomes) / len(battery))
    return _combined(outcomes)


def assert_converges(
    estimator: UserEstimator,
    env: World | None = None,
    policy: Policy = None,
    *,
    allow_stall: bool = False,
    **options: Any,
) -> Convergence:
    """`check_estimator` as a test assertion. `allow_stall` accepts the noise floor of a constant step."""
    __tracebackhide__ = True
    outcome = check_estimator(estimator, env, policy, **options)
    if not (outcome.passed or (allow_stall and outcome.verdict == Verdict.STALLS)):
        raise AssertionError(str(outcome))
    return outcome


def _judge(
    estimator: UserEstimator,
    env: AnyEnv,
    exact: Evaluation,
    steps: int,
    seeds: list[int],
    progress: Callable[[float], None],
) -> Convergence:
    budgets = [steps // GROWTH**k for k in reversed(range(_BUDGETS))]
    floor, visits = floor_and_visits(exact, steps)
    runs = np.empty((len(budgets), len(seeds), len(visits)))
    try:
        for k, seed in enumerate(seeds):
            runs[:, k] = [
                call_estimator(estimator, env, exact.spaces, exact.policy, exact.gamma, n, seed) for n in budgets
            ]
            progress((k + 1) / len(seeds))
        judged = _judged_states(runs[-1], visits, exact)
    except BrokenEstimatorError as error:
        cause = error.__cause__
        frames = traceback.format_tb(cause.__traceback__)[1:][-3:] if cause else []
        return Convergence(Verdict.BROKEN, "\n".join([f"The estimator {error}", *frames]).rstrip())
    if visits[judged].sum() < steps / 2:
        return Convergence(Verdict.INCONCLUSIVE, f"Most states get under {_JUDGED_VISITS} visits. Use more steps.")

    # On a small budget a state may have no estimate yet, which counts as the usual start of 0.
    estimates = np.nan_to_num(runs[:, :, judged], posinf=0.0, neginf=0.0)
    errors = estimates.clip(-_LARGEST_ESTIMATE, _LARGEST_ESTIMATE) - exact.values[judged]
    limits = mistakes.limits(exact, visits) if len(visits) <= mistakes.MAX_STATES else []
    gaps = [dataclasses.replace(limit, values=(limit.values - exact.values)[judged]) for limit in limits]
    chain = exact.problem.solvable.chain
    durations, _ = LinearSystem(chain, exact.gamma).solve(np.ones(len(chain)), _HORIZON_TOLERANCE)
    trend = Trend(errors, floor[judged], exact.size(judged), largest(durations[judged]), gaps)
    verdict, suspects = trend.verdict()
    ratio = (rms(errors[-1]) / rms(trend.floor)) ** 2 if rms(trend.floor) > ROUNDING * trend.size else np.nan
    return Convergence(
        verdict,
        diagnose(verdict, suspects, rms(errors[-1]), trend.rate(), ratio),
        suspects,
        tuple(name for name in mistakes.ADVICE if name not in trend.exposed()),
        {budget: rms(error) for budget, error in zip(budgets, errors, strict=True)},
        trend.rate(),
        ratio,
    )


def _judged_states(last: Floats, visits: Floats, exact: Evaluation) -> Flags:
    """Return the well-visited states. One may lack a value in a run only if the run could have missed it."""
    judged = visits >= _JUDGED_VISITS
    missing = ~np.isfinite(last)
    infinite = np.isinf(last)
    inexcusable = missing.any(axis=0) & (visits >= _CERTAIN_VISITS)
    lost = judged & (infinite.any(axis=0) | missing.all(axis=0) | inexcusable)
    if lost.any():
        state = int(lost.argmax())
        raise BrokenEstimatorError(
            f"returned {'infinity' if infinite[:, state].any() else 'NaN'} for state "
            f"{exact.spaces.state_name(state)}, which a run visits about {visits[state]:,.0f} times."
        )
    return np.asarray(judged & ~missing.any(axis=0))


def _combined(outcomes: dict[str, Convergence]) -> Convergence:
    """The worst probe decides. The likely bug is the one that explains the most probes."""
    verdict = Verdict.worst(outcome.verdict for outcome in outcomes.values())
    name, worst = next(item for item in outcomes.items() if item[1].verdict is verdict)
    votes = Counter(mistake for outcome in outcomes.values() for mistake in outcome.mistakes).most_common()
    suspects = tuple(mistake for mistake, count in votes if count == votes[0][1])
    unexposed = tuple(m for m in mistakes.ADVICE if all(m in outcome.unexposed for outcome in outcomes.values()))
    rate = float(np.median([outcome.rate for outcome in outcomes.values()]))
    ratio = float(np.median([outcome.floor_ratio for outcome in outcomes.values()]))
    if worst.verdict == Verdict.WRONG_LIMIT:
        wrong = sum(outcome.verdict == Verdict.WRONG_LIMIT for outcome in outcomes.values())
        diagnosis = f"It converges to something else on {wrong} of {len(outcomes)} probes.\n{blame(suspects)}"
    elif worst.passed:
        diagnosis = (
            f"It converges to the truth on all {len(outcomes)} probes. At the median, its error falls as "
            f"steps^{rate:.2f} and its mean squared error is {ratio:,.1f}x the Cramer-Rao floor."
        )
    else:
        diagnosis = f"On the probe '{name}': {worst.diagnosis}"
    return Convergence(worst.verdict, diagnosis, suspects, unexposed, {}, rate, ratio, outcomes)
