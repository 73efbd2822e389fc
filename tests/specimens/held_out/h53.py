"""Howard's policy iteration with exact evaluation."""

import numpy as np


def _densify(P):
    n, k = len(P), len(P[0])
    trans, rew = np.zeros((n, k, n)), np.zeros((n, k))
    for s in range(n):
        for a in range(k):
            for prob, dest, r, done in P[s][a]:
                rew[s, a] += prob * r
                trans[s, a, dest] += 0.0 if done else prob
    return trans, rew


def policy_iteration(P, discount=0.95):
    """Return ``(policy, values)``; needs ``discount < 1``."""
    trans, rew = _densify(P)
    rows = np.arange(len(P))
    policy = np.zeros(len(P), dtype=int)
    while True:
        values = np.linalg.solve(np.eye(len(P)) - discount * trans[rows, policy], rew[rows, policy])
        q = rew + discount * trans @ values
        improves = q.max(axis=1) > q[rows, policy] + 1e-10
        if not improves.any():
            return policy, values
        policy = np.where(improves, q.argmax(axis=1), policy)
