"""A state that never occurs has NaN for a value, and spoils nothing that is computed from the values."""

import gymnasium as gym
import numpy as np
import pytest

import evaluators as ev

GAMMA = 0.9
NEVER = [0, 2, 4]


class OddSteps(gym.Env):
    """From 1, action 1 usually moves two places on, and action 0 back. State 5 ends it. No even state occurs."""

    observation_space = gym.spaces.Discrete(6)
    action_space = gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = 1
        return 1, {}

    def step(self, action):
        self.state = max(1, self.state + (2 if (self.np_random.random() < 0.8) == action else -2))
        return self.state, 4.0 if self.state == 5 else -1.0, self.state == 5, False, {}


MODEL = ev.Model.from_env(OddSteps())
# Under the uniform policy, V(1) = -1 + 0.45 V(1) + 0.45 V(3), and V(3) = 1.5 + 0.45 V(1).
UNIFORM = np.linalg.solve([[0.55, -0.45], [-0.45, 1]], [-1, 1.5])


def test_every_exact_table_has_nan_there():
    solvers = (ev.dynamic_programming, ev.optimal)
    results = [solve(MODEL, gamma=GAMMA, horizon=horizon) for solve in solvers for horizon in (None, 0, 3)]
    tables = [table for result in results for table in (result.values, result.q)]
    for sweeps in (ev.iterative_evaluation, ev.value_iteration, ev.policy_iteration):
        tables += [sweep.values for sweep in sweeps(MODEL, gamma=GAMMA)]
    for table in [*tables, ev.lookahead(MODEL, np.ones(6), gamma=GAMMA)]:
        assert np.isnan(table[NEVER]).all() and np.isfinite(np.delete(table, NEVER, axis=0)).all()
    assert results[0].values[[1, 3, 5]] == pytest.approx([*UNIFORM, 0])
    assert results[0].start_value == pytest.approx(UNIFORM[0])


def test_the_tables_can_be_handed_back():
    exact, best = ev.dynamic_programming(MODEL, gamma=GAMMA), ev.optimal(MODEL, gamma=GAMMA)
    (sweep,) = ev.iterative_evaluation(MODEL, gamma=GAMMA, initial=exact.values)
    assert sweep.change < 1e-12
    learned = ev.td0(OddSteps(), gamma=GAMMA, steps=100, step_size=1e-9, initial=exact.values, seed=0)
    assert learned.values[[1, 3]] == pytest.approx(UNIFORM, abs=1e-5)
    assert ev.greedy(best.q)[[1, 3]].tolist() == [[0, 1], [0, 1]]
    softmax = np.exp(exact.q) / np.exp(exact.q).sum(axis=1, keepdims=True)
    assert ev.dynamic_programming(OddSteps(), softmax, gamma=GAMMA).policy[1] == pytest.approx(softmax[1])
    with pytest.raises(ValueError, match="state 1 .*NaN"):
        ev.dynamic_programming(MODEL, softmax * np.nan, gamma=GAMMA)
    grade = ev.grade(MODEL, q=best.q, gamma=GAMMA)
    assert (grade.regret, grade.rms_error, grade.missing) == (0, 0, 0)


def test_checks_and_studies_are_not_spoiled():
    study = ev.study(MODEL, gamma=GAMMA, steps=50_000, methods=["td0", "sarsa", "q_learning"], seeds=2)
    assert study.verdict == "passed" and all(np.isfinite(curve.mse).all() for curve in study.curves.values())
    assert np.isfinite([study.floor[-1], *study.dp.errors]).all()
