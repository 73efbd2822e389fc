import numpy as np


def true_online_td(env, behaviour, alpha=0.05, lam=0.8, gamma=0.95, episodes=1000):
    """True online TD(lambda) with one-hot features."""
    n = env.observation_space.n
    features = np.eye(n)
    w = np.zeros(n)
    for _ in range(episodes):
        s, _ = env.reset()
        x = features[s]
        z = np.zeros(n)
        v_old = 0.0
        finished = False
        while not finished:
            s, r, terminated, truncated, _ = env.step(behaviour(s))
            x_next = np.zeros(n) if terminated else features[s]
            v, v_next = w @ x, w @ x_next
            delta = r + gamma * v_next - v
            z = gamma * lam * z + (1 - alpha * gamma * lam * (z @ x)) * x
            w += alpha * (delta + v - v_old) * z - alpha * (v - v_old) * x
            v_old, x = v_next, x_next
            finished = terminated or truncated
    return w
