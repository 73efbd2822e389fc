import numpy as np


def td_lambda(env, policy, V, episodes=1000, lam=0.5, alpha=0.01, gamma=0.9):
    """Updates the array V with accumulating traces and returns it."""
    V = np.asarray(V, dtype=float)
    for ep in range(episodes):
        eligibility = 0.0
        s = env.reset()
        done = False
        while not done:
            s_next, r, done, _ = env.step(policy(s))
            delta = r + (0 if done else gamma * V[s_next]) - V[s]
            eligibility = gamma * lam * eligibility + 1
            V += alpha * delta * eligibility
            s = s_next
    return V
