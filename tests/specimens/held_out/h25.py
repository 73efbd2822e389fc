import numpy as np


def mc_control(env, gamma=0.9, eps=0.2, n_iter=10_000):
    """Every-visit MC control, epsilon-greedy, n_iter episodes -> Q."""
    nS, nA = env.observation_space.n, env.action_space.n
    Q, W, C = np.zeros((3, nS, nA))
    for _ in range(n_iter):
        tape, (s, _), end = [], env.reset(), False
        while not end:
            a = np.random.randint(nA) if np.random.rand() < eps else Q[s].argmax()
            s1, r, te, tr, _ = env.step(a)
            tape += [(s, a, r)]
            s, end = s1, te or tr
        g = 0.0
        for s, a, r in tape[::-1]:
            g = r + gamma * g
            W[s, a] += g
            C[s] += 1
        Q = W / C.clip(min=1)
    return Q
