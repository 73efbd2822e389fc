import numpy as np


def value_iteration(P, nS, nA, gamma=0.9, tol=1e-3):
    """Returns the value function and a greedy policy."""
    value_function = np.zeros(nS)
    policy = np.zeros(nS, dtype=int)
    change = np.inf
    while change > tol:
        change = 0
        for s in range(nS):
            q = np.zeros(nA)
            for a in range(nA):
                for probability, nextstate, reward, terminal in P[s][a]:
                    q[a] += probability * (reward + gamma * value_function[nextstate])
            change = max(change, abs(q.max() - value_function[s]))
            value_function[s] = q.max()
            policy[s] = q.argmax()
    return value_function, policy
