"""bettermdptools' planner reads our `P`, unchanged, and finds our optimal values."""

import gymnasium as gym
import numpy as np
from bettermdptools.algorithms.planner import Planner

import evaluators as ev

for name, gamma in [("SuttonGrid-v0", 0.9), ("RussellNorvigGrid-v0", 0.99)]:
    env = gym.make(f"gridworld_env:{name}")
    theirs, _, _ = Planner(env.unwrapped.P).value_iteration(gamma=gamma, dtype=np.float64)
    difference = np.abs(theirs - ev.optimal(env, gamma=gamma).values).max()
    print(f"{name}: the largest difference is {difference:.1e}")
    assert difference <= 1e-10 / (1 - gamma)  # The planner stops when no value changes by 1e-10.
