"""Printed tables, and slow, plain ways to the right answer that share no code with the package."""

import importlib
import os

import gymnasium as gym
import numpy as np
import pytest

import evaluators as ev

# Sutton and Barto's Figure 3.2, to six decimals by dense linear algebra, and Figure 3.5 as printed.
FIGURE_3_2 = np.array(
    [
        [3.308996, 8.789292, 4.427619, 5.322368, 1.492179],
        [1.521588, 2.992318, 2.250140, 1.907572, 0.547403],
        [0.050822, 0.738171, 0.673113, 0.358186, -0.403141],
        [-0.973592, -0.435495, -0.354882, -0.585605, -1.183075],
        [-1.857701, -1.345231, -1.229267, -1.422918, -1.975179],
    ]
).ravel()
FIGURE_3_5 = np.array(
    [
        [22.0, 24.4, 22.0, 19.4, 17.5],
        [19.8, 22.0, 19.8, 17.8, 16.0],
        [17.8, 19.8, 17.8, 16.0, 14.4],
        [16.0, 17.8, 16.0, 14.4, 13.0],
        [14.4, 16.0, 14.4, 13.0, 11.7],
    ]
).ravel()


REQUIRE_EXTRAS = bool(os.environ.get("SUTTON_GRID_REQUIRE_EXTRAS"))


def optional(name):
    """Import a library from one of the extras. Without it the test is skipped, except in CI, which installs them."""
    return importlib.import_module(name) if REQUIRE_EXTRAS else pytest.importorskip(name)


def model_of(name, **kwargs):
    return ev.Model.from_env(gym.make(name, **kwargs))


def one_action(*rows, **kwargs):
    """A model with one action, from each state's list of outcomes."""
    return ev.Model.from_table([[list(row)] for row in rows], **kwargs)


def random_table(rng, n_states, n_actions, ends=0.2, rewards=None):
    def outcome(p):
        reward = rng.normal() if rewards is None else rng.choice(rewards)
        return p, int(rng.integers(n_states)), float(reward), bool(rng.random() < ends)

    def row():
        return [outcome(p) for p in rng.dirichlet(np.ones(rng.integers(1, 4)))]

    return [[row() for _ in range(n_actions)] for _ in range(n_states)]


def dense_process(table, policy):
    matrix, rewards = np.zeros((len(table), len(table))), np.zeros(len(table))
    for (state, action), chance in np.ndenumerate(policy):
        for p, target, reward, ends in table[state][action]:
            rewards[state] += chance * p * reward
            matrix[state, target] += chance * p * (not ends)
    return matrix, rewards


def dense_values(table, policy, gamma):
    matrix, rewards = dense_process(table, policy)
    return np.linalg.solve(np.eye(len(table)) - gamma * matrix, rewards)


def episodes(*paths, n_states):
    """Rollouts from paths of (state, reward) pairs, each of which ends by terminating."""
    steps = [
        (state, reward, path[t + 1][0] if t + 1 < len(path) else 0, t + 1 == len(path))
        for path in paths
        for t, (state, reward) in enumerate(path)
    ]
    states, rewards, next_states, terminated = zip(*steps, strict=True)
    return ev.Rollouts.from_arrays(states, None, rewards, next_states, terminated, n_states=n_states)


def transitions(rollouts):
    return list(zip(*(column.tolist() for column in rollouts.transitions), strict=True))


def assert_near(values, exact, steps, efficiency=4.0):
    """Within five standard deviations, for an estimator whose variance is `efficiency` times the floor."""
    floor = ev.cramer_rao_floor(exact.model, exact.policy, gamma=exact.gamma, steps=steps)
    seen = np.isfinite(floor)
    errors = values[seen] - exact.values[seen]
    assert np.sqrt(np.mean(errors**2)) <= 5 * np.sqrt(efficiency * np.mean(floor[seen] ** 2))


class Shifted(gym.Env):
    """Spaces that do not start at 0: in state 5, action -1 pays 1 and moves on; in 6, anything pays 2 and ends."""

    observation_space, action_space = gym.spaces.Discrete(2, start=5), gym.spaces.Discrete(2, start=-1)
    initial_state_distrib = np.array([1.0, 0.0])

    def __init__(self):
        end = [(1.0, 6, 2.0, True)]
        self.P = {5: {-1: [(1.0, 6, 1.0, False)], 0: [(1.0, 5, 0.0, False)]}, 6: {-1: end, 0: end}}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = 5
        return 5, {}

    def step(self, action):
        _, self.state, reward, terminated = self.P[self.state][action][0]
        return self.state, reward, terminated, False, {}
