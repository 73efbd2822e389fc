"""An inconclusive check says what budget would decide."""

import re

import gymnasium as gym
import pytest

import evaluators as ev
from evaluators.checks import budgets
from gridworld_env import random_layout

from helpers import model_of


def advised(agreement):
    assert agreement.verdict == "inconclusive"
    return int(re.search(r"About ([\d,]+) steps should decide", agreement.reason)[1].replace(",", ""))


@pytest.mark.parametrize("estimator", [ev.td0, ev.monte_carlo])
@pytest.mark.parametrize(("name", "gamma", "few"), [("SuttonGrid-v0", 0.9, 8000), ("FrozenLake8x8-v1", 0.99, 100_000)])
def test_the_budget_that_it_gives_decides(estimator, name, gamma, few):
    model = model_of(name)
    exact = ev.dynamic_programming(model, gamma=gamma)
    steps = advised(ev.check(estimator(model, gamma=gamma, steps=few, seed=0), exact))
    assert ev.check(estimator(model, gamma=gamma, steps=steps, seed=1), exact).passed


def test_nothing_is_worked_out_for_a_few_steps_over_many_starts(monkeypatch):
    model = ev.Model.from_env(gym.make("SuttonGrid-v0", layout=random_layout((20, 20), seed=0)))
    exact = ev.dynamic_programming(model, gamma=0.9)

    def checked(steps):
        return ev.check(ev.td0(model, gamma=0.9, steps=steps, seed=0), exact)

    assert checked(1000).near_truth is not None
    monkeypatch.setattr(budgets, "MANY_STARTS", 300)
    assert checked(3000).near_truth is not None
    thin = checked(1000)
    assert (thin.near_truth, thin.follows_model, thin.worst_states) == (None, None, []) and "nothing" in str(thin)
    assert checked(advised(thin)).passed


def test_values_far_from_every_reward_raise_no_alarm():
    """Some are near 1e-22, and one rare path moves their mean return by 1e-11."""
    model = ev.Model.from_env(gym.make("SuttonGrid-v0", layout=random_layout((100, 100), seed=1)))
    estimate = ev.monte_carlo(model, gamma=0.5, steps=3_000_000, seed=0)
    assert ev.check(estimate, ev.dynamic_programming(model, gamma=0.5)).verdict == "inconclusive"
