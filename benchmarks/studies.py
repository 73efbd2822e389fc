"""The cost of many short runs: 100 runs of 100 methods, for 10 episodes each."""

import time

import gymnasium as gym
import numpy as np

import evaluators as ev

walk = ev.Model.from_env(gym.make("gridworld_env:RandomWalk19-v0"))
grid = {"n": [2**k for k in range(10)], "step_size": np.linspace(0.1, 1, 10)}
for seeds in (2, 100):  # The first study loads the compiled code.
    start = time.process_time()
    ev.study(walk, gamma=1, episodes=10, methods="n_step_td", grid=grid, seeds=seeds)
print(f"{time.process_time() - start:.1f} s")
