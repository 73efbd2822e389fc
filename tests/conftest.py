import gymnasium as gym
import matplotlib
import pytest
from hypothesis import settings

import evaluators as ev
import gridworld_env  # noqa: F401

matplotlib.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture
def env():
    return gym.make("SuttonGrid-v0")


@pytest.fixture(scope="session")
def model():
    return ev.Model.from_env(gym.make("SuttonGrid-v0"))


@pytest.fixture(scope="session")
def exact(model):
    return ev.dynamic_programming(model, gamma=0.9)
