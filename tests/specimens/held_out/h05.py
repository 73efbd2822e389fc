from collections import defaultdict

import numpy as np


def expected_value(q_values, epsilon):
    weights = np.ones(len(q_values)) * epsilon / len(q_values)
    weights[np.argmax(q_values)] = 1 - epsilon
    return np.dot(weights, q_values)


def expected_sarsa_agent(env, n_episodes=4000, gamma=0.99, alpha=0.05, epsilon=0.2):
    """Like SARSA, but averages over the next action rather than sampling it."""
    Q = defaultdict(lambda: np.zeros(env.action_space.n))
    for _ in range(n_episodes):
        obs, _ = env.reset()
        done = False
        while not done:
            if np.random.uniform() < epsilon:
                action = env.action_space.sample()
            else:
                action = int(Q[obs].argmax())
            next_obs, reward, terminated, truncated, _ = env.step(action)
            bootstrap = 0 if terminated else expected_value(Q[next_obs], epsilon)
            Q[obs][action] += alpha * (reward + gamma * bootstrap - Q[obs][action])
            obs = next_obs
            done = terminated or truncated
    return Q
