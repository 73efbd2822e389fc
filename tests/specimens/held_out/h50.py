import numpy as np

GAMMA = 0.9
ALPHA = 0.01


def play(env, pi):
    S, R = [], []
    s, info = env.reset()
    while True:
        S.append(s)
        s, r, term, trunc, info = env.step(pi[s])
        R.append(r)
        if term or trunc:
            return S, R


# pi[s] = action to take in s
def constant_alpha_mc(env, pi, episodes=10000):
    v = np.zeros(env.observation_space.n)
    for i in range(episodes):
        S, R = play(env, pi)
        R = np.array(R, dtype=float)
        disc = GAMMA ** np.arange(len(R))
        for t, s in enumerate(S):
            v[s] += ALPHA * (R[t:] @ disc[: len(R) - t] - v[s])
    return v
