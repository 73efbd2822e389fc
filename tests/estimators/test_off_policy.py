"""Action values and other behaviours: the book's updates, their limits, and the verdicts on them."""

import dataclasses
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import evaluators as ev

from helpers import random_table, transitions

GAMMA = 0.8
TARGET = np.array([[0.9, 0.1], [0.2, 0.8], [0.5, 0.5], [1.0, 0.0], [0.3, 0.7]])
BEHAVIOUR = np.array([[0.6, 0.4], [0.5, 0.5], [0.3, 0.7], [0.7, 0.3], [0.4, 0.6]])
RATIO = TARGET / BEHAVIOUR
METHODS = {
    "td0": ev.td0,
    "3-step": partial(ev.n_step_td, n=3),
    "weighted": ev.monte_carlo,
    "ordinary": partial(ev.monte_carlo, importance="ordinary", first_visit=True),
    "sarsa": ev.sarsa,
    "expected sarsa": ev.expected_sarsa,
}
seeds = st.integers(0, 10**6)


def world(seed=0, time_limit=4):
    return ev.Model.from_table(random_table(np.random.default_rng(seed), 5, 2), time_limit=time_limit)


def log(seed):
    return ev.collect(world(seed), BEHAVIOUR, episodes=60, seed=seed)


def split(data):
    steps = list(transitions(data))
    stops = np.flatnonzero(data.transitions.ends) + 1
    return [steps[start:stop] for start, stop in zip([0, *stops], stops, strict=False)]


def assert_same(table, expected):
    seen = ~np.isnan(table)
    assert seen.any() and table[seen] == pytest.approx(expected[seen], abs=1e-9)


@given(seeds, st.sampled_from([1, 3]))
def test_n_step_is_equation_7_9(seed, n):
    data, values = log(seed), np.zeros(5)
    for episode in split(data):
        for t, (state, *_) in enumerate(episode):
            window = episode[t : t + n]
            g = sum(GAMMA**k * step[2] for k, step in enumerate(window))
            g += GAMMA ** len(window) * values[window[-1][3]] * (not window[-1][4])
            values[state] += 0.1 * np.prod([RATIO[step[:2]] for step in window]) * (g - values[state])
    method = ev.td0 if n == 1 else partial(ev.n_step_td, n=n)
    assert_same(method(data, TARGET, gamma=GAMMA, step_size=0.1).values, values)


@given(seeds, st.sampled_from([ev.sarsa, ev.expected_sarsa]), st.sampled_from([TARGET, BEHAVIOUR]))
def test_both_sarsas_are_the_books(seed, method, target):
    data, q = log(seed), np.zeros((5, 2))
    for episode in split(data):
        for step, following in zip(episode, [*episode[1:], None], strict=True):
            state, action, reward, reached, terminated, _ = step
            weight, future = 1, target[reached] @ q[reached] * (not terminated)
            if following and method is ev.sarsa:
                weight, future = (target / BEHAVIOUR)[following[:2]], q[following[:2]]
            q[state, action] += 0.2 * weight * (reward + GAMMA * future - q[state, action])
    estimate = method(data, target, gamma=GAMMA, step_size=0.2)
    assert_same(estimate.q, q)
    assert_same(estimate.values, (target * q).sum(axis=1))


@given(seeds, st.booleans())
def test_monte_carlo_is_equations_5_5_and_5_6(seed, first_visit):
    data, sums = log(seed), np.zeros((3, 5))
    weighted = ev.monte_carlo(data, TARGET, gamma=GAMMA, first_visit=first_visit)
    for episode in split(data):
        g, w = 0 if episode[-1][4] else np.nan_to_num(weighted.values[episode[-1][3]]), 1
        for t, (state, action, reward, *_) in reversed(list(enumerate(episode))):
            g, w = reward + GAMMA * g, w * RATIO[state, action]
            if not (first_visit and state in [step[0] for step in episode[:t]]):
                sums[:, state] += [w * g, w, 1]
    ordinary = ev.monte_carlo(data, TARGET, gamma=GAMMA, first_visit=first_visit, importance="ordinary")
    assert_same(weighted.values, sums[0] / np.maximum(sums[1], 1e-300))
    assert_same(ordinary.values, sums[0] / np.maximum(sums[2], 1))


@given(seeds)
def test_replacing_traces_are_the_books(seed):
    data, values = log(seed), np.zeros(5)
    for episode in split(data):
        z = np.zeros(5)
        for state, _, reward, reached, terminated, _ in episode:
            z *= GAMMA * 0.7
            z[state] = 1
            values += 0.3 * (reward + GAMMA * values[reached] * (not terminated) - values[state]) * z
    assert_same(ev.td_lambda(data, gamma=GAMMA, lam=0.7, step_size=0.3, trace="replacing").values, values)


