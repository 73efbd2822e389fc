import numpy as np


def backup(P, V, s, a, gamma):
    return sum([p * (r + gamma * V[ns]) for (p, ns, r, done) in P[s][a]])


def policy_iter(P, nS, nA, gamma=0.9, tol=1e-3, max_rounds=200):
    V = np.zeros(nS)
    pol = np.random.randint(nA, size=nS)
    for rnd in range(max_rounds):
        # step 1: evaluate
        while True:
            d = 0
            for s in range(nS):
                tmp = V[s]
                V[s] = backup(P, V, s, pol[s], gamma)
                d = max(d, abs(tmp - V[s]))
            if d < tol:
                break
        # step 2: improve
        new_pol = np.array([np.argmax([backup(P, V, s, a, gamma) for a in range(nA)]) for s in range(nS)])
        if np.array_equal(pol, new_pol):
            break
        pol = new_pol
    return V, pol
