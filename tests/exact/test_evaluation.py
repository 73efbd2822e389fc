from fractions import Fraction
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import evaluators as ev

from helpers import FIGURE_3_2, dense_process, dense_values, model_of, one_action, random_table


def test_figure_3_2(exact):
    assert exact.values == pytest.approx(FIGURE_3_2, abs=5e-7)
    assert exact.values[1] == pytest.approx(8.789291862596, abs=1e-12)
    assert exact.q.mean(axis=1) == pytest.approx(exact.values)
    assert exact.error_bound < 1e-11 and not exact.values.flags.writeable
    assert str(exact).splitlines()[1].split() == ["3.31", "8.79", "4.43", "5.32", "1.49"]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("FrozenLake-v1", [0.004477260688, 0.01235613733, 0.01393979624]),
        ("CliffWalking-v1", [-150.8961022, -1072.236027, -65375.1304]),
        ("CliffWalkingSlippery-v1", [-150.8961022, -1072.236027, -65375.1304]),
        ("Taxi-v4", [-39.38597334, -384.8040368, -9681.792972]),
    ],
)
def test_toy_text(name, expected):
    found = [ev.dynamic_programming(model_of(name), gamma=gamma).start_value for gamma in (0.9, 0.99, 1)]
    assert found == pytest.approx(expected, rel=1e-9)


def test_frozen_lake_policy_with_and_without_horizon():
    env, policy = gym.make("FrozenLake-v1"), [0, 3, 3, 3, 0, 0, 0, 0, 3, 1, 0, 0, 0, 2, 1, 0]
    assert ev.dynamic_programming(env, policy, gamma=1).start_value == pytest.approx(14 / 17)
    assert ev.dynamic_programming(env, policy, gamma=1, horizon=100).start_value == pytest.approx(0.7401648978)


@given(st.integers(0, 10**6), st.sampled_from([1, 5, 130]), st.sampled_from([0, 0.5, 0.999]))
def test_random_models_against_dense_algebra(seed, n_states, gamma):
    rng = np.random.default_rng(seed)
    table, policy = random_table(rng, n_states, 3), rng.dirichlet(np.ones(3), n_states)
    model = ev.Model.from_table(table)
    assert ev.dynamic_programming(model, policy, gamma=gamma).values == pytest.approx(
        dense_values(table, policy, gamma), abs=1e-8
    )
    matrix, rewards = dense_process(table, policy)
    finite = ev.dynamic_programming(model, policy, gamma=gamma, horizon=3)
    assert finite.values == pytest.approx(sum(np.linalg.matrix_power(gamma * matrix, k) @ rewards for k in range(3)))
    assert (policy * finite.q).sum(axis=1) == pytest.approx(finite.values)


@given(st.floats(0, 1 - 1e-9), st.floats(1e-9, 0.9), st.floats(1e-3, 1e9), st.booleans())
def test_the_bound_holds_in_exact_arithmetic(gamma, stop, reward, undiscounted):
    gamma = 1.0 if undiscounted else gamma
    result = ev.dynamic_programming(one_action([(1 - stop, 0, reward, False), (stop, 0, reward, True)]), gamma=gamma)
    goes_on = Fraction(1 - stop) / (Fraction(1 - stop) + Fraction(stop))
    assert abs(Fraction(result.values[0]) - Fraction(reward) / (1 - Fraction(gamma) * goes_on)) <= result.error_bound


def test_gamma_one_is_decided_from_the_graph(model):
    resting = one_action([(1, 1, 5, False)], [(1, 2, 0, False)], [(1, 1, 0, False)])
    assert ev.dynamic_programming(resting, gamma=1).values.tolist() == [5, 0, 0]
    for endless in (model, one_action([(0.5, 0, 1, False), (0.5, 0, -1, False)])):
        with pytest.raises(ev.NoFiniteValueError, match="no finite value"):
            ev.dynamic_programming(endless, gamma=1)


def test_out_of_reach_tolerances_say_so(model):
    with pytest.raises(ev.PrecisionError, match="rounding"):
        ev.dynamic_programming(model, gamma=0.9, tolerance=1e-18)
    with pytest.raises(ev.PrecisionError):
        ev.dynamic_programming(one_action([(1 - 1e-17, 0, 1, False), (1e-17, 0, 0, True)]), gamma=1)


def test_extreme_horizons(model, exact):
    assert ev.dynamic_programming(model, gamma=0.9, horizon=10**15).values == pytest.approx(exact.values)
    assert not ev.dynamic_programming(model, gamma=0.9, horizon=0).q.any()
    with pytest.raises(ValueError, match="limit"):
        ev.dynamic_programming(model, gamma=1, horizon=10**15)


