import numpy as np


def rollout(env, policy):
    states, rewards = [], []
    obs, _ = env.reset()
    while True:
        states.append(obs)
        obs, r, terminated, truncated, _ = env.step(np.random.choice(len(policy[obs]), p=policy[obs]))
        rewards.append(r)
        if terminated or truncated:
            return states, np.array(rewards, dtype=float)


def mc_state_values(env, policy, num_episodes=5000, alpha=0.01, gamma=0.95):
    """Constant-alpha every-visit MC. Returns the values and the episode lengths."""
    V = np.zeros(env.observation_space.n)
    lengths = []
    for _ in range(num_episodes):
        states, rewards = rollout(env, policy)
        discounts = gamma ** np.arange(len(rewards))
        for t, s in enumerate(states):
            G = np.dot(rewards[t:], discounts[t:])
            V[s] += alpha * (G - V[s])
        lengths.append(len(states))
    return V, lengths