@pytest.mark.parametrize("name", METHODS)
def test_logged_probabilities_and_chunking_change_nothing(name):
    data = ev.collect(world(), BEHAVIOUR, steps=3000, seed=0)
    chances = BEHAVIOUR[data.transitions.states, data.transitions.actions]
    logged = ev.Rollouts.from_arrays(*data.transitions, n_states=5, probabilities=chances)
    whole = METHODS[name](world(), TARGET, behaviour=BEHAVIOUR, gamma=GAMMA, steps=3000, seed=0)
    pieces = METHODS[name](logged, TARGET, gamma=GAMMA, checkpoints=range(1, 3000, 97))
    np.testing.assert_array_equal(whole.values, pieces.values)


@pytest.mark.parametrize("name", METHODS)
def test_the_targets_values_pass_and_the_behaviours_fail(name):
    exact, other = (ev.dynamic_programming(world(), policy, gamma=GAMMA) for policy in (TARGET, BEHAVIOUR))
    estimate = METHODS[name](world(), TARGET, behaviour=BEHAVIOUR, gamma=GAMMA, steps=1_000_000, seed=0)
    assert ev.check(estimate, exact).passed
    wrong = {"values": other.values} | ({"q": other.q} if hasattr(estimate, "q") else {})
    assert ev.check(dataclasses.replace(estimate, **wrong), exact).verdict == "failed"


@pytest.mark.parametrize("name", ["td0", "expected sarsa"])
def test_rollouts_of_another_world_fail(name):
    estimate = METHODS[name](world(1), TARGET, behaviour=BEHAVIOUR, gamma=GAMMA, steps=20_000, seed=0)
    assert ev.check(estimate, ev.dynamic_programming(world(), TARGET, gamma=GAMMA)).follows_model is False


@pytest.mark.parametrize("name", METHODS)
def test_a_behaviour_must_cover_the_target(name):
    with pytest.raises(ValueError, match="takes action 1 in state 3, and the behaviour never does"):
        METHODS[name](world(), BEHAVIOUR, behaviour=TARGET, gamma=GAMMA, steps=10)
    data = ev.collect(world(), TARGET, steps=2000, seed=0).transitions
    logged = ev.Rollouts.from_arrays(*data, n_states=5, probabilities=TARGET[data.states, data.actions])
    with pytest.raises(ValueError, match="takes action 1 in state 3, and the log never does"):
        METHODS[name](logged, BEHAVIOUR, gamma=GAMMA)


def test_coverage_is_not_needed_where_nobody_acts():
    behaviour = np.full((16, 4), 0.25)
    behaviour[15] = [1, 0, 0, 0]  # The goal.
    assert ev.td0(gym.make("FrozenLake-v1"), behaviour=behaviour, gamma=GAMMA, episodes=3).episodes == 3


def test_what_cannot_be_used_is_refused():
    bare = ev.Rollouts.from_arrays(*log(0).transitions, n_states=5)
    with pytest.raises(ValueError, match="the log does not say"):
        ev.td0(bare, TARGET, gamma=GAMMA)
    with pytest.raises(ValueError, match="probability 0 in state 3"):
        ev.td0(bare, BEHAVIOUR, behaviour=TARGET, gamma=GAMMA)
    with pytest.raises(ValueError, match="no step_size"):
        ev.monte_carlo(log(0), TARGET, gamma=GAMMA, step_size=0.1)
    with pytest.raises(ev.DivergenceError):
        ev.n_step_td(world(time_limit=50), [0] * 5, behaviour=[[0.3, 0.7]] * 5, n=4, gamma=0.9, step_size=1, steps=1e5)


@pytest.mark.parametrize("name", METHODS)
def test_intervals_hold_the_targets_values_and_not_the_behaviours(name):
    exact, other = (ev.dynamic_programming(world(), policy, gamma=GAMMA) for policy in (TARGET, BEHAVIOUR))
    runs = [METHODS[name](world(), TARGET, behaviour=BEHAVIOUR, gamma=GAMMA, steps=20_000, seed=k) for k in range(20)]
    low, high = np.array([run.interval() for run in runs]).swapaxes(0, 1)
    assert ((low <= exact.values) & (exact.values <= high)).mean() >= 0.93
    assert ((low <= other.values) & (other.values <= high)).mean() < 0.5
    if hasattr(runs[0], "q"):
        low, high = np.array([run.q_interval() for run in runs]).swapaxes(0, 1)
        assert np.isfinite(high).all() and ((low <= exact.q) & (exact.q <= high)).mean() >= 0.93
