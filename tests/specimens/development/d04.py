import numpy as np


def exact_value(policy, env, gamma=0.95):
    """Closed-form value of a deterministic policy."""
    P = env.unwrapped.P
    size = len(P)
    P_pi = np.zeros((size, size))
    r_pi = np.zeros(size)
    for s in range(size):
        for prob, s_next, reward, done in P[s][policy[s]]:
            r_pi[s] += prob * reward
            if not done:
                P_pi[s, s_next] = prob
    return np.linalg.inv(np.identity(size) - gamma * P_pi).dot(r_pi)
