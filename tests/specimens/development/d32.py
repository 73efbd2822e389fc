import numpy as np


def ntd(pi, env, gamma=0.9, alpha=0.05, n=3, n_episodes=1000):
    """n-step TD prediction, applied at the end of each episode."""
    V = np.zeros(env.observation_space.n)
    discounts = np.logspace(0, n, num=n, base=gamma, endpoint=False)
    for _ in range(n_episodes):
        states, rewards, done = [env.reset()], [], False
        while not done:
            s, r, done, _ = env.step(pi(states[-1]))
            states.append(s)
            rewards.append(r)
        for t in range(len(rewards)):
            target = sum(d * r for d, r in zip(discounts, rewards[t : t + n]))
            if t + n < len(rewards):
                target += discounts[-1] * V[states[t + n]]
            V[states[t]] += alpha * (target - V[states[t]])
    return V
