from collections import defaultdict, namedtuple

import numpy as np

Stats = namedtuple("Stats", "lengths rewards")


def eps_greedy(q_row, epsilon):
    if np.random.random() < epsilon:
        return np.random.randint(len(q_row))
    return int(np.argmax(q_row))


def sarsa(env, num_episodes, discount_factor=1.0, alpha=0.1, epsilon=0.1):
    """On-policy TD control. Returns (Q, stats)."""
    Q = defaultdict(lambda: np.zeros(env.action_space.n))
    stats = Stats(np.zeros(num_episodes), np.zeros(num_episodes))
    for i in range(num_episodes):
        s = env.reset()
        a = eps_greedy(Q[s], epsilon)
        done = False
        while not done:
            s2, r, done, _ = env.step(a)
            a2 = eps_greedy(Q[s2], epsilon)
            Q[s][a] += alpha * (r + discount_factor * Q[s2][a2] - Q[s][a])
            stats.lengths[i] += 1
            stats.rewards[i] += r
            s, a = s2, a2
    return Q, stats
