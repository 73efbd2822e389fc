import numpy as np


class Agent:
    def __init__(self, n_states, n_actions, lr, gamma, rng):
        self.q = np.zeros((n_states, n_actions))
        self.lr, self.gamma, self.rng = lr, gamma, rng

    def act(self, obs, epsilon):
        if self.rng.random() < epsilon:
            return int(self.rng.integers(self.q.shape[1]))
        return int(self.q[obs].argmax())

    def update(self, obs, action, reward, next_obs, terminal):
        future = 0.0 if terminal else self.q[next_obs].max()
        self.q[obs, action] += self.lr * (reward + self.gamma * future - self.q[obs, action])


def fit(env, episodes: int = 5000, *, gamma: float = 0.99, lr: float = 0.1, epsilon: float = 0.2, seed=None) -> dict:
    """Train a tabular Q-learning agent and return its table, greedy policy and learning curve."""
    agent = Agent(env.observation_space.n, env.action_space.n, lr, gamma, np.random.default_rng(seed))
    curve = []
    for i in range(episodes):
        obs, _ = env.reset(seed=seed if i == 0 else None)
        curve.append(0.0)
        while True:
            action = agent.act(obs, epsilon)
            next_obs, reward, terminated, truncated, _ = env.step(action)
            agent.update(obs, action, reward, next_obs, terminated)
            curve[-1] += reward
            if terminated or truncated:
                break
            obs = next_obs
    return {"Q": agent.q, "policy": agent.q.argmax(axis=1), "returns": curve}
