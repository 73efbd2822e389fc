"""The old Gym interface, action masks and integer boxes, through exact values and through sampling."""

import contextlib

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete, MultiDiscrete

import evaluators as ev


class Fuse:
    """No Gymnasium base class. Action 1 burns a half of it with chance 1/2, and burning all of it pays 1."""

    observation_space = Discrete(3)
    action_space = Discrete(2)

    def __init__(self):
        self.seed(None)

    def seed(self, seed):
        self.rng = np.random.RandomState(seed)

    def reset(self):
        self.burnt = self.age = 0
        return 0

    def step(self, action):
        self.burnt += int(action and self.rng.rand() < 0.5)
        self.age += 1
        is_cut = self.age >= 6 and self.burnt < 2
        return self.burnt, float(self.burnt == 2), self.burnt == 2 or is_cut, {"TimeLimit.truncated": is_cut}


class Seedless(Fuse, gym.Env):
    def reset(self):
        return super().reset(), {}


class HalfPorted(Fuse, gym.Env):
    def reset(self, seed=None, options=None):
        if seed is not None:
            self.seed(seed)
        return super().reset()


@pytest.mark.parametrize("kind", [Fuse, Seedless, HalfPorted])
def test_the_old_interface_is_solved_and_sampled(kind):
    exact = ev.dynamic_programming(kind(), gamma=0.5)
    assert exact.values[:2] == pytest.approx([0.08, 0.4])  # V1 = 1/4 + 3/8 V1, and V0 = 1/8 V1 + 3/8 V0.
    first, second = (ev.td0(kind(), gamma=0.5, steps=5000, seed=1) for _ in range(2))
    assert ev.check(first, exact) and np.array_equal(first.values, second.values, equal_nan=True)
    assert ev.grade(kind(), [1, 1, 1], gamma=0.5).regret == pytest.approx(0)


def test_gyms_own_spaces_are_read_by_their_attributes():
    env = Fuse()
    env.observation_space, env.action_space = (type("Discrete", (), {"n": n})() for n in (3, 2))
    assert ev.dynamic_programming(env, gamma=0.5).start_value == pytest.approx(0.08)


class Bet(gym.Env):
    """One bet on a coin that wins 60%. The stakes above 1 are masked, and `step` trusts the mask."""

    observation_space = Discrete(2)
    action_space = Discrete(4)

    def __init__(self, noise=0, stays=False):
        self.noise, self.stays = noise, stays

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {"action_mask": np.array([1, 1, 0, 0], np.int8)}

    def step(self, action):
        info = {"action_mask": [1, 1, 0, 0]}
        if self.stays and action > 1:
            return 0, -1.0, False, False, info
        reward = action if self.np_random.random() < 0.6 else -action
        return 1, reward + (self.noise and self.np_random.normal(0, self.noise)), True, False, info


class BetWithMethod(Bet):
    def action_masks(self):
        return [True, True, False, False]


@pytest.mark.parametrize("env", [Bet(), BetWithMethod(stays=True), gym.wrappers.TimeLimit(BetWithMethod(), 5)])
def test_masked_actions_are_unavailable(env):
    best = ev.optimal(env, gamma=1)
    assert best.start_value == pytest.approx(0.2) and best.spaces.available[0].tolist() == [1, 1, 0, 0]
    assert ev.dynamic_programming(env, gamma=1).start_value == pytest.approx(0.1)
    for source in (env, ev.tabular(env), gym.wrappers.TransformReward(ev.tabular(env), float)):
        assert set(ev.collect(source, steps=200, seed=0).transitions.actions) == {0, 1}
    with pytest.raises(ValueError, match="unavailable"):
        ev.collect(env, [3, 0], steps=10)


def test_a_mask_in_info_is_advice_if_masked_actions_only_stay_put():
    assert ev.dynamic_programming(Bet(stays=True), gamma=1).start_value == pytest.approx(
        -0.9
    )  # V = (0.2 - 2 + 2V) / 4.
    assert set(ev.collect(Bet(stays=True), steps=200, seed=0).transitions.actions) == {0, 1, 2, 3}


