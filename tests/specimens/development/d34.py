import numpy as np


def n_step_td(env, policy, n, alpha, gamma, num_episodes):
    """n-step TD for estimating V (Sutton & Barto, section 7.1)."""
    V = np.zeros(env.observation_space.n)
    for _ in range(num_episodes):
        S = [env.reset()[0]]
        R = [0]
        T = float("inf")
        t = 0
        while True:
            if t < T:
                s, r, terminated, truncated, _ = env.step(policy(S[t]))
                S.append(s)
                R.append(r)
                if terminated or truncated:
                    T = t + 1
            tau = t - n + 1
            if tau >= 0:
                G = sum(gamma ** (i - tau - 1) * R[i] for i in range(tau + 1, min(tau + n, T) + 1))
                if tau + n < T:
                    G += gamma**n * V[S[tau + n]]
                V[S[tau]] += alpha * (G - V[S[tau]])
            if tau == T - 1:
                break
            t += 1
    return V
