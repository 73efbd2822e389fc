import numpy as np


def train_sarsa(
    env, gamma=0.99, episodes=5000, learning_rate=0.05, eps_start=1.0, eps_end=0.05, eps_decay=0.998, seed=0
):
    rng = np.random.default_rng(seed)
    q = np.zeros((env.observation_space.n, env.action_space.n))
    epsilon = eps_start
    scores = []

    def pick(obs):
        if rng.random() < epsilon:
            return int(rng.integers(q.shape[1]))
        best = np.flatnonzero(q[obs] == q[obs].max())
        return int(best[rng.integers(best.size)])

    for episode in range(episodes):
        obs, _ = env.reset(seed=seed if episode == 0 else None)
        action = pick(obs)
        score = 0.0
        while True:
            next_obs, reward, terminated, truncated, _ = env.step(action)
            next_action = pick(next_obs)
            future = 0.0 if terminated else q[next_obs, next_action]
            q[obs, action] += learning_rate * (reward + gamma * future - q[obs, action])
            score += reward
            if terminated or truncated:
                break
            obs, action = next_obs, next_action
        scores.append(score)
        epsilon = max(eps_end, epsilon * eps_decay)
    return {"q_table": q, "policy": q.argmax(axis=1), "scores": scores}
