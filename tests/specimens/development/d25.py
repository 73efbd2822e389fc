import itertools
from collections import defaultdict, namedtuple

import numpy as np

Stats = namedtuple("Stats", ["lengths", "rewards"])


def make_policy(Q, epsilon, nA):
    def policy_fn(obs):
        p = np.full(nA, epsilon / nA)
        p[np.argmax(Q[obs])] += 1.0 - epsilon
        return p

    return policy_fn


def sarsa(env, num_episodes, discount_factor=1.0, alpha=0.5, epsilon=0.1):
    nA = env.action_space.n
    Q = defaultdict(lambda: np.zeros(nA))
    stats = Stats(np.zeros(num_episodes), np.zeros(num_episodes))
    policy = make_policy(Q, epsilon, nA)
    for i in range(num_episodes):
        s = env.reset()
        a = np.random.choice(nA, p=policy(s))
        for t in itertools.count(1):
            s2, reward, done, _ = env.step(a)
            a2 = np.random.choice(nA, p=policy(s2))
            Q[s][a] += alpha * (reward + discount_factor * Q[s2][a2] - Q[s][a])
            stats.rewards[i] += reward
            stats.lengths[i] = t
            if done:
                break
            s, a = s2, a2
    return Q, stats
