import dataclasses

import gymnasium as gym
import numpy as np
import pytest
from scipy import stats

import evaluators as ev

from helpers import model_of


def test_a_right_estimate_passes_and_says_what_it_could_see(env, exact):
    outcome = ev.check(ev.td0(env, gamma=0.9, steps=200_000, seed=0), exact)
    assert outcome.passed and outcome and 0.03 < outcome.resolution < 0.3
    assert "could have seen" in str(outcome) and "Worst states" in str(outcome)


def test_false_alarms_are_rare(model, exact):
    verdicts = [ev.check(ev.batch_td(model, gamma=0.9, steps=50_000, seed=s), exact).verdict for s in range(500)]
    assert verdicts.count("failed") <= stats.binom.isf(1e-3, 500, 0.01) and "inconclusive" not in verdicts


def test_one_wrong_state_fails_and_is_named(model, exact):
    estimate = ev.td0(model, gamma=0.9, steps=10**6, seed=0)
    outcome = ev.check(dataclasses.replace(estimate, values=estimate.values + 0.3 * np.eye(25)[17]), exact)
    assert (outcome.verdict, outcome.worst_states[0]) == ("failed", 17)


def test_rollouts_of_a_slightly_different_world_fail(exact):
    other = model_of("SuttonGrid-v0", border_reward=-1.1)
    assert ev.check(ev.monte_carlo(other, gamma=0.9, steps=10**6, seed=0), exact).verdict == "failed"


@pytest.mark.parametrize(
    "settings",
    [{"steps": 30}, {"steps": 1000}, {"steps": 10**6, "step_size": 0.1}, {"steps": 10**6, "step_size": 1e-7}],
)
def test_too_little_data_or_learning_is_not_a_pass(model, exact, settings):
    outcome = ev.check(ev.td0(model, gamma=0.9, seed=0, **settings), exact)
    assert outcome.verdict == "inconclusive" and not outcome


def test_a_reward_never_seen_is_inconclusive():
    lake = model_of("FrozenLake8x8-v1")
    estimate = ev.monte_carlo(lake, gamma=0.99, steps=500, seed=0)
    assert not np.nansum(estimate.values)
    assert ev.check(estimate, ev.dynamic_programming(lake, gamma=0.99)).verdict == "inconclusive"


@pytest.mark.parametrize("gamma", [0, 0.9])
def test_a_world_without_noise_is_judged_too(model, gamma):
    policy, other = ev.optimal(model, gamma=0.9).policy, model_of("SuttonGrid-v0", step_reward=0.01)
    exact = ev.dynamic_programming(model, policy, gamma=gamma)
    assert ev.check(ev.td0(model, policy, gamma=gamma, steps=200_000, seed=0), exact).passed
    assert ev.check(ev.batch_td(other, policy, gamma=gamma, steps=200_000, seed=0), exact).verdict == "failed"


def test_unlike_results_are_refused(model, exact):
    estimate = ev.td0(model, gamma=0.9, steps=100)
    for other, message in [
        (ev.dynamic_programming(model, gamma=0.5), "gamma"),
        (ev.dynamic_programming(model, [0] * 25, gamma=0.9), "policies"),
        (ev.dynamic_programming(model, gamma=0.9, horizon=9), "horizon"),
        (ev.dynamic_programming(gym.make("FrozenLake-v1"), gamma=0.9), "spaces"),
    ]:
        with pytest.raises(ValueError, match=message):
            ev.check(estimate, other)
    with pytest.raises(TypeError, match="check_estimator"):
        ev.check(exact.values, exact)