def test_a_masked_action_that_gains_by_staying_put_is_unavailable():
    paid = gym.wrappers.TransformReward(Bet(stays=True), abs)
    assert ev.optimal(paid, gamma=0.9).start_value == pytest.approx(1)


def test_masks_that_only_step_gives():
    class Later(Bet):
        observation_space = Discrete(3)

        def reset(self, *, seed=None, options=None):
            self.has_begun = False
            return super().reset(seed=seed)[0] + 2, {}

        def step(self, action):
            if self.has_begun:
                return super().step(action)
            self.has_begun = True
            return 0, 0.0, False, False, {"action_mask": [1, 1, 0, 0]}

    steps = ev.collect(Later(), steps=400, seed=0).transitions
    assert set(steps.actions[steps.states == 0]) == {0, 1} and set(steps.actions) == {0, 1, 2, 3}


def test_masks_are_kept_to_with_no_model():
    assert set(ev.collect(Bet(noise=1), steps=200, seed=0).transitions.actions) == {0, 1}


class Ladder(gym.Env):
    """Action 0 falls to the bottom, and action 1 climbs, but not past the top. Action 2 is never offered."""

    observation_space = Discrete(41)
    action_space = Discrete(3)
    start = 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.rung = self.start
        return self.rung, {}

    def action_masks(self):
        return [True, self.rung < 39, False]

    def step(self, action):
        self.rung = int(action) * (self.rung + 1)
        return self.rung, self.np_random.normal(), False, False, {}


def test_with_no_model_the_masks_of_states_that_chance_would_not_reach_are_found():
    steps = ev.collect(Ladder(), lambda rung: int(rung < 39), steps=50, seed=0)
    assert steps.spaces.available[:40].tolist() == [[1, 1, 0]] * 39 + [[1, 0, 0]]


def test_with_no_model_a_masked_action_is_refused_in_a_state_that_the_walk_missed():
    class Rare(Ladder):
        def reset(self, *, seed=None, options=None):
            self.start = 0 if seed is None else 40  # The walk gives no seed.
            return super().reset(seed=seed)

    with pytest.raises(ValueError, match="took action 1, which the env masks"):
        ev.collect(Rare(), [0] * 40 + [1], steps=5, seed=0)
    assert ev.collect(Rare(), [0] * 41, steps=5, seed=0).transitions.states[0] == 40


class DeadEnd(Ladder):
    def action_masks(self):
        return [False, self.rung < 2, False]

    def step(self, action):
        self.rung += 1
        return self.rung, 1.0, False, False, {}


@pytest.mark.parametrize("make", [DeadEnd, lambda: Bet(noise=1)])
def test_a_vector_env_is_refused_where_each_mask_must_be_read(make):
    with pytest.raises(ValueError, match="pass one of its copies"):
        ev.collect(gym.vector.SyncVectorEnv([make] * 2), steps=10)


@pytest.mark.slow
def test_masks_are_never_ignored_in_other_processes():
    class Masked(gym.Wrapper):  # The workers cannot import this file, so they get a local class.
        def action_masks(self):
            return [True, True, False, False]

    copies = gym.vector.AsyncVectorEnv([lambda: Masked(gym.make("FrozenLake-v1"))] * 2)
    with contextlib.closing(copies), pytest.raises(ValueError, match="pass one of its copies"):
        ev.collect(copies, steps=10)
    with contextlib.closing(gym.make_vec("Taxi-v4", 2, "async")) as copies:  # Its masks are advice.
        assert set(ev.collect(copies, steps=200, seed=0).transitions.actions) == set(range(6))


def test_masks_are_never_ignored_in_a_vector_env_that_has_no_copies():
    class Bets(gym.vector.VectorEnv):
        num_envs, single_observation_space, single_action_space = 1, Discrete(2), Discrete(2)

        def reset(self, *, seed=None, options=None):
            return np.zeros(1, int), {"action_mask": np.array([[1, 0]])}

    with pytest.raises(ValueError, match="pass one of its copies"):
        ev.collect(Bets(), steps=10)


