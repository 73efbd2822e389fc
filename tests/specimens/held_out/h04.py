def lambda_return_td(env, act, gamma=0.95, lam=0.7, alpha=0.02, episodes=3000):
    """Forward-view TD(lambda), computing the lambda-returns recursively after each episode.

    `act` is called with a state and returns an action.
    """
    v = dict.fromkeys(range(env.observation_space.n), 0.0)
    for _ in range(episodes):
        xs, rs = [env.reset()[0]], []
        while True:
            x, r, terminated, truncated, _ = env.step(act(xs[-1]))
            xs.append(x)
            rs.append(r)
            if terminated or truncated:
                break
        targets = [0.0] * len(rs)
        targets[-1] = rs[-1] + (0.0 if terminated else gamma * v[xs[-1]])
        for t in range(len(rs) - 2, -1, -1):
            targets[t] = rs[t] + gamma * ((1 - lam) * v[xs[t]] + lam * targets[t + 1])
        for x, g in zip(xs, targets):
            v[x] += alpha * (g - v[x])
    return v
