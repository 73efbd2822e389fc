import random

import numpy as np


def soft_policy(q_row, epsilon):
    probs = np.full(len(q_row), epsilon / len(q_row))
    probs[q_row.argmax()] += 1 - epsilon
    return probs


def train_agent(env, gamma=0.95, epsilon=0.1, learning_rate=0.1, episodes=3000):
    """Expected SARSA. Returns the action values and the greedy policy."""
    q = np.zeros((env.observation_space.n, env.action_space.n))
    for _ in range(episodes):
        obs, _ = env.reset()
        terminated = truncated = False
        while not (terminated or truncated):
            probs = soft_policy(q[obs], epsilon)
            action = random.choices(range(len(probs)), probs)[0]
            next_obs, reward, terminated, truncated, _ = env.step(action)
            v_next = 0.0 if terminated else probs @ q[next_obs]
            q[obs, action] += learning_rate * (reward + gamma * v_next - q[obs, action])
            obs = next_obs
    return q, q.argmax(axis=1)
