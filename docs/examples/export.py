"""QuantEcon solves the arrays that a `Model` exports to our optimal values, terminations included."""

import gymnasium as gym
import numpy as np
from quantecon.markov import DiscreteDP

import evaluators as ev

for name in ["gridworld_env:SuttonGrid-v0", "FrozenLake-v1", "CliffWalking-v1", "Taxi-v4"]:
    model = ev.Model.from_env(gym.make(name))
    transitions, rewards = model.to_arrays()
    by_state = np.stack([matrix.toarray() for matrix in transitions], axis=1)
    theirs = DiscreteDP(rewards, by_state, 0.99).solve("value_iteration", epsilon=1e-8, max_iter=10_000).v
    difference = np.abs(theirs[: model.n_states] - ev.optimal(model, gamma=0.99).values).max()
    print(f"{name}: the largest difference is {difference:.1e}")
    assert difference <= 1e-8
