import dataclasses
import pickle

import gymnasium as gym
import numpy as np
import pytest
from scipy import sparse

import evaluators as ev

from helpers import Shifted, model_of, one_action


def values(source, policy=None, gamma=0.9):
    return ev.dynamic_programming(source, policy, gamma=gamma).values


def test_every_representation_gives_the_same_values():
    env = gym.make("RussellNorvigGrid-v0")
    policy = np.random.default_rng(0).dirichlet(np.ones(4), 13)
    model, expected = ev.Model.from_env(env), values(env, policy[:12])
    transitions, rewards = model.to_arrays()
    for other in [
        ev.Model.from_table({s: dict(row) for s, row in env.unwrapped.P.items()}),
        ev.Model.from_arrays(transitions, rewards),
        ev.Model.from_arrays([sparse.coo_matrix(matrix) for matrix in transitions], rewards.tolist()),
        ev.Model.from_arrays(np.array([matrix.toarray() for matrix in transitions]), rewards),
        ev.Model.from_env(gym.make_vec("RussellNorvigGrid-v0", 2)),
        pickle.loads(pickle.dumps(model)),
    ]:
        assert values(other, policy[: other.n_states])[:12] == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("name", ["FrozenLake-v1", "CliffWalking-v1", "Taxi-v4"])
def test_exported_arrays_keep_terminations(name):
    model = model_of(name)
    transitions, rewards = model.to_arrays()
    matrix = sum(part.toarray() for part in transitions) / len(transitions)
    assert matrix.sum(axis=1) == pytest.approx(1)
    solved = np.linalg.solve(np.eye(len(matrix)) - 0.99 * matrix, rewards.mean(axis=1))
    assert solved == pytest.approx([*values(model, gamma=0.99), 0], abs=1e-8)


@pytest.mark.parametrize(
    ("name", "live", "terminal"), [("FrozenLake-v1", 11, 5), ("CliffWalking-v1", 37, 1), ("Taxi-v4", 400, 4)]
)
def test_terminal_states(name, live, terminal):
    model = model_of(name)
    assert (model.live.sum(), model.terminal.sum()) == (live, terminal)
    assert not values(model)[model.terminal].any()


def test_termination_belongs_to_the_transition():
    assert values(one_action([(0.5, 0, 1, False), (0.5, 0, 3, True)]), gamma=1) == pytest.approx([4])


def test_an_impossible_outcome_is_no_way_out():
    with pytest.raises(ev.NoFiniteValueError):
        values(one_action([(1, 0, 1, False), (0, 0, 0, True)]), gamma=1)


def test_spaces_that_do_not_start_at_zero():
    for policy in ([-1, 0], {5: -1, 6: 0}, lambda state: {-1: 1.0}):
        assert values(Shifted(), policy) == pytest.approx([2.8, 2])
        assert ev.batch_td(Shifted(), policy, gamma=0.9, steps=10).values == pytest.approx([2.8, 2])
    assert ev.optimal(Shifted(), gamma=0.9).policy[0] == -1
    vector = gym.vector.SyncVectorEnv([Shifted] * 2)
    assert ev.batch_td(vector, [-1, 0], gamma=0.9, steps=10).values == pytest.approx([2.8, 2])


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ([(0.5, 0, 0, False)], "state 0, action 0 sum to 0.5"),
        ([(1.5, 0, 0, False), (-0.5, 0, 0, False)], "negative"),
        ([(np.nan, 0, 0, False)], "NaN"),
        ([(1, 0, np.inf, False)], "finite"),
        ([(1, 1, 0, False)], "next states"),
        ([(1, -1, 0, False)], "next states"),
        ([(1, 0.5, 0, False)], "next states"),
        ([(1, 0, False, 7)], "terminated"),
        ([(1, 0, 0)], "probability, next_state"),
        ([], "sum to 0"),
    ],
)
def test_bad_rows(row, message):
    with pytest.raises(ValueError, match=message):
        one_action(row)


def test_float32_rounding_is_removed():
    third = np.float32(1 / 3)
    assert values(one_action([(third, 0, 1, False)] * 3), gamma=0.999999) == pytest.approx([1e6], rel=1e-9)


def test_bad_arrays(model):
    with pytest.raises(ValueError, match=r"\(A, S, S\) or \(S, A, S\)"):
        ev.Model.from_arrays(np.full((3, 3, 2), 1 / 2), np.zeros((3, 2)))
    with pytest.raises(ValueError, match="starts"):
        ev.Model.from_arrays([np.eye(2)], np.ones((2, 1)), starts=[1])
    with pytest.raises(ValueError, match="next states"):
        dataclasses.replace(model, next_state=model.next_state + 1)


def test_a_model_does_not_share_the_callers_arrays():
    transitions, rewards, starts = np.full((1, 2, 2), 0.5), np.ones((2, 1)), np.array([0.5, 0.5])
    model = ev.Model.from_arrays(transitions, rewards, starts=starts)
    transitions[:], rewards[:], starts[:] = 9, 9, 9
    assert ev.dynamic_programming(model, gamma=0.5).start_value == pytest.approx(2)


def test_the_shortest_time_limit_holds(env):
    assert ev.Model.from_env(gym.wrappers.RecordEpisodeStatistics(gym.wrappers.TimeLimit(env, 9))).time_limit == 9
