"""Accuracy follows each state's value, whatever is paid elsewhere. The truth here is in exact fractions."""

import itertools
from fractions import Fraction

import numpy as np
import pytest
from scipy import sparse

import evaluators as ev

from helpers import model_of, random_table

LOWEST = np.finfo(np.float64).min


def exact_values(table, actions, gamma):
    """Gauss-Jordan elimination. Every action must have a chance to terminate, so that no pivot is 0."""
    size = len(table)
    rows = [[Fraction(state == column) for column in range(size + 1)] for state in range(size)]
    for row, choices, action in zip(rows, table, actions, strict=True):
        total = sum(Fraction(outcome[0]) for outcome in choices[action])
        for p, target, reward, ends in choices[action]:
            row[size] += Fraction(p) / total * Fraction(reward)
            row[target] -= Fraction(p) / total * Fraction(gamma) * (not ends)
    for k in range(size):
        pivot = [entry / rows[k][k] for entry in rows[k]]
        rows = [pivot if row is rows[k] else [a - row[k] * b for a, b in zip(row, pivot, strict=True)] for row in rows]
    return [row[size] for row in rows]


def rooms(rng, scales):
    """A room of two states for each scale. The last action of each state may lead into any room."""
    table = []
    for room, scale in enumerate(scales):
        for choices in random_table(rng, 2, 2):
            choices = [[(p / 2, s + 2 * room, abs(r) * scale, ends) for p, s, r, ends in row] for row in choices]
            choices[-1][0] = (choices[-1][0][0], int(rng.integers(2 * len(scales))), 0.0, False)
            table.append([[*row, (0.5, 0, 0.0, True)] for row in choices])
    return table


@pytest.mark.parametrize("scales", [(1, -1e20), (-1e300, 1e-3), (1e9, -1e-9), (-1e-30, -1, -1e30)])
@pytest.mark.parametrize("gamma", [0.9, 1])
@pytest.mark.parametrize("seed", range(3))
def test_rooms_on_different_scales(scales, gamma, seed):
    table = rooms(np.random.default_rng(seed), scales)
    every = [exact_values(table, actions, gamma) for actions in itertools.product(range(2), repeat=len(table))]
    truth = np.max(every, axis=0)
    model = ev.Model.from_table(table)
    best = ev.optimal(model, gamma=gamma)
    *_, last = ev.policy_iteration(model, gamma=gamma)
    assert max(abs(Fraction(v) - t) for v, t in zip(best.values, truth, strict=True)) <= best.error_bound
    for values in (best.values, last.values, ev.dynamic_programming(model, best.policy, gamma=gamma).values):
        assert values == pytest.approx(truth.astype(float), rel=1e-6, abs=0)
    for action in range(2):  # Nothing ties but by chance, so each marked action must be as good as the best.
        marked = np.where(best.best_actions[:, action], action, best.policy)
        assert np.array(exact_values(table, marked, gamma), float) == pytest.approx(best.values, rel=1e-6, abs=0)


def with_penalised_action(model, penalty, places):
    """Add a copy of action 0 that pays the penalty, at each state's own place among the actions."""
    table = [[model.outcomes(state, action) for action in range(model.n_actions)] for state in range(model.n_states)]
    for choices, place in zip(table, places, strict=True):
        choices.insert(place, [(p, target, penalty, ends) for p, target, _, ends in choices[0]])
    return ev.Model.from_table(table, starts=model.starts)


@pytest.mark.parametrize("penalty", [-1e5, -1e9, -1e20, -1e300, LOWEST])
@pytest.mark.parametrize("place", ["first", "last", "any"])
@pytest.mark.parametrize(("name", "gamma"), [("FrozenLake8x8-v1", 0.9), ("FrozenLake-v1", 1), ("Taxi-v4", 1)])
def test_a_useless_action_changes_nothing(name, gamma, place, penalty):
    model = model_of(name)
    drawn = np.random.default_rng(0).integers(model.n_actions + 1, size=model.n_states)
    places = {"first": 0 * drawn, "last": 0 * drawn + model.n_actions, "any": drawn}[place]
    masked = with_penalised_action(model, penalty, places)
    plain, best = ev.optimal(model, gamma=gamma), ev.optimal(masked, gamma=gamma)
    assert np.abs(best.values - plain.values).max() <= best.error_bound + plain.error_bound < 1e-9
    penalised = places[:, None] == np.arange(masked.n_actions)
    assert not best.best_actions[penalised][~model.terminal].any()
    assert (best.best_actions[~penalised] == plain.best_actions.ravel()).all()
    assert list(ev.policy_iteration(masked, gamma=gamma))[-1].values == pytest.approx(plain.values, abs=1e-9)
    assert ev.dynamic_programming(masked, best.policy, gamma=gamma).reward_size <= model.reward_size


@pytest.mark.parametrize("gamma", [0.9, 0.999])
def test_a_pit_beside_a_model_too_large_for_the_dense_solver(gamma):
    rng, size = np.random.default_rng(0), 300
    moves = sparse.csr_array((np.full(4 * size, 0.25), (np.arange(size).repeat(4), rng.integers(size, size=4 * size))))
    rewards = rng.random(size)
    truth = np.linalg.solve(np.eye(size) - gamma * moves.toarray(), rewards)
    stay = sparse.block_diag([moves, [[1.0]]])
    fall = sparse.csr_array((np.ones(size + 1), (np.arange(size + 1), np.full(size + 1, size))))
    model = ev.Model.from_arrays([fall, stay], np.c_[np.r_[0 * rewards, -1e20], np.r_[rewards, -1e20]])
    best = ev.optimal(model, gamma=gamma)
    assert best.values[:size] == pytest.approx(truth, rel=1e-7)
    assert best.best_actions[:size].tolist() == [[False, True]] * size
    exact = ev.dynamic_programming(model, best.policy, gamma=gamma)
    assert exact.size(np.arange(size + 1) < size) == pytest.approx(np.sqrt(np.mean(truth**2)))


