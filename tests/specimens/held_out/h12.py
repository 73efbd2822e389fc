import random

import numpy as np

learning_rate = 0.05
gamma = 0.9


def train(n_training_episodes, min_epsilon, max_epsilon, decay_rate, env, max_steps, Qtable):
    for episode in range(n_training_episodes):
        # we need less and less exploration as we go
        epsilon = min_epsilon + (max_epsilon - min_epsilon) * np.exp(-decay_rate * episode)
        state, info = env.reset()
        for step in range(max_steps):
            if random.random() < epsilon:
                action = env.action_space.sample()
            else:
                action = np.argmax(Qtable[state])
            new_state, reward, terminated, truncated, info = env.step(action)
            # Q(s,a) <- Q(s,a) + lr * [R + gamma * max Q(s',a') - Q(s,a)]
            Qtable[state][action] += learning_rate * (reward + gamma * Qtable[new_state].max() - Qtable[state][action])
            if terminated or truncated:
                break
            state = new_state
    return Qtable
