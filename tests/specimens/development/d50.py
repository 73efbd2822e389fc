import numpy as np


def monte_carlo_control(env, gamma=0.99, n_episodes=10000, alpha=0.02, eps_decay=0.999, eps_min=0.1):
    """Every-visit, constant-alpha Monte Carlo control."""
    Q = np.zeros((env.observation_space.n, env.action_space.n))
    eps = 1.0
    for _ in range(n_episodes):
        s, _ = env.reset()
        rollout = []
        terminated = truncated = False
        while not terminated and not truncated:
            a = np.random.randint(Q.shape[1]) if np.random.random() < eps else int(Q[s].argmax())
            s_next, r, terminated, truncated, _ = env.step(a)
            rollout.append((s, a, r))
            s = s_next
        ret = 0.0 if terminated else eps * Q[s].mean() + (1 - eps) * Q[s].max()
        while rollout:
            s, a, r = rollout.pop()
            ret = r + gamma * ret
            Q[s, a] += alpha * (ret - Q[s, a])
        eps = max(eps * eps_decay, eps_min)
    return Q.argmax(axis=1), Q
