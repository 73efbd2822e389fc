from collections import defaultdict

import numpy as np


def generate_episode(env, policy):
    episode = []
    state, _ = env.reset()
    done = False
    while not done:
        action = policy(state)
        next_state, reward, terminated, truncated, _ = env.step(action)
        episode.append((state, action, reward))
        done = terminated or truncated
        state = next_state
    return episode


def first_visit_mc(env, policy, gamma=0.95, n_episodes=5000):
    """Estimate v_pi by averaging one return per state and episode (S&B section 5.1)."""
    returns = defaultdict(list)
    for _ in range(n_episodes):
        episode = generate_episode(env, policy)
        G = 0
        visited = set()
        for t in reversed(range(len(episode))):
            state, action, reward = episode[t]
            G = gamma * G + reward
            if state not in visited:
                visited.add(state)
                returns[state].append(G)
    return {state: np.mean(gs) for state, gs in returns.items()}
