import numpy as np
import pytest

import evaluators as ev

from helpers import dense_process, model_of, one_action, random_table


def occupancy(model, policy=None, **settings):
    return ev.dynamic_programming(model, policy, **settings).occupancy


@pytest.mark.parametrize("n_states", [6, 130])
@pytest.mark.parametrize("gamma", [0, 0.9, 1])
def test_episodic_visits_solve_equation_9_2(n_states, gamma):
    rng = np.random.default_rng(n_states)
    table = random_table(rng, n_states, 3)
    policy, starts = rng.dirichlet(np.ones(3), n_states), rng.dirichlet(np.ones(n_states))
    matrix, _ = dense_process(table, policy)
    model = ev.Model.from_table(table, starts=starts)
    visits = np.linalg.solve(np.eye(n_states) - gamma * matrix.T, starts)
    assert occupancy(model, policy, gamma=gamma) == pytest.approx(visits / visits.sum(), abs=1e-12)
    early = sum(starts @ np.linalg.matrix_power(gamma * matrix, t) for t in range(4))
    assert occupancy(model, policy, gamma=gamma, horizon=4) == pytest.approx(early / early.sum(), abs=1e-12)


@pytest.mark.parametrize("seed", range(12))
def test_a_continuing_task_has_the_long_run_shares(seed):
    rng = np.random.default_rng(seed)
    size = 120 if seed < 2 else 9
    table = random_table(rng, size, 1, ends=0)
    for state in rng.integers(size, size=seed % 3):  # Several closed classes.
        table[state] = [[(1.0, int(state), 0.0, False)]]
    starts = rng.dirichlet(np.ones(size))
    limit = (np.eye(size) + dense_process(table, np.ones((size, 1)))[0]) / 2  # Waiting removes any period.
    for _ in range(40):
        limit = limit @ limit
        limit /= limit.sum(axis=1, keepdims=True)
    assert occupancy(ev.Model.from_table(table, starts=starts), gamma=0.5) == pytest.approx(starts @ limit, abs=1e-10)


def test_a_drift_that_almost_never_returns_to_the_start():
    rows = [[(0.9, min(s + 1, 59), 1, False), (0.1, max(s - 1, 0), 0, False)] for s in range(60)]
    balance = 9.0 ** np.arange(60)
    assert occupancy(one_action(*rows, starts={0: 1}), gamma=0.5) == pytest.approx(balance / balance.sum(), abs=1e-12)


def test_arriving_by_termination_is_no_visit():
    model = model_of("CliffWalking-v1")
    shares = occupancy(model, ev.optimal(model, gamma=1).policy, gamma=1)
    assert np.flatnonzero(shares).tolist() == list(range(24, 37))
    assert shares[24:37] == pytest.approx(1 / 13)


def test_episodes_that_never_end_take_all_the_time():
    model = one_action([(0.5, 0, 1, True), (0.5, 1, 0, False)], [(1, 1, 0, False)], starts=[1, 0])
    assert occupancy(model, gamma=1).tolist() == [0, 1]
    assert occupancy(model, gamma=0.5) == pytest.approx([2 / 3, 1 / 3])
    with pytest.raises(ValueError, match="no state is visited"):
        occupancy(model, gamma=1, horizon=0)
