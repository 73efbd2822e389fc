"""Stable-Baselines3 trains on our env, and we evaluate the policy that it learned exactly."""

import gymnasium as gym
import numpy as np
from stable_baselines3 import PPO

import evaluators as ev

env = gym.make("gridworld_env:SuttonGrid-v0")
agent = PPO("MlpPolicy", env, gamma=0.9, seed=0, device="cpu").learn(40_000)
actions, _ = agent.predict(np.arange(25), deterministic=True)

uniform = ev.dynamic_programming(env, gamma=0.9).start_value
learned = ev.dynamic_programming(env, actions, gamma=0.9).start_value
best = ev.optimal(env, gamma=0.9).start_value
print(f"Value at the start: uniform {uniform:.2f}, learned {learned:.2f}, optimal {best:.2f}")
assert uniform < learned <= best + 1e-9
