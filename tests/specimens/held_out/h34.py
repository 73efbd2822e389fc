"""Q-learning (Sutton & Barto, section 6.5)."""

import numpy as np


def _argmax_policy(values: np.ndarray, epsilon: float = 0.0) -> int:
    if np.random.rand() < epsilon:
        return int(np.random.randint(values.size))
    return int(values.argmax())


def off_policy_td_control(
    env, n_episodes: int, *, gamma: float = 0.99, alpha: float = 0.05, epsilon: float = 0.25
) -> np.ndarray:
    """Estimate the optimal action-value function of ``env``."""
    q = np.zeros((env.observation_space.n, env.action_space.n), dtype=np.float64)
    for _ in range(n_episodes):
        obs, _ = env.reset()
        while True:
            act = _argmax_policy(q[obs], epsilon)
            obs_next, rew, terminated, truncated, _ = env.step(act)
            best_next = _argmax_policy(q[obs_next], epsilon)
            td_target = rew + gamma * (1.0 - float(terminated)) * q[obs_next, best_next]
            q[obs, act] += alpha * (td_target - q[obs, act])
            if terminated or truncated:
                break
            obs = obs_next
    return q
