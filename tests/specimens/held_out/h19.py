from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Config:
    gamma: float = 0.9
    epsilon: float = 0.1
    alpha: float = 0.05
    episodes: int = 3000


def _distribution(row, epsilon):
    top = row == row.max()
    return epsilon / row.size + (1.0 - epsilon) * top / top.sum()


def expected_sarsa(env, config=None):
    """Learn action values for an epsilon-greedy policy with the Expected SARSA target."""
    cfg = config or Config()
    q = np.zeros((env.observation_space.n, env.action_space.n))
    for _ in range(cfg.episodes):
        s, _ = env.reset()
        running = True
        while running:
            a = np.random.choice(q.shape[1], p=_distribution(q[s], cfg.epsilon))
            s_next, target, terminated, truncated, _ = env.step(a)
            if not terminated:
                target = target + cfg.gamma * _distribution(q[s_next], cfg.epsilon) @ q[s_next]
            q[s, a] += cfg.alpha * (target - q[s, a])
            s, running = s_next, not (terminated or truncated)
    return q
