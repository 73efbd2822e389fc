import numpy as np


def td_policy_evaluation(env, policy_fn, episodes=1000, gamma=0.95):
    """TD(0) with a Robbins-Monro step size.

    policy_fn(s) gives a vector of action probabilities. Also returns the episode lengths.
    """
    V = np.zeros(env.observation_space.n)
    lengths = []
    for k in range(episodes):
        s, _ = env.reset()
        t = 0
        finished = False
        while not finished:
            probs = policy_fn(s)
            s_, r, terminated, truncated, _ = env.step(np.random.choice(len(probs), p=probs))
            t += 1
            alpha = 1.0 / t
            V[s] += alpha * (r + gamma * V[s_] * (1 - terminated) - V[s])
            s = s_
            finished = terminated or truncated
        lengths.append(t)
    return V, lengths
