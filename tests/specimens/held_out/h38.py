import random
from collections import defaultdict

import numpy as np


def play_episode(env, Q, eps):
    steps = []
    state = env.reset()
    while True:
        action = env.action_space.sample() if random.random() < eps else np.argmax(Q[state])
        next_state, reward, done, info = env.step(action)
        steps.append((state, action, reward))
        if done:
            return steps
        state = next_state


def glie_mc(env, num_episodes, gamma=0.9, eps_min=0.1):
    Q = defaultdict(lambda: np.zeros(env.action_space.n))
    counts = defaultdict(int)
    for k in range(num_episodes):
        eps = max(0.995**k, eps_min)
        states, actions, rewards = zip(*play_episode(env, Q, eps))
        for i, (s, a) in enumerate(zip(states, actions)):
            G = sum(rewards[i:])
            counts[s, a] += 1
            Q[s][a] += (G - Q[s][a]) / counts[s, a]
    policy = dict((s, np.argmax(row)) for s, row in Q.items())
    return policy, Q
