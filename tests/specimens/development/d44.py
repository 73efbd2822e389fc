from collections import deque

import numpy as np


def _backup(values, window, tail, discount, lr):
    target = tail
    for _, reward in reversed(window):
        target = reward + discount * target
    state, _ = window.popleft()
    values[state] += lr * (target - values[state])


def multistep_evaluate(env, policy_table, *, horizon=4, discount=0.99, lr=0.05, episodes=1000, rng=None):
    """Estimate state values from `horizon`-step returns."""
    rng = np.random.default_rng(rng)
    values = np.zeros(env.observation_space.n)
    for _ in range(episodes):
        obs, _ = env.reset()
        window = deque()
        terminated = truncated = False
        while not (terminated or truncated):
            action = int(rng.choice(env.action_space.n, p=policy_table[obs]))
            next_obs, reward, terminated, truncated, _ = env.step(action)
            window.append((obs, reward))
            obs = next_obs
            if len(window) == horizon:
                _backup(values, window, 0.0 if terminated else values[obs], discount, lr)
        while window:
            _backup(values, window, 0.0 if terminated else values[obs], discount, lr)
    return values