@pytest.mark.parametrize("gamma", [-0.1, 1.01, np.nan, "0.9", None])
def test_bad_gamma(model, gamma):
    for call in (ev.dynamic_programming, ev.optimal, ev.iterative_evaluation, partial(ev.td0, steps=10)):
        with pytest.raises(ValueError, match="gamma"):
            call(model, gamma=gamma)


def test_the_68_sweeps(env):
    sweeps = list(ev.iterative_evaluation(env, gamma=0.9))
    assert [sweep.number for sweep in sweeps] == list(range(1, 69))
    for number, row in {
        1: [-0.5, 10, -0.25, 5, -0.5],
        2: [1.46875, 9.775, 3.06875, 5, 0.34375],
        3: [2.253438, 9.5725, 3.752188, 4.949375, 0.672813],
        10: [3.338324, 8.90729, 4.438129, 5.301007, 1.384918],
    }.items():
        assert sweeps[number - 1].values[:5] == pytest.approx(row, abs=1e-6)


def test_in_place_sweeps_use_new_values_at_once(env):
    first, *_, last = ev.iterative_evaluation(env, gamma=0.9, in_place=True, threshold=1e-9)
    assert first.values[:3] == pytest.approx([-0.5, 10, -0.25 + 0.9 * 10 / 4])
    assert last.values == pytest.approx(FIGURE_3_2, abs=1e-6)


def test_worked_backups():
    lottery = one_action([(0.5, 0, 4, True), (0.3, 0, 1, True), (0.2, 0, -2, True)])
    assert ev.dynamic_programming(lottery, gamma=1).values == pytest.approx([1.9])
    corner = ev.Model.from_table([[[(1, target, -1, False)] for target in (0, 0, 1, 1)]] * 2)
    assert ev.lookahead(corner, [-6.4, -5.6], gamma=0.9)[0].mean() == pytest.approx(-6.4)
    assert ev.lookahead(corner, lambda state: 10 * state, gamma=0.5)[0].tolist() == [-1, -1, 4, 4]
    assert ev.lookahead(lottery, [np.nan], gamma=1) == pytest.approx(1.9)


def test_discounted_returns():
    assert ev.discounted_returns([-1, 2, 6, 3, 2], gamma=0.5).tolist() == [2, 6, 8, 4, 2]  # Exercise 3.8.
    assert ev.discounted_returns([2], gamma=0.9, final_value=70) == pytest.approx([65])  # Exercise 3.9.
    with pytest.raises(ValueError, match="finite"):
        ev.discounted_returns([np.nan], gamma=0.5)


@pytest.mark.parametrize(("gamma", "expected"), [(0.9, 0.0208), (0.99, 0.1285)])
def test_cramer_rao_floor(gamma, expected):
    floor = ev.cramer_rao_floor(model_of("SuttonGrid-v0", max_episode_steps=-1), gamma=gamma, steps=10**6)
    assert np.sqrt(np.mean(floor**2)) == pytest.approx(expected, abs=5e-5)


def test_the_floor_on_shuffled_islands_is_the_dense_formula():
    rng = np.random.default_rng(0)
    island = rng.permutation(np.repeat(np.arange(20), np.arange(20) % 5 * 3 + 1))  # 140 states, some alone.
    size, together = len(island), island[:, None] == island
    moves = rng.random((size, size)) * together
    moves /= moves.sum(axis=1, keepdims=True)
    rows = [[(p / 2, s, reward, False) for s, p in enumerate(row) if p for reward in (-1, 1)] for row in moves]
    floor = ev.cramer_rao_floor(one_action(*rows, time_limit=1), gamma=0.9, steps=100 * size)  # 100 visits each.
    assert floor**2 == pytest.approx((np.linalg.inv(np.eye(size) - 0.9 * moves) ** 2).sum(axis=1) / 100)


def test_the_floor_of_a_large_model_of_separate_coins():
    size = 2000  # Separate coins, so each state's variance is 1 / visits. That is past the dense limit.
    coins = one_action(*([(0.5, s, 1, True), (0.5, s, -1, True)] for s in range(size)))
    ratios = ev.cramer_rao_floor(coins, gamma=0.9, steps=100 * size) ** 2 * 100
    assert ratios == pytest.approx(np.ones(size))  # A random sign does not change a square.


@pytest.mark.parametrize("horizon", [0, 3, 5000])
def test_a_horizon_reports_its_progress(model, horizon):
    shares = []
    ev.dynamic_programming(model, gamma=1, horizon=horizon, progress=shares.append)
    assert shares == sorted(set(shares)) and shares[-1] == 1 and min(horizon, 500) < len(shares) <= 1001
