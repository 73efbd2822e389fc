from typing import NamedTuple

import numpy as np


class Solution(NamedTuple):
    policy: np.ndarray
    values: np.ndarray
    iterations: int


def _to_arrays(P):
    n, m = len(P), len(P[0])
    T, R = np.zeros((n, m, n)), np.zeros((n, m))
    for s, a in np.ndindex(n, m):
        for p, s2, r, done in P[s][a]:
            R[s, a] += p * r
            T[s, a, s2] += p * (1 - done)
    return T, R


def plan(env, discount=0.99, atol=1e-8, max_iter=100_000):
    """Vectorised value iteration."""
    T, R = _to_arrays(env.unwrapped.P)
    v = np.zeros(len(R))
    for k in range(max_iter):
        q = R + discount * T @ v
        v, previous = q.max(axis=1), v
        if np.abs(v - previous).max() < atol:
            break
    return Solution(q.argmax(axis=1), v, k + 1)
