"""A budget of episodes, from every kind of source."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode

import evaluators as ev
from evaluators.sampling import budget, vector_stepping


def lake():
    return gym.make("FrozenLake-v1", max_episode_steps=12)


def lakes(mode):
    return gym.vector.SyncVectorEnv([lake] * 3, autoreset_mode=mode)


SOURCES = {
    "env": lake,
    "model": lambda: ev.Model.from_env(lake()),
    "side by side": lambda: ev.Model.from_arrays(np.full((2, 2, 2), 0.5), np.eye(2), starts=[1, 0], time_limit=7),
    "log": lambda: ev.collect(lake(), steps=2000, seed=1),
    **{mode.value: lambda mode=mode: lakes(mode) for mode in AutoresetMode},
}


@pytest.mark.parametrize("kind", SOURCES)
@pytest.mark.parametrize("episodes", [1, 100])
def test_exactly_that_many_whole_episodes(kind, episodes, monkeypatch):
    monkeypatch.setattr(vector_stepping, "_BLOCK_STEPS", 1)  # So that a vector env's episodes span its blocks.
    data = ev.collect(SOURCES[kind](), episodes=episodes, seed=0).transitions
    assert data.ends.sum() == episodes and data.ends[-1]
    assert (data.states[np.roll(data.ends, 1)] == 0).all()


@pytest.mark.parametrize("kind", ["env", "model", "side by side", "log"])
@pytest.mark.parametrize("estimator", [ev.td0, ev.monte_carlo])
def test_episodes_are_the_same_transitions_as_their_steps(kind, estimator):
    settings = {"gamma": 0.9, "seed": 3, "initial": 0.5}
    by_episodes = estimator(SOURCES[kind](), episodes=150, checkpoints=[1, 40], **settings)
    by_steps = estimator(SOURCES[kind](), steps=by_episodes.steps, **settings)
    np.testing.assert_array_equal(by_episodes.values, by_steps.values)
    np.testing.assert_array_equal(
        by_episodes.checkpoints[40], estimator(SOURCES[kind](), episodes=40, **settings).values
    )
    assert "150 episodes" in str(by_episodes)


def test_an_env_is_stepped_no_further():
    env = gym.wrappers.RecordEpisodeStatistics(lake())
    assert ev.td0(env, gamma=0.9, episodes=5, seed=0).steps == sum(env.length_queue)


def test_bad_budgets_are_refused(monkeypatch):
    monkeypatch.setattr(budget, "MAX_EPISODE_STEPS", 1000)
    with pytest.raises(ValueError, match="has not ended"):
        ev.td0(ev.Model.from_arrays(np.ones((1, 1, 1)), np.ones((1, 1))), gamma=0.9, episodes=1)
    with pytest.raises(ValueError, match="either steps or episodes"):
        ev.td0(lake(), gamma=0.9, episodes=1, steps=1)
    with pytest.raises(ValueError, match="hold only 3"):
        ev.td0(ev.collect(lake(), episodes=3), gamma=0.9, episodes=4)
    with pytest.raises(ValueError, match="past the budget of 5 episodes"):
        ev.td0(lake(), gamma=0.9, episodes=5, checkpoints=[6])
