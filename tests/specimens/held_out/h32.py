"""Every-visit Monte Carlo policy evaluation."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np


class Estimate(NamedTuple):
    values: np.ndarray
    visits: np.ndarray


def estimate_state_values(
    env,
    action_probs: np.ndarray,
    *,
    n_episodes: int = 5000,
    discount: float = 0.99,
    rng: np.random.Generator | int | None = None,
) -> Estimate:
    """Average the returns that follow each visit; ``action_probs`` has shape (S, A)."""
    if not 0.0 <= discount <= 1.0:
        raise ValueError(f"discount must lie in [0, 1], got {discount}")
    rng = np.random.default_rng(rng)
    values = np.zeros(env.observation_space.n)
    visits = np.zeros(env.observation_space.n, dtype=np.int64)
    for _ in range(n_episodes):
        obs, _ = env.reset()
        path = []
        terminated = truncated = False
        while not (terminated or truncated):
            action = int(rng.choice(env.action_space.n, p=action_probs[obs]))
            following, reward, terminated, truncated, _ = env.step(action)
            path.append((obs, float(reward)))
            obs = following
        ret = 0.0 if terminated else values[obs]
        while path:
            state, reward = path.pop()
            ret = reward + discount * ret
            visits[state] += 1
            values[state] += (ret - values[state]) / visits[state]
    return Estimate(values, visits)
