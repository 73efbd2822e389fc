import numpy as np


def n_step_td(env, policy, n, alpha, gamma, num_episodes):
    """n-step TD for estimating V, following the box in section 7.1."""
    V = np.zeros(env.observation_space.n)
    for _ in range(num_episodes):
        states = [env.reset()]
        rewards = [0]
        T = float("inf")
        t = 0
        while True:
            if t < T:
                s, r, done, _ = env.step(policy(states[t]))
                states.append(s)
                rewards.append(r)
                if done:
                    T = t + 1
            tau = t - n + 1
            if tau >= 0:
                G = 0.0
                for i in range(tau + 1, min(tau + n, T) + 1):
                    G += gamma ** (i - tau - 1) * rewards[i]
                if tau + n < T:
                    G += gamma**n * V[states[tau + n]]
                V[states[tau]] += alpha * (G - V[states[tau]])
            if tau == T - 1:
                break
            t += 1
    return V
