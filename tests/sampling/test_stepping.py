"""Envs and wrappers with awkward habits, on a ring whose every transition is known."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorWrapper
from gymnasium.wrappers.vector import DictInfoToList

import evaluators as ev

from helpers import transitions


class Ring(gym.Env):
    """From 0, action a moves a + 1 places and pays 10 * state + a. It terminates at 4, or is cut after 3 steps."""

    observation_space = gym.spaces.Discrete(5)

    def __init__(self, action_type=np.int64):
        self.action_space = gym.spaces.Discrete(2, dtype=action_type)

    def reset(self, *, seed=None, options=None):
        self.state = self.age = 0
        return 0, {}

    def step(self, action):
        assert action.dtype == self.action_space.dtype
        reward = 10.0 * self.state + int(action)
        self.state = (self.state + int(action) + 1) % 5
        self.age += 1
        return self.state, reward, self.state == 4, self.age == 3, {}


class Reusing:
    """Hands out the same arrays every time, wipes them on reset, and spoils the actions that it is given."""

    def __init__(self, env):
        super().__init__(env)
        shape = (env.num_envs,) if hasattr(env, "num_envs") else ()
        self.arrays = [np.zeros(shape, kind) for kind in (int, float, bool, bool)]

    def reset(self, **arguments):
        for array in self.arrays:
            array[...] = 0
        self.arrays[0][...], info = self.env.reset(**arguments)
        return self.arrays[0], info

    def step(self, action):
        *results, info = self.env.step(action)
        for array, result in zip(self.arrays, results, strict=True):
            array[...] = result
        if isinstance(action, np.ndarray):
            action[...] = 0
        return *self.arrays, info


class ReusingSingle(Reusing, gym.Wrapper):
    pass


class ReusingVector(Reusing, VectorWrapper):
    pass


class ResetsAtOnce(VectorWrapper):
    def __init__(self, env):
        super().__init__(env)
        self.metadata = env.metadata | {"autoreset_mode": AutoresetMode.SAME_STEP}

    def step(self, actions):
        reached, rewards, terminated, truncated, _ = self.env.step(actions)
        ended = terminated | truncated
        observed = self.env.reset(options={"reset_mask": ended})[0] if ended.any() else reached
        return observed, rewards, terminated, truncated, {"final_obs": reached}


def rings(mode, make=Ring):
    return SyncVectorEnv([make] * 3, autoreset_mode=mode)


def assert_follows_the_ring(source, policy=None):
    steps = transitions(ev.collect(source, policy, steps=300, seed=0))
    for state, action, reward, reached, terminated, _ in steps:
        assert (reward, reached, terminated) == (10 * state + action, (state + action + 1) % 5, reached == 4)
    assert {step[:2] for step in steps} == set(np.ndindex(4, 2))


@pytest.mark.parametrize("policy", [None, np.linspace([0.4, 0.6], [0.6, 0.4], 5)])
@pytest.mark.parametrize("wrapper", [ReusingSingle, gym.wrappers.Autoreset])
def test_a_wrapped_env_gives_the_bare_envs_rollouts(wrapper, policy):
    assert_follows_the_ring(wrapper(Ring()), policy)
    bare, wrapped = (transitions(ev.collect(env, policy, steps=300, seed=0)) for env in (Ring(), wrapper(Ring())))
    assert wrapped == bare


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("wrapper", [ReusingVector, DictInfoToList])
def test_wrapped_vector_envs(wrapper, mode):
    assert_follows_the_ring(wrapper(rings(mode)))


def test_our_vector_env_with_a_list_of_infos():
    def make():
        return gym.make_vec("RussellNorvigGrid-v0", 4, autoreset_mode=AutoresetMode.SAME_STEP, max_episode_steps=6)

    bare, listed = (transitions(ev.collect(envs, steps=300, seed=0)) for envs in (make(), DictInfoToList(make())))
    assert listed == bare


@pytest.mark.parametrize("action_type", [np.int64, np.int32, np.uint8])
def test_actions_have_their_spaces_dtype(action_type):
    assert_follows_the_ring(Ring(action_type))
    assert_follows_the_ring(rings(AutoresetMode.NEXT_STEP, lambda: Ring(action_type)))


def test_the_outermost_autoreset_mode_counts():
    assert_follows_the_ring(VectorWrapper(ResetsAtOnce(rings(AutoresetMode.DISABLED))))


def test_vector_envs_of_one_class_keep_their_own_modes():
    for envs in [VectorWrapper(rings(mode)) for mode in AutoresetMode]:
        assert_follows_the_ring(envs)


def test_a_last_observation_that_is_lost_is_refused():
    with pytest.raises(ValueError, match="reuses its observation array"):
        ev.collect(rings(AutoresetMode.SAME_STEP, lambda: ReusingSingle(Ring())), steps=100, seed=0)
    mislabelled = VectorWrapper(rings(AutoresetMode.NEXT_STEP))
    mislabelled.metadata = {"autoreset_mode": AutoresetMode.SAME_STEP}
    with pytest.raises(ValueError, match=r"no info\['final_obs'\]"):
        ev.collect(mislabelled, steps=100, seed=0)


def test_a_reward_that_is_no_number():
    with pytest.raises(ValueError, match="rewards must be real numbers.*None"):
        ev.collect(gym.wrappers.TransformReward(Ring(), lambda reward: None), steps=10)
