import numpy as np


def to_arrays(P):
    nS, nA = len(P), len(P[0])
    T, R = np.zeros((nS, nA, nS)), np.zeros((nS, nA))
    for s, a in np.ndindex(nS, nA):
        for p, s2, r, done in P[s][a]:
            R[s, a] += p * r
            if not done:
                T[s, a, s2] = p
    return T, R


def compute_v_pi(P, pi, gamma=0.99, eps=1e-8):
    """Iterate v <- r_pi + gamma * T_pi v. pi has shape (nS, nA)."""
    T, R = to_arrays(P)
    T_pi = np.einsum("sa,sat->st", pi, T)
    r_pi = np.einsum("sa,sa->s", pi, R)
    v = np.zeros(len(P))
    while True:
        v, v_old = r_pi + gamma * T_pi @ v, v
        if np.linalg.norm(v - v_old, np.inf) < eps:
            return v
