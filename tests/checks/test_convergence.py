import gymnasium as gym
import numpy as np
import pytest

import evaluators as ev
from evaluators.checks import mistakes
from evaluators.models.model_env import ModelEnv
from evaluators.statistics.floors import floor_and_visits

from helpers import FIGURE_3_2, random_table
from plain_estimators import CONSTANT_STEP, RIGHT, WRONG, mc, td


@pytest.mark.parametrize("name", RIGHT)
def test_right_estimators_pass_the_probes(name):
    outcome = ev.assert_converges(RIGHT[name])
    assert not outcome.unexposed and -0.65 < outcome.rate < -0.25


@pytest.mark.parametrize("name", CONSTANT_STEP)
def test_constant_steps_stall(name):
    assert ev.assert_converges(CONSTANT_STEP[name], allow_stall=True).verdict == "stalls"


@pytest.mark.parametrize("name", WRONG)
def test_every_mistake_is_named(name):
    estimator, mistake = WRONG[name]
    outcome = ev.check_estimator(estimator)
    assert (outcome.verdict, outcome.mistakes[0]) == ("wrong limit", mistake) and mistake in outcome.diagnosis


@pytest.mark.parametrize("time_limit", [4, None])
@pytest.mark.parametrize("name", [name for name in WRONG if "," not in name])
def test_the_computed_limits_are_where_the_bugs_lead(name, time_limit):
    rng, (estimator, mistake) = np.random.default_rng(5), WRONG[name]
    model = ev.Model.from_table(random_table(rng, 4, 2, ends=0.3), time_limit=time_limit)
    exact = ev.dynamic_programming(model, rng.dirichlet([3, 3], 4), gamma=0.7)
    runs = np.array([estimator(ModelEnv(model), exact.policy, 0.7, 10_000, seed) for seed in range(12)])
    forms = [limit for limit in mistakes.limits(exact, floor_and_visits(exact, 10_000)[1]) if limit.mistake == mistake]
    allowed = 5 * runs.std(axis=0, ddof=1) / np.sqrt(12)
    assert any((np.abs(runs.mean(axis=0) - form.values) <= allowed).all() for form in forms)


def test_on_a_given_env_it_says_what_it_cannot_see(env):
    outcome = ev.check_estimator(td(), env, gamma=0.9)
    assert outcome.passed and 0.5 < outcome.floor_ratio < 10
    assert {mistakes.TERMINATION, mistakes.POLICY} <= set(outcome.unexposed) and mistakes.TWICE not in outcome.unexposed
    assert "cannot expose" in str(outcome)
    assert ev.check_estimator(mc("no discount"), env, gamma=0.9).mistakes == (mistakes.DROPPED,)


def test_a_slow_estimator_is_not_called_wrong(env):
    for step in (lambda n: 1 / n, lambda n: n**-0.7, lambda n: 1e-5):
        assert ev.check_estimator(td(step=step), env, gamma=0.99).verdict in ("converges", "inconclusive")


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
