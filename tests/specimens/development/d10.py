import numpy as np


def evaluate(P, nS, policy, gamma=1.0, tol=1e-6):
    V = np.zeros(nS)
    while True:
        new = np.array([sum(p * (r + gamma * V[n]) for p, n, r, _ in P[s][policy[s]]) for s in range(nS)])
        if np.abs(new - V).max() < tol:
            return new
        V = new


def improve(P, nS, nA, V, gamma=1.0):
    Q = [[sum(p * (r + gamma * V[n]) for p, n, r, _ in P[s][a]) for a in range(nA)] for s in range(nS)]
    return np.argmax(Q, axis=1)


def policy_iteration(P, nS, nA, gamma=0.9, tol=1e-6, max_iter=100):
    policy = np.zeros(nS, dtype=int)
    for _ in range(max_iter):
        V = evaluate(P, nS, policy, gamma, tol)
        new_policy = improve(P, nS, nA, V)
        if (new_policy == policy).all():
            break
        policy = new_policy
    return V, policy
