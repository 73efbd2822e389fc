from collections import defaultdict

import numpy as np


def mc_control_epsilon_soft(env, num_episodes, gamma=1.0, epsilon=0.1):
    """On-policy first-visit MC control. Returns Q and the greedy policy, both dicts."""
    nA = env.action_space.n
    Q = defaultdict(lambda: np.zeros(nA))
    N = defaultdict(lambda: np.zeros(nA))
    for _ in range(num_episodes):
        pairs, rewards = [], []
        state, done = env.reset(), False
        while not done:
            action = np.random.randint(nA) if np.random.rand() < epsilon else int(np.argmax(Q[state]))
            pairs.append((state, action))
            state, reward, done, _ = env.step(action)
            rewards.append(reward)
        G = 0
        for t in range(len(pairs) - 1, -1, -1):
            G = gamma * G + rewards[t]
            if pairs[t] not in pairs[:t]:
                s, a = pairs[t]
                N[s][a] += 1
                Q[s][a] += (G - Q[s][a]) / N[s][a]
    return Q, {s: int(np.argmax(q)) for s, q in Q.items()}
