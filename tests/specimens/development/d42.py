import numpy as np


def true_online_td_lambda(policy, env, episodes, gamma=0.9, lmbda=0.8, alpha=0.02):
    """Tabular true online TD(lambda) with dutch traces."""
    V = np.zeros(env.observation_space.n)
    for _ in range(episodes):
        e = np.zeros(len(V))
        v_old = 0.0
        s, _ = env.reset()
        stop = False
        while not stop:
            s1, r, terminated, truncated, _ = env.step(policy[s])
            v = V[s]
            v1 = 0.0 if terminated else V[s1]
            delta = r + gamma * v1 - v
            e *= gamma * lmbda
            e[s] = (1 - alpha) * e[s] + 1
            V += alpha * (delta + v - v_old) * e
            V[s] -= alpha * (v - v_old)
            v_old = v
            s, stop = s1, terminated or truncated
    return V
