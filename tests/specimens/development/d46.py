import numpy as np


def solve_values(env, policy, gamma=0.99):
    """Solve (I - gamma P) v = r. `policy` is a vector of actions or a matrix of probabilities."""
    model = env.unwrapped.P
    n = env.observation_space.n
    policy = np.asarray(policy)
    if policy.ndim == 1:
        policy = np.eye(env.action_space.n)[policy.astype(int)]
    T, r = np.zeros((n, n)), np.zeros(n)
    for (s, a), weight in np.ndenumerate(policy):
        for p, s2, reward, terminal in model[s][a]:
            r[s] += weight * p * reward
            if not terminal:
                T[s, s2] += weight * p
    return np.linalg.solve(np.eye(n) - gamma * T, r)
