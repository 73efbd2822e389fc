import numpy as np


def glie_mc(env, iterations=20000, gamma=0.9, min_eps=0.05):
    """Every-visit Monte Carlo control with incremental means."""
    nS, nA = env.observation_space.n, env.action_space.n
    Q = np.zeros((nS, nA))
    visits = np.zeros((nS, nA))
    G = 0
    for k in range(1, iterations + 1):
        eps = max(min_eps, 100 / (100 + k))
        s, _ = env.reset()
        episode = []
        done = False
        while not done:
            a = np.random.randint(nA) if np.random.rand() < eps else np.argmax(Q[s])
            s2, r, term, trunc, _ = env.step(a)
            episode.append((s, a, r))
            s, done = s2, term or trunc
        for s, a, r in reversed(episode):
            G = r + gamma * G
            visits[s, a] += 1
            Q[s, a] += (G - Q[s, a]) / visits[s, a]
    return Q, np.argmax(Q, axis=1)
