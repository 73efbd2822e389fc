import numpy as np


def monte_carlo_control(env, gamma=0.95, episodes=10000, epsilon=0.15, min_step=0.005, max_steps=1000):
    """Every-visit on-policy Monte Carlo control; returns the (S, A) array of action values."""
    n_s, n_a = env.observation_space.n, env.action_space.n
    q = np.zeros((n_s, n_a))
    hits = np.zeros((n_s, n_a))
    for _ in range(episodes):
        greedy = q.argmax(axis=1)
        s, _ = env.reset()
        memory = []
        terminated = False
        for _ in range(max_steps):
            a = np.random.randint(n_a) if np.random.random() < epsilon else int(greedy[s])
            s_new, r, terminated, truncated, _ = env.step(a)
            memory.append((s, a, r))
            s = s_new
            if terminated or truncated:
                break
        g = 0.0 if terminated else (1 - epsilon) * q[s].max() + epsilon * q[s].mean()
        for s, a, r in memory[::-1]:
            g = r + gamma * g
            hits[s, a] += 1
            q[s, a] += max(1 / hits[s, a], min_step) * (g - q[s, a])
    return q
