import gymnasium as gym
import numpy as np
import pytest

import evaluators as ev
from evaluators.models.model_env import ModelEnv
from evaluators.reviewer.convergence import mistaken_limits
from evaluators.statistics.floors import floor_and_visits

from helpers import FIGURE_3_2, random_table
from plain_estimators import CONSTANT_STEP, RIGHT, UNLISTED, WRONG, mc, td

# One estimator for each mistake. benchmarks/checker.py runs them all, with more seeds.
NAMED = {mistake: name for name, (_, mistake) in reversed(WRONG.items())}
QUICK = {"steps": 1024, "seeds": 8}  # Enough for a plain bug.


def drawn(draw):
    """An estimator that ignores the env, and draws new values for each budget and seed."""
    return lambda env, policy, gamma, steps, seed: draw(np.random.default_rng([seed, steps]), env, policy, gamma)


def truth(env, policy, gamma):
    return ev.dynamic_programming(env.model, policy, gamma=gamma).values


@pytest.mark.parametrize("name", ["td", "td, step 1/n", "first-visit mc"])
def test_right_estimators_pass_the_probes(name):
    outcome = ev.assert_converges(RIGHT[name])
    assert not outcome.unexposed and -0.65 < outcome.rate < -0.25


@pytest.mark.parametrize("name", ["td 0.5", "mc 0.05"])
def test_constant_steps_stall(name):
    outcome = ev.assert_converges(CONSTANT_STEP[name], allow_stall=True)
    assert outcome.verdict == "stalls" and not outcome.passed


@pytest.mark.parametrize("name", [*NAMED.values(), "td first row", "td truncation, step 0.1"])
def test_every_mistake_is_named_alone(name):
    estimator, mistake = WRONG[name]
    outcome = ev.check_estimator(estimator, **({} if "step" in name else QUICK))
    assert (outcome.verdict, outcome.mistakes) == ("wrong limit", (mistake,)) and mistake in outcome.diagnosis


@pytest.mark.parametrize("name", ["clipped", "fixed gamma", "two actions", "squared odds", "truncation first"])
def test_other_bugs_fail_and_get_no_name(name):
    outcome = ev.check_estimator(UNLISTED[name], **QUICK)
    assert outcome.verdict == "wrong limit" and "Likely" not in str(outcome)
    assert not any(each.mistakes for each in [outcome, *outcome.probes.values()])


def test_a_mistake_must_fit_where_it_predicts_no_error():
    def two_bugs(env, policy, *rest):
        return td("truncation")(env, policy, *rest) + (len(policy) == 9)

    outcome = ev.check_estimator(two_bugs, **QUICK)
    assert [name for name, probe in outcome.probes.items() if not probe] == ["time limit", "grid"]
    assert not outcome.mistakes


@pytest.mark.parametrize("task", [None, "FrozenLake-v1"])
def test_a_stub_gets_no_name(task):
    options = {"env": gym.make(task), "gamma": 0.9} if task else {}
    outcome = ev.check_estimator(lambda env, policy, *_: np.zeros(len(policy)), **options)
    assert (outcome.verdict, outcome.mistakes) == ("wrong limit", ())


@pytest.mark.parametrize(
    ("noise", "shift", "accepted"), [(0.3, 0, True), (0.3, 0.5, False), (3, 0, False)], ids=["near", "beside", "wild"]
)
def test_a_stall_is_near_the_truth(model, exact, noise, shift, accepted):
    jitter = drawn(lambda rng, *_: rng.normal(exact.values + shift, noise))
    assert (ev.check_estimator(jitter, model, gamma=0.9).verdict == "stalls") == accepted


def test_a_stall_must_be_bounded_on_every_probe():
    def wild_on_the_grid(rng, env, policy, gamma):
        return rng.normal(truth(env, policy, gamma), 20 if len(policy) == 9 else 0.3)

    with pytest.raises(AssertionError, match=r"INCONCLUSIVE\. On the probe 'grid': It keeps jumping"):
        ev.assert_converges(drawn(wild_on_the_grid), allow_stall=True, steps=4096, seeds=6)