@pytest.mark.parametrize("other", [-1e13, -1e300, 1e13, 1e300])
def test_no_other_reward_hides_a_paying_loop(other):
    model = ev.Model.from_table([[[(1, 0, 0, True)], [(1, 0, 1e-3, False)], [(1, 0, other, True)]]])
    for solver in (ev.optimal, ev.policy_iteration, ev.value_iteration):
        with pytest.raises(ev.NoFiniteValueError):
            solver(model, gamma=1)


def test_a_huge_penalty_does_not_excuse_a_useless_bound():
    slow = [(1 - 1e-17, 0, -1, False), (1e-17, 0, 0, True)]
    with pytest.raises(ev.PrecisionError):
        ev.optimal(ev.Model.from_table([[slow, [(1, 0, -1e300, True)]]]), gamma=1)


@pytest.mark.parametrize("penalty", [-1e12, -1e15, -1e300, 1e15])
@pytest.mark.parametrize("gamma", [0.9, 0.999])
def test_a_state_that_leads_to_no_reward_is_worth_exactly_0(penalty, gamma):
    pit = [(0.5, 1, 0, False), (0.5, 1, penalty, False)]
    model = ev.Model.from_table({0: {0: [(1, 1, 0, False)], 1: [(1, 0, 0, False)]}, 1: {0: pit}}, starts={0: 1})
    assert ev.dynamic_programming(model, [1, 0], gamma=gamma).values[0] == 0
    if penalty < 0:
        assert ev.optimal(model, gamma=gamma).values[0] == 0
        assert list(ev.policy_iteration(model, gamma=gamma))[-1].values[0] == 0


@pytest.mark.parametrize("size", [20, 300])
@pytest.mark.parametrize("seed", range(5))
def test_no_value_is_positive_where_no_reward_is(size, seed):
    rng = np.random.default_rng(seed)
    moves = [np.eye(size)[rng.integers(size, size=size)] for _ in range(2)]
    model = ev.Model.from_arrays(moves, -1e15 * (rng.random((size, 2)) < 0.3))
    best = ev.optimal(model, gamma=0.5)
    assert best.q.max() <= 0 and ev.dynamic_programming(model, best.policy, gamma=0.5).values.max() <= 0


def beside_a_penalty(penalty, paid):
    """States 0 and 1 take turns. Action 1 pays a little less than action 0, and only action 2 leads to the penalty."""
    choices = {0: [(1, 1, 1, False)], 1: [(0.5, 1, 0, False), (0.5, 1, 2 * paid, False)], 2: [(1, 2, 0, False)]}
    table = {0: choices, 1: {0: [(1, 0, 0, False)]}, 2: {0: [(1, 2, penalty, False)], 1: [(1, 0, 0, False)]}}
    return ev.Model.from_table(table, starts={0: 1})


@pytest.mark.parametrize("penalty", [-1e9, -1e12, -1e100])
@pytest.mark.parametrize("gamma", [0.9, 0.999])
def test_regret_beside_a_penalty_that_is_never_paid(penalty, gamma):
    model = beside_a_penalty(penalty, 0.999)
    assert ev.grade(model, [1, 0, 0], gamma=gamma).regret == pytest.approx(0.001 / (1 - gamma**2), rel=1e-4)
    assert ev.grade(model, [0, 0, 0], gamma=gamma).regret == 0


@pytest.mark.slow
def test_a_penalty_that_is_never_paid_changes_no_verdict():
    def run(penalty):
        methods = ["mc", "td0:step_size=0.5"]
        study = ev.study(beside_a_penalty(penalty, 1), [1, 0, 0], gamma=0.9, steps=100_000, methods=methods, seeds=8)
        assert list(study.verdicts.values()) == ["passed", "failed"]
        return study.checks["Monte Carlo"].resolution, study.is_noise(study.floor[-1])

    assert run(-1e20) == pytest.approx(run(-1), rel=0.01)


@pytest.mark.parametrize("estimator", [ev.monte_carlo, ev.td0])
@pytest.mark.parametrize("gamma", [0.9, 1])
def test_a_random_penalty_in_a_state_never_visited_changes_no_tolerance(estimator, gamma):
    def tolerances(penalty, size=130):
        rng = np.random.default_rng(0)
        table = [
            [[(0.4, s, rng.random(), False) for s in rng.integers(size, size=2).tolist()] + [(0.2, 0, 0, True)]]
            for _ in range(size)
        ]
        table.append([[(0.5, 0, penalty, False), (0.5, 1, 0, False)]])
        model = ev.Model.from_table(table, starts={0: 1})
        estimate = estimator(model, gamma=gamma, steps=200_000, seed=0)
        check = ev.check(estimate, ev.dynamic_programming(model, gamma=gamma))
        assert check.passed
        return check.tolerances

    assert tolerances(-1e300) == pytest.approx(tolerances(-1), rel=1e-3)
