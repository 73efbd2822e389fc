import numpy as np


def mc_values(pi, env, gamma=0.9, episodes=2000):
    """Vectorised every-visit MC. pi is (nS, nA). Returns (V, visit counts)."""
    nS, nA = pi.shape
    tot, cnt = np.zeros(nS), np.zeros(nS)
    for _ in range(episodes):
        s, ss, rs, over = env.reset()[0], [], [], False
        while not over:
            ss.append(s)
            s, r, te, tr, _ = env.step(np.random.choice(nA, p=pi[s]))
            rs.append(r)
            over = te | tr
        w = gamma ** np.arange(len(rs))
        g = np.cumsum((w * rs)[::-1])[::-1]  # no python loop needed
        np.add.at(tot, ss, g)
        np.add.at(cnt, ss, 1)
    return tot / np.maximum(cnt, 1), cnt
