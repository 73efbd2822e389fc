import random

import numpy as np

MAX_STEPS = 1000


def evaluate_policy_td(env, policy, gamma=0.99, episodes=2000, lr=0.5, lr_min=0.01):
    """policy is {state: {action: probability}}."""
    values = np.zeros(env.observation_space.n)
    for k in range(episodes):
        rate = max(lr_min, lr / (1 + 0.05 * k))
        obs, _ = env.reset()
        for _ in range(MAX_STEPS):
            action = random.choices(list(policy[obs]), list(policy[obs].values()))[0]
            nxt, reward, terminated, truncated, _ = env.step(action)
            if terminated:
                break
            values[obs] += rate * (reward + gamma * values[nxt] - values[obs])
            if truncated:
                break
            obs = nxt
    return values
