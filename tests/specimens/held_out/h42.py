import numpy as np


def vi(env, gamma=0.99, max_iterations=10000, eps=1e-10):
    """Synchronous value iteration for FrozenLake and friends"""
    n, m = env.observation_space.n, env.action_space.n
    v = np.zeros(n)
    v_new = np.zeros(n)
    for i in range(max_iterations):
        for s in range(n):
            q_sa = [sum(p * (r + gamma * v[s_] * (1 - d)) for p, s_, r, d in env.P[s][a]) for a in range(m)]
            v_new[s] = max(q_sa)
        if np.sum(np.fabs(v_new - v)) <= eps:
            break
        v = v_new[:]
    return v_new
