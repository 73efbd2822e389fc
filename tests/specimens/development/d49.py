from collections import defaultdict

import numpy as np


def first_visit_mc(env, policy, n_episodes=10000, gamma=0.9):
    """Average the return that follows the first visit to each state."""
    returns = defaultdict(list)
    for _ in range(n_episodes):
        episode = []
        state, _ = env.reset()
        done = False
        while not done:
            next_state, reward, terminated, truncated, _ = env.step(policy(state))
            episode.append((state, reward))
            state, done = next_state, terminated or truncated
        G = 0.0
        visited = set()
        for t in reversed(range(len(episode))):
            state, reward = episode[t]
            G = gamma * G + reward
            if state not in visited:
                visited.add(state)
                returns[state].append(G)
    return {s: np.mean(g) for s, g in returns.items()}
