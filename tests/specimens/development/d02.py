from collections import defaultdict

import numpy as np


def train_q_table(env, *, n_episodes=5000, gamma=0.99, alpha=0.1, epsilon=0.2, log_every=0):
    """Off-policy TD control with an epsilon-greedy behaviour policy."""
    q_values = defaultdict(lambda: np.zeros(env.action_space.n))
    for episode in range(1, n_episodes + 1):
        obs, info = env.reset()
        done = False
        while not done:
            explore = np.random.random() < epsilon
            action = env.action_space.sample() if explore else int(np.argmax(q_values[obs]))
            next_obs, reward, terminated, truncated, info = env.step(action)
            target = reward + gamma * np.max(q_values[next_obs]) if not terminated else 0.0
            q_values[obs][action] += alpha * (target - q_values[obs][action])
            done = terminated or truncated
            obs = next_obs
        if log_every and episode % log_every == 0:
            print(f"{episode:>6d} episodes")
    return q_values
