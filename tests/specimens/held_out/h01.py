import numpy as np


def td0(env, policy, gamma=0.9, alpha=0.05, num_episodes=3000):
    """Tabular TD(0) for estimating v_pi. policy(state) returns an action."""
    V = np.zeros(env.observation_space.n)
    for ep in range(num_episodes):
        state, _ = env.reset()
        while True:
            next_state, reward, terminated, truncated, _ = env.step(policy(state))
            v_next = 0.0 if terminated else V[next_state]
            V[state] += alpha * (reward + gamma * (v_next - V[state]))
            if terminated or truncated:
                break
            state = next_state
    return V