class Toll(Fuse):
    """Action 1 pays 1 in place of nothing, but is masked in the state that `reset` gives with no info."""

    noise = 0

    def step(self, action):
        self.burnt = (self.burnt + 1) % 3
        reward = action + (self.noise and self.rng.normal(0, self.noise))
        return self.burnt, reward, False, {"action_mask": [1, self.burnt != 0]}


@pytest.mark.parametrize("noise", [0, 1])
def test_a_start_with_no_mask_has_the_one_that_step_gives_it(noise):
    env = Toll()
    env.noise = noise
    steps = ev.collect(env, steps=100, seed=0).transitions
    assert set(steps.actions[steps.states == 0]) == {0} and set(steps.actions) == {0, 1}
    if not noise:
        assert ev.optimal(env, gamma=0.5).start_value == pytest.approx(0.75 / (1 - 0.5**3))


def test_with_no_model_a_mask_that_varies_in_a_state_is_named_as_the_cause():
    class Tiring(Ladder):
        def action_masks(self):
            return [True, self.np_random.normal() < 1, False]

    with pytest.raises(ValueError, match=r"cannot sample Tiring.*mask varies"):
        ev.collect(Tiring(), steps=10)


def test_an_episode_ends_where_no_action_is_offered():
    copies = gym.vector.SyncVectorEnv([lambda: ev.tabular(DeadEnd())] * 2)
    for source in (DeadEnd(), copies):
        assert ev.monte_carlo(source, gamma=1, episodes=4, seed=0).values[0] == 2


def test_the_masks_of_an_actions_parts():
    class Pair(Bet):
        action_space = MultiDiscrete([2, 3])

        def action_masks(self):
            return [1, 1, 1, 1, 0]

        def step(self, action):
            return 1, float(sum(action)), True, False, {}

    assert ev.optimal(Pair(), gamma=1).start_value == 2


class Blocks(gym.Env):
    """An action raises one of two coordinates, until they are (1, 2)."""

    action_space = Discrete(2)

    def __init__(self, dtype=int, noise=0):
        self.observation_space = Box(np.array([-1, 0]), np.array([1, 2]), dtype=dtype)
        self.noise = noise

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.corner = np.array([-1, 0], self.observation_space.dtype)
        return self.corner.copy(), {}

    def step(self, action):
        self.corner[action] = min(self.corner[action] + 1, 1 + action)
        reward = -1 + (self.noise and self.np_random.normal(0, self.noise))
        return self.corner.copy(), reward, self.corner.tolist() == [1, 2], False, {}


def test_an_integer_box_is_numbered_row_major():
    assert ev.optimal(Blocks(), gamma=1).values.tolist() == [-4, -3, -2, -3, -2, -1, -2, -1, 0]
    q = np.zeros((3, 3, 2))
    q[:2, :, 0] = q[2, :, 1] = 1
    assert ev.grade(Blocks(), gamma=0.9, q=q).regret == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("given", [{"q": np.zeros((3, 3, 2))}, {"values": np.zeros((3, 3))}, {"policy": [0, 0]}])
def test_an_error_about_a_shape_gives_the_order_of_other_states(given):
    with pytest.raises(ValueError, match=r"order of their own, which begins \(-1.0, 0.0\), \(0.0, 0.0\)"):
        ev.grade(Blocks(np.float32), gamma=0.9, **given)


@pytest.mark.parametrize("dtype", [int, np.float32])
@pytest.mark.slow
def test_a_box_is_sampled_with_no_model(dtype):
    estimate = ev.monte_carlo(Blocks(dtype, noise=0.1), lambda seen: int(seen[0] == 1), gamma=1, episodes=400, seed=0)
    assert estimate.at((-1, 0)) == pytest.approx(-4, abs=0.05)  # Five standard errors.
