import numpy as np


def policy_evaluation(P, nS, nA, policy, gamma=0.9, tol=1e-3):
    """Iterative policy evaluation; policy has shape (nS, nA)."""
    V = np.zeros(nS)
    while True:
        V_new = np.zeros(nS)
        for s in range(nS):
            for a in range(nA):
                prob, s_next, reward, done = P[s][a][0]
                V_new[s] += policy[s][a] * prob * (reward + gamma * V[s_next] * (not done))
        if np.max(np.abs(V_new - V)) < tol:
            return V_new
        V = V_new
