import random

import numpy as np


def train_on_policy(env, gamma=0.99, episodes=3000, eps_start=1.0, eps_end=0.05):
    """SARSA with linearly annealed exploration and count-based step sizes."""
    shape = (env.observation_space.n, env.action_space.n)
    q, n = np.zeros(shape), np.zeros(shape)

    def pick(s, eps):
        if random.random() < eps:
            return random.randrange(shape[1])
        return int(random.choice(np.flatnonzero(q[s] == q[s].max())))

    for ep in range(episodes):
        eps = max(eps_end, eps_start - 2 * ep / episodes)
        s, _ = env.reset()
        a = pick(s, eps)
        while True:
            ns, r, terminated, truncated, _ = env.step(a)
            na = pick(ns, eps)
            target = r if terminated else r + gamma * q[ns, na]
            n[s, a] += 1
            q[s, a] += (target - q[s, a]) * n[s, a] ** -0.7
            if terminated or truncated:
                break
            s, a = ns, na
    return q
