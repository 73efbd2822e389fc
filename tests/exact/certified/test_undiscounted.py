"""Gamma 1: policies that earn their values, long dawdles, and loops that the starts do not reach."""

import itertools

import numpy as np
import pytest
from gymnasium.envs.toy_text.frozen_lake import generate_random_map
from matplotlib.figure import Figure
from scipy import sparse
from scipy.optimize import linprog

import evaluators as ev
from evaluators.exact.certified.action_graph import ActionGraph
from evaluators.exact.certified.optimality_gap import optimality_gap
from evaluators.exact.certified.tie_breaking import greedy_with_progress
from evaluators.exact.certified.upper_bound import upper_bound
from evaluators.models.backup import values_and_sizes

from helpers import dense_process, model_of, one_action, random_table

END = [(1, 0, 1, True)]


def lake(size, frozen, seed, slippery=True):
    return model_of("FrozenLake-v1", desc=generate_random_map(size, frozen, seed=seed), is_slippery=slippery)


def earned(model, policy):
    return ev.dynamic_programming(model, policy, gamma=1).values


def first_of(size):
    return np.eye(size)[0]


@pytest.mark.parametrize(("size", "frozen", "seed"), [(8, 0.8, 0), (16, 0.85, 1), (16, 0.9, 7), (24, 0.9, 0)])
def test_lakes_against_a_linear_program(size, frozen, seed):
    model = lake(size, frozen, seed)
    transitions, rewards = model.to_arrays()
    backups = sparse.vstack([matrix - sparse.eye_array(len(rewards)) for matrix in transitions])
    least = linprog(np.ones(len(rewards)), backups, -rewards.T.ravel())  # The least V >= 0 that no backup exceeds.
    assert ev.optimal(model, gamma=1).values == pytest.approx(least.x[:-1], abs=1e-5)  # Its own accuracy.


@pytest.mark.parametrize(("size", "frozen", "seed"), [(32, 0.85, 0), (32, 0.9, 1), (50, 0.9, 2), (50, 0.95, 3)])
def test_large_lakes(size, frozen, seed):
    model = lake(size, frozen, seed)
    best = ev.optimal(model, gamma=1)
    assert best.error_bound < 1e-7
    assert earned(model, best.policy) == pytest.approx(best.values, abs=best.error_bound)
    assert earned(model, ev.epsilon_greedy(best.best_actions, 0)) == pytest.approx(best.values, abs=1e-4)


def test_the_ceiling_is_above_the_optimum_even_from_poor_values():
    model = model_of("FrozenLake-v1")
    assert 14 / 17 <= upper_bound(model, np.zeros(16))[0] < 14 / 17 + 1e-9
    assert upper_bound(one_action([(1, 0, 1, False)]), np.zeros(1)) == np.inf


@pytest.mark.parametrize("slippery", [False, True])
@pytest.mark.parametrize(("size", "seed"), [(4, 0), (8, 1), (12, 2)])
def test_every_solver_returns_a_policy_that_earns_its_values(size, seed, slippery):
    model = lake(size, 0.85, seed, slippery)
    best = ev.optimal(model, gamma=1)
    *_, swept = ev.value_iteration(model, gamma=1, threshold=1e-12)
    *_, iterated = ev.policy_iteration(model, gamma=1)
    for result in (best, swept, iterated):
        assert result.values == pytest.approx(best.values, abs=1e-7)
        assert earned(model, result.policy) == pytest.approx(best.values, abs=1e-7)


@pytest.mark.parametrize("noise", [0, 1e-3])
def test_greedy_actions_get_somewhere_from_estimates_with_gaps(noise):
    model, rng = lake(8, 0.85, 0, slippery=False), np.random.default_rng(0)
    best = ev.optimal(model, gamma=1)
    q = best.q + noise * rng.normal(size=best.q.shape)
    q[(rng.random(q.shape) < 0.2) & (np.arange(4) != best.policy[:, None])] = np.nan
    q[model.terminal] = np.nan
    assert earned(model, np.nan_to_num(q, nan=-1).argmax(axis=1))[0] == 0  # The plain choice goes nowhere.
    actions = greedy_with_progress(model, q)
    assert earned(model, actions) == pytest.approx(best.values)
    assert not np.isnan(q[np.arange(64), actions][~model.terminal]).any()


def test_greedy_actions_rest_only_when_that_is_best():
    model = ev.Model.from_table([[[(1, 0, 0, False)], [(1, 0, 0, True)]]])
    choices = [greedy_with_progress(model, np.array([q], float))[0] for q in ([0, -1], [0, 0], [1, 0.99], [1, np.nan])]
    assert choices == [0, 1, 1, 0]
    with pytest.raises(ValueError, match="shape"):
        greedy_with_progress(model, np.zeros((2, 2)))


