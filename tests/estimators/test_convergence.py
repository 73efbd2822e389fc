import os
import subprocess
import sys
import tracemalloc
from functools import partial

import gymnasium as gym
import numpy as np
import pytest

import evaluators as ev
from evaluators.estimators.engine import cut_returns

import zoo
from helpers import assert_near, model_of, one_action

ESTIMATORS = {
    "td0": ev.td0,
    "monte_carlo": ev.monte_carlo,
    "batch_td": ev.batch_td,
    "n_step_td": partial(ev.n_step_td, n=3),
    "td_lambda": partial(ev.td_lambda, lam=0.5),
    "first_visit": partial(ev.monte_carlo, first_visit=True),
}
every_estimator = pytest.mark.parametrize("estimator", ESTIMATORS.values(), ids=ESTIMATORS)


@every_estimator
def test_a_time_limit_is_not_the_end(estimator):
    loop = one_action([(1, 0, 1, False)], time_limit=5)
    assert estimator(loop, gamma=0.9, steps=5000, seed=0).values == pytest.approx([10], abs=1e-6)


@every_estimator
@pytest.mark.parametrize(
    ("name", "gamma", "limit"),
    [
        ("SuttonGrid-v0", 0.9, 1),
        ("SuttonGrid-v0", 0.99, 5),
        ("SuttonGrid-v0", 0.9, -1),
        ("SuttonGrid-v0", 0, 200),
        ("FrozenLake-v1", 1, 100),
        ("CliffWalking-v1", 0.99, -1),
        ("CliffWalking-v1", 1, -1),
        ("Taxi-v4", 0.9, 200),
        ("Taxi-v4", 1, 200),
    ],
)
def test_defaults_converge_under_any_time_limit(estimator, name, gamma, limit):
    model, steps = model_of(name, max_episode_steps=limit), 2_000_000
    estimate = estimator(model, gamma=gamma, steps=steps, seed=0)
    # First-visit Monte Carlo uses only some of the visits, and its variance grows to match.
    assert_near(estimate.values, ev.dynamic_programming(model, gamma=gamma), steps, 4 * steps / estimate.visits.sum())
    assert np.isnan(estimate.values[~model.live]).all()


@pytest.mark.slow
@pytest.mark.parametrize(("estimator", "allowed"), [(ev.td0, 1.5), (ev.batch_td, 1.2)])
@pytest.mark.parametrize("gamma", [0.9, 0.99])
def test_distance_from_the_floor(model, estimator, allowed, gamma):
    runs, truth = 600, ev.dynamic_programming(model, gamma=gamma).values  # The mean is then good to 6%.
    errors = [estimator(model, gamma=gamma, steps=10**6, seed=s, intervals=False).values - truth for s in range(runs)]
    assert np.mean(np.square(errors)) <= allowed * np.mean(ev.cramer_rao_floor(model, gamma=gamma, steps=10**6) ** 2)


@pytest.mark.parametrize(("many", "most"), [(2**16, 2**21), (2**12, 2**21), (2**12, 2**13)])
@pytest.mark.parametrize("limit", [10, 2000])
def test_monte_carlo_has_no_bias_however_many_completions_it_can_keep(monkeypatch, many, most, limit):
    monkeypatch.setattr(cut_returns, "MANY_WEIGHTS", many)
    monkeypatch.setattr(cut_returns, "MAX_WEIGHTS", most)
    task = zoo.sized(200, time_limit=limit)(np.random.default_rng(0))  # 40,000 pairs, and values near 100.
    estimate = task.run(ev.monte_carlo, steps=10**6, seed=0, checkpoints=[77_777])
    assert_near(estimate.values, task.exact, 10**6, efficiency=1 if limit == 10 else 4)
    np.testing.assert_array_equal(task.run(ev.monte_carlo, steps=10**6, seed=0).values, estimate.values)


def test_monte_carlo_under_a_short_time_limit_on_thousands_of_states():
    task = zoo.sized(5000)(np.random.default_rng(0))
    assert task.error(task.run(ev.monte_carlo, steps=10**6, seed=0).values) < 0.5  # The common level is good to 0.1.


def test_a_model_that_shows_a_finite_value_is_believed():
    slow = one_action([(1 - 1e-9, 0, -1, False), (1e-9, 0, 0, True)])
    for source in (slow, ev.collect(slow, steps=5000, seed=0)):
        assert ev.td0(source, gamma=1, steps=5000, seed=0).values[0] < 0


