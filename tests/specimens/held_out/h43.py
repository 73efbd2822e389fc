import numpy as np


def lookahead(env, s, V, gamma):
    q = np.zeros(env.nA)
    for a in range(env.nA):
        for p, s_prime, r, _ in env.P[s][a]:
            q[a] += p * (r + gamma * V[s_prime])
    return q


def value_iteration(env, theta=1e-4, gamma=0.99):
    """Returns (policy, V), where policy is a one-hot [nS, nA] matrix."""
    V = np.zeros(env.nS)
    delta = np.inf
    while delta >= theta:
        old = V.copy()
        for s in range(env.nS):
            V[s] = lookahead(env, s, V, gamma).max()
        delta = np.abs(V - old).max()
    best = [lookahead(env, s, V, gamma).argmax() for s in range(env.nS)]
    return np.eye(env.nA)[best], V
