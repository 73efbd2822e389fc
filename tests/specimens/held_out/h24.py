import numpy as np


def _value_of(P, policy, gamma, tol):
    V = np.zeros(len(policy))
    while True:
        W = np.zeros_like(V)
        for s, a in enumerate(policy):
            for prob, s_next, reward, done in P[s][a]:
                W[s] += prob * (reward + gamma * V[s_next] * (not done))
        if np.abs(W - V).max() < tol:
            return W
        V = W


def _greedy(P, nS, nA, V, gamma):
    scores = np.zeros((nS, nA))
    for s in range(nS):
        for a in range(nA):
            for prob, s_next, reward, done in P[s][a]:
                scores[s, a] += prob * gamma * V[s_next] * (not done)
    return scores.argmax(axis=1)


def pi_solver(P, nS, nA, gamma=0.95, tol=1e-4, max_iterations=50):
    """Alternate evaluation and improvement. Returns (V, policy, number of iterations)."""
    policy = np.zeros(nS, dtype=int)
    for it in range(1, max_iterations + 1):
        V = _value_of(P, policy, gamma, tol)
        candidate = _greedy(P, nS, nA, V, gamma)
        if np.all(candidate == policy):
            break
        policy = candidate
    return V, policy, it