def test_q_learning_finds_the_way_out_at_gamma_one():
    lake = gym.make("FrozenLake8x8-v1", is_slippery=False)  # Walking into a wall ties with making progress.
    for source in (lake, ev.collect(ev.Model.from_env(lake), steps=10**6, seed=0)):
        policy = ev.q_learning(source, gamma=1, steps=10**6 if source is not lake else 10**5, seed=0).policy
        assert ev.dynamic_programming(lake, policy, gamma=1).start_value == pytest.approx(1)


def test_q_learning_refuses_a_log_that_lacks_actions():
    columns = ([-1, -1], [0, 0], [False, False])
    with pytest.raises(ValueError, match="needs the actions"):
        ev.q_learning(ev.Rollouts.from_arrays([0, 0], None, *columns, n_states=1), gamma=0.9)
    with pytest.raises(ValueError, match="never takes action 0 in state 0"):
        ev.q_learning(ev.Rollouts.from_arrays([0, 0], [1, 1], *columns, n_states=1), gamma=0.9)
    assert ev.q_learning(ev.Rollouts.from_arrays([0, 0], [0, 1], *columns, n_states=1), gamma=0).q.tolist() == [
        [-1, -1]
    ]


@every_estimator
def test_a_vector_env_gives_the_same_values(estimator, exact):
    estimate = estimator(gym.make_vec("SuttonGrid-v0", 500), gamma=0.9, steps=2_200_000, seed=0)
    assert_near(estimate.values, exact, estimate.visits.sum())


@every_estimator
@pytest.mark.parametrize("limit", [50, -1])
def test_checkpoints_and_chunking_change_nothing(estimator, limit):
    model, settings = model_of("SuttonGrid-v0", max_episode_steps=limit), {"gamma": 0.9, "seed": 0}
    whole = estimator(model, steps=300_000, checkpoints=[1, 777, 100_001], **settings)
    replayed = estimator(ev.collect(model, steps=300_000, seed=0), gamma=0.9)
    np.testing.assert_array_equal(whole.values, replayed.values)
    for steps, values in whole.checkpoints.items():
        np.testing.assert_array_equal(values, estimator(model, steps=steps, **settings).values)


@every_estimator
def test_no_finite_value_at_gamma_one(estimator, env):
    for source in (env, gym.wrappers.TransformReward(env, abs)):  # With a model, and from the data alone.
        with pytest.raises(ev.NoFiniteValueError):
            estimator(source, gamma=1, steps=5000, seed=0)


@every_estimator
@pytest.mark.slow
def test_memory_does_not_grow_with_steps(estimator):
    model, peaks = model_of("SuttonGrid-v0", max_episode_steps=-1), []
    for steps in (10**6, 10**6, 10**7):
        tracemalloc.start()
        estimator(model, gamma=0.9, steps=steps, seed=0)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 2 * peaks[1]


def test_q_learning_finds_q_star(model):
    best = ev.optimal(model, gamma=0.9)
    learned = ev.q_learning(model, gamma=0.9, steps=10**6, seed=0)
    assert learned.q == pytest.approx(best.q, abs=1e-3)  # Nothing is random once the action is chosen.
    assert best.best_actions[np.arange(25), learned.policy].all()
    with pytest.raises(ValueError, match="tries every action"):
        ev.q_learning(model, best.policy, gamma=0.9, steps=10)


def test_q_learning_error_falls_in_a_noisy_world():
    model = model_of("RussellNorvigGrid-v0")
    marks, best = [10**4, 10**7], ev.optimal(model, gamma=1).q
    learned = ev.q_learning(model, gamma=1, steps=marks[1], seed=0, checkpoints=marks).checkpoints
    early, late = (np.sqrt(np.nanmean((learned[mark] - best) ** 2)) for mark in marks)
    assert late < early / 8  # The square root of the budgets' ratio is 32.


@pytest.mark.slow
def test_one_seed_gives_one_result_whatever_the_threads():
    code = """
import hashlib, gymnasium as gym, evaluators as ev
model = ev.Model.from_env(gym.make("Taxi-v4"))
results = [f(model, gamma=0.99, steps=400_000, seed=1) for f in (ev.td0, ev.monte_carlo, ev.batch_td)]
print(hashlib.sha256(b"".join(r.values.tobytes() + r.interval()[0].tobytes() for r in results)).hexdigest())
"""
    settings = [dict.fromkeys(["OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS", "OMP_NUM_THREADS"], n) for n in "12"]
    one, two = (subprocess.check_output([sys.executable, "-c", code], env=os.environ | s) for s in settings)
    assert one == two
