import numpy as np


def run_value_iteration(P, nS, nA, gamma=0.9, tol=1e-3):
    """Learn the value function and policy by value iteration.

    Returns
    -------
    V: np.ndarray[nS]
    policy: np.ndarray[nS]
    """
    V = np.zeros(nS)
    policy = np.zeros(nS, dtype=int)
    while True:
        Q = np.zeros((nS, nA))
        for s in range(nS):
            for a in range(nA):
                prob, next_s, reward, terminal = P[s][a][0]
                Q[s, a] = prob * (reward + gamma * V[next_s])
        new_V, policy = Q.max(axis=1), Q.argmax(axis=1)
        gap = np.abs(new_V - V).max()
        V = new_V
        if gap < tol:
            return V, policy
