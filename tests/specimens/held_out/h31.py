import random
from collections import deque
from typing import List, Sequence


def multistep_prediction(
    env,
    policy: Sequence[Sequence[float]],
    horizon: int = 4,
    gamma: float = 0.99,
    lr: float = 0.02,
    episodes: int = 4000,
) -> List[float]:
    """Sliding-window n-step TD, standard library only."""
    table = [0.0] * env.observation_space.n
    actions = range(env.action_space.n)

    def retire(window, tail):
        for _, reward in reversed(window):
            tail = reward + gamma * tail
        oldest, _ = window.popleft()
        table[oldest] += lr * (tail - table[oldest])

    for _ in range(episodes):
        window = deque()
        obs, _ = env.reset()
        stop = False
        while not stop:
            (action,) = random.choices(actions, policy[obs])
            new_obs, reward, terminated, truncated, _ = env.step(action)
            window.append((obs, reward))
            obs = new_obs
            stop = terminated or truncated
            while len(window) == horizon or (stop and window):
                retire(window, 0.0 if terminated else table[obs])
    return table