@pytest.mark.slow
def test_the_sign_of_a_loop_out_of_reach():
    def go(target, reward=0):
        return [(1, target, reward, False)]

    model = one_action(
        END,
        *(go(2, 3), go(1, -2)),  # Gains on average.
        *(go(4, 1e-9), go(3, -2e-9)),  # Loses.
        *(go(6, 1), go(5, -1)),  # Cancels.
        [(0.5, 1, 0, False), (0.5, 3, 0, False)],
        [(0.5, 3, 9, False), (0.5, 0, 0, True)],
        go(0, 4),
        starts=first_of(10),
    )
    expected = [1, np.inf, np.inf, -np.inf, -np.inf, np.nan, np.nan, np.nan, -np.inf, 5]
    solvers = (ev.iterative_evaluation, ev.value_iteration, ev.policy_iteration)
    exact, best = ev.dynamic_programming(model, gamma=1), ev.optimal(model, gamma=1)
    for result in (exact, best, *(list(solver(model, gamma=1))[-1] for solver in solvers)):
        np.testing.assert_allclose(result.values, expected)
    for result in (exact, best):
        np.testing.assert_allclose(result.q[:, 0], expected)
        assert result.start_value == 1 and result.error_bound < 1e-12
    process = exact.problem.solvable
    assert np.linalg.solve(np.eye(10) - process.chain.matrix(), process.rewards) == pytest.approx([1] + [0] * 8 + [5])


def test_a_loop_within_reach_is_an_error():
    model = one_action([(0.5, 1, 0, False), (0.5, 0, 0, True)], [(1, 1, -1, False)], starts=first_of(2))
    for solver in (ev.dynamic_programming, ev.iterative_evaluation, ev.optimal, ev.policy_iteration):
        with pytest.raises(ev.NoFiniteValueError, match="from state 0"):
            solver(model, gamma=1)


def test_the_best_policy_avoids_a_trap():
    trap = [(1, 1, -1, False)]
    model = ev.Model.from_table([[[(0.1, 1, 0, False), (0.9, 0, 100, True)], END], [trap, trap]], starts=first_of(2))
    best = ev.optimal(model, gamma=1)
    assert best.values.tolist() == [1, -np.inf] and best.q[0].tolist() == [-np.inf, 1]
    assert best.best_actions[0].tolist() == [False, True]


@pytest.mark.parametrize("seed", range(60))
def test_states_out_of_reach_against_every_policy(seed):
    table = random_table(np.random.default_rng(seed), 4, 2, ends=0.08, rewards=[-2, -1, -1, 0, 0, 0, 0.7])
    model = ev.Model.from_table([*table, [[(1, 4, 0, True)]] * 2], starts=np.eye(5)[4])
    every = []
    for actions in itertools.product(range(2), repeat=4):
        every.append(earned(model, [*actions, 0])[:4])
        matrix, rewards = dense_process(table, np.eye(2)[list(actions)])
        gain = np.linalg.matrix_power((np.eye(4) + matrix) / 2, 2**24) @ rewards
        signed = ~np.isnan(every[-1])
        assert (np.sign(every[-1]) * np.isinf(every[-1]) == np.sign(gain.round(9)))[signed].all()
    best = ev.optimal(model, gamma=1)
    np.testing.assert_allclose(earned(model, best.policy), best.values, atol=1e-9)
    signed = ~np.isnan(best.values[:4])
    assert best.values[:4][signed] == pytest.approx(np.fmax.reduce(every)[signed], abs=1e-6)
    assert np.isnan(every).any(axis=0)[~signed].all()


def test_infinite_values_print_plot_and_explain():
    cliff = model_of("CliffWalking-v1")
    actions = ev.optimal(cliff, gamma=1).policy.copy()
    actions[0] = 0  # The top left corner bumps the wall for ever.
    exact = ev.dynamic_programming(cliff, actions, gamma=1)
    assert exact.start_value == pytest.approx(-13) and str(exact).splitlines()[1].split()[:2] == ["-inf", "-13.0"]
    assert np.isfinite(exact.size(cliff.live))
    assert ev.explain(cliff, actions, gamma=1, state=1).value == pytest.approx(-13)
    assert str(ev.explain(cliff, actions, gamma=1, state=0)).endswith("= -inf")
    axes = Figure().subplots(1, 4)
    assert "-inf" in [text.get_text() for text in ev.plot_values(exact, axes[0]).texts]
    ev.plot_errors(exact, exact, axes[1])
    ev.plot_sweeps(ev.iterative_evaluation(cliff, actions, gamma=1), axes[2:])
    assert axes[3].images[0].get_clim() == pytest.approx((-13, 0))
    axes[0].figure.draw_without_rendering()


def test_a_loop_that_loses_does_not_hide_a_slow_gain():
    wait = [(1 - 1e-6, 0, 0, False), (1e-6, 1, 0, False)]
    model = ev.Model.from_table([[[(1, 0, -1, True)], wait], [[(1, 1, -0.999, True)], [(1, 0, -1e-4, False)]]])
    values = np.array([-1, -0.999])  # Of leaving at once. Waiting gains only 1e-9 a step, but 1e-3 in all.
    bound = optimality_gap(ActionGraph(model), 1.0, values, *values_and_sizes(model, values, 1.0), enough=0.01)
    assert bound >= 0.999e-3
