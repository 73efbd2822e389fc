import collections

import numpy as np


def td_n(env, pi, n=3, gamma=0.95, alpha=0.02, n_episodes=5000):
    """
    n-step TD prediction

    :param pi: matrix of action probabilities, one row per state
    :return: array of state values
    """
    v = np.zeros(env.observation_space.n)
    for _ in range(n_episodes):
        buf = collections.deque()
        obs, _ = env.reset()
        term = trunc = False
        while not (term or trunc):
            a = np.random.choice(env.action_space.n, p=pi[obs])
            obs2, rew, term, trunc, _ = env.step(a)
            buf.append((obs, rew))
            if len(buf) == n:
                g = sum(gamma**k * r for k, (_, r) in enumerate(buf))
                if not term:
                    g += gamma ** len(buf) * v[obs2]
                s, _ = buf.popleft()
                v[s] += alpha * (g - v[s])
            obs = obs2
    return v
