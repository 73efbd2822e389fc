from collections import defaultdict

import numpy as np


def expected_sarsa(env, num_episodes, alpha, gamma=1.0, eps=0.1):
    nA = env.action_space.n
    Q = defaultdict(lambda: np.zeros(nA))
    for _ in range(num_episodes):
        state = env.reset()
        while True:
            action = np.argmax(Q[state]) if np.random.random() > eps else np.random.randint(nA)
            next_state, reward, done, _ = env.step(action)
            weights = np.ones(nA) * eps / nA
            weights[np.argmax(Q[next_state])] = 1 - eps
            Q[state][action] += alpha * (reward + gamma * np.dot(weights, Q[next_state]) - Q[state][action])
            state = next_state
            if done:
                break
    return Q
