import numpy as np


def td_lambtha(env, V, policy, lambtha, episodes=5000, max_steps=100, alpha=0.02, gamma=0.99):
    """Performs TD(lambda) on the value table V and returns it; policy maps a state to an action."""
    eligibility = np.zeros(V.shape[0])
    for _ in range(episodes):
        state, _ = env.reset()
        eligibility[:] = 0
        for _ in range(max_steps):
            next_state, reward, terminated, truncated, _ = env.step(policy(state))
            delta = reward + gamma * V[next_state] * (not terminated) - V[state]
            eligibility[next_state] += 1
            V += alpha * delta * eligibility
            eligibility *= gamma * lambtha
            if terminated or truncated:
                break
            state = next_state
    return V
