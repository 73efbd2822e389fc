import numpy as np


def constant_alpha_mc(env, pi, gamma=0.99, alpha=0.02, n_episodes=2000):
    """Every-visit MC with a fixed step size; pi[s, a] is the probability of a in s."""
    v = np.zeros(env.observation_space.n)
    cdf = np.cumsum(pi, axis=1)
    for _ in range(n_episodes):
        s, _ = env.reset()
        path = []
        while True:
            a = min(int(np.searchsorted(cdf[s], np.random.rand(), side="right")), env.action_space.n - 1)
            s2, r, terminated, truncated, _ = env.step(a)
            path.append((s, r))
            s = s2
            if terminated or truncated:
                break
        g = 0.0 if terminated else v[s]
        for s, r in reversed(path):
            g = r + gamma * g
            v[s] += alpha * (g - v[s])
    return v
