import random

import numpy as np

learning_rate = 0.7
gamma = 0.95


def train(n_training_episodes, min_epsilon, max_epsilon, decay_rate, env, max_steps, Qtable):
    for episode in range(n_training_episodes):
        # explore less as we go
        epsilon = min_epsilon + (max_epsilon - min_epsilon) * np.exp(-decay_rate * episode)
        state, info = env.reset()
        for step in range(max_steps):
            if random.uniform(0, 1) > epsilon:
                action = np.argmax(Qtable[state][:])
            else:
                action = env.action_space.sample()
            new_state, reward, terminated, truncated, info = env.step(action)
            best_next = np.max(Qtable[new_state])
            Qtable[state][action] += learning_rate * (reward + gamma * best_next - Qtable[state][action])
            if terminated or truncated:
                break
            state = new_state
    return Qtable