def test_only_a_probe_in_doubt_gets_more_steps():
    def late_on_the_grid(env, policy, gamma, steps, seed):
        values = td()(env, policy, gamma, steps, seed)
        return values + (2000 / steps if len(policy) == 9 else 0)

    outcome = ev.check_estimator(late_on_the_grid)
    assert outcome.passed and [name for name, probe in outcome.probes.items() if max(probe.errors) > 4096] == ["grid"]


def test_a_given_gamma_and_budget_hold_on_every_probe():
    calls = set()
    ev.check_estimator(lambda env, policy, gamma, steps, seed: calls.add((gamma, steps)), gamma=0.8, steps=640)
    assert calls == {(0.8, 10)}  # It returns None, so each probe stops at the smallest budget.


@pytest.mark.parametrize("time_limit", [4, None])
@pytest.mark.parametrize("name", [name for name in WRONG if "," not in name])
def test_the_computed_limits_are_where_the_bugs_lead(name, time_limit):
    rng, (estimator, mistake) = np.random.default_rng(5), WRONG[name]
    model = ev.Model.from_table(random_table(rng, 4, 2, ends=0.3), time_limit=time_limit)
    exact = ev.dynamic_programming(model, rng.dirichlet([3, 3], 4), gamma=0.7)
    runs = np.array([estimator(ModelEnv(model), exact.policy, 0.7, 4000, seed) for seed in range(12)])
    forms = [
        limit for limit in mistaken_limits.limits(exact, floor_and_visits(exact, 4000)[1]) if limit.mistake == mistake
    ]
    allowed = 5 * runs.std(axis=0, ddof=1) / np.sqrt(12)
    assert any((np.abs(runs.mean(axis=0) - form.values) <= allowed).all() for form in forms)


@pytest.mark.slow
def test_on_a_given_env_it_says_what_it_cannot_see(env, model):
    outcome = ev.check_estimator(td(), model, gamma=0.9)
    assert outcome.passed and 0.5 < outcome.floor_ratio < 10
    assert {mistaken_limits.TERMINATION, mistaken_limits.WRONG_POLICY} <= set(
        outcome.unexposed
    ) and mistaken_limits.TWICE not in outcome.unexposed
    assert "cannot expose" in str(outcome)
    assert ev.check_estimator(mc("no discount"), env, gamma=0.9).mistakes == (mistaken_limits.DROPPED,)


def test_a_slow_estimator_is_not_called_wrong(model):
    for step in (lambda n: 1 / n, lambda n: n**-0.7, lambda n: 1e-5):
        outcome = ev.check_estimator(td(step=step), model, gamma=0.99, steps=2**14)
        assert outcome.verdict in ("converges", "inconclusive")


@pytest.mark.slow
def test_our_own_estimators_pass():
    for ours in (ev.td0, ev.monte_carlo):
        assert ev.check_estimator(
            lambda env, policy, gamma, steps, seed, f=ours: f(env, policy, gamma=gamma, steps=steps, seed=seed)
        )


def test_a_limit_that_no_mistake_explains(env):
    outcome = ev.check_estimator(lambda *_: FIGURE_3_2 + np.eye(25)[12], env, gamma=0.9)
    assert (outcome.verdict, outcome.mistakes) == ("wrong limit", ())


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (lambda *_: 1 / 0, "raised ZeroDivisionError"),
        (lambda env: None, "raised TypeError"),
        (lambda *_: None, "returned None"),
        (lambda *_: np.zeros((25, 4)), "shape (25, 4)"),
        (lambda *_: np.full(25, np.nan), "NaN for state 0"),
        (lambda *_: np.full(25, np.inf), "infinity"),
    ],
)
def test_broken_functions_get_a_report(env, estimator, message):
    outcome = ev.check_estimator(estimator, env, gamma=0.9)
    assert outcome.verdict == "broken" and message in outcome.diagnosis


def test_the_assertion_reads_well():
    with pytest.raises(AssertionError, match="Likely bug: the discount applied twice"):
        ev.assert_converges(td("discount twice"), gym.make("RandomWalk5-v0"), gamma=0.8, steps=20_000)
