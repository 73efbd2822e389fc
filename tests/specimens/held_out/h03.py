import numpy as np


def solve_mdp(P, gamma, atol=1e-9, maxiter=100_000):
    """Value iteration on a flattened transition list. -> V, Q, greedy actions"""
    nS, nA = len(P), len(P[0])
    rows = [(s * nA + a, *out) for s in range(nS) for a in range(nA) for out in P[s][a]]
    idx, p, nxt, r, done = map(np.array, zip(*rows))
    cont = gamma * (1.0 - done)
    V = np.zeros(nS)
    for _ in range(maxiter):
        Q = np.bincount(idx, p * (r + cont * V[nxt]), nS * nA).reshape(nS, nA)
        V, prev = Q.max(1), V
        if np.allclose(V, prev, rtol=0, atol=atol):
            break
    return V, Q, Q.argmax(1)
