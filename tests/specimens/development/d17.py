import random

import numpy as np


def run_traces(env, policy_fn, gamma=0.95, lambda_=0.9, lr=0.02, num_episodes=2000):
    """TD(lambda), replacing traces. policy_fn(s) -> action probabilities."""
    v = np.zeros(env.observation_space.n)
    z = np.zeros_like(v)
    for _ in range(num_episodes):
        s, _ = env.reset()
        z[:] = 0
        while True:
            a = random.choices(range(env.action_space.n), policy_fn(s))[0]
            s2, r, terminated, truncated, _ = env.step(a)
            td_error = r + gamma * (v[s2] * (1 - terminated) - v[s])
            z[s] = 1.0
            v += lr * td_error * z
            z *= gamma * lambda_
            if terminated or truncated:
                break
            s = s2
    return v
