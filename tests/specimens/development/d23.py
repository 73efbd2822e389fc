import numpy as np


def td_lambtha(env, V, policy, lambtha, episodes=5000, max_steps=100, alpha=0.1, gamma=0.99):
    """
    Performs the TD(lambda) algorithm
    V: ndarray of shape (s,) holding the value estimate
    policy: function that takes a state and returns the next action
    Returns: V, the updated value estimate
    """
    for _ in range(episodes):
        state = env.reset()
        Et = np.zeros_like(V)
        for _ in range(max_steps):
            new_state, reward, done, _ = env.step(policy(state))
            Et *= gamma * lambtha
            Et[state] += 1
            V += alpha * (reward + gamma * V[new_state] - V[state]) * Et
            if done:
                break
            state = new_state
    return V
