def iterative_evaluation(env, policy, gamma=0.9, theta=1e-6):
    """In-place sweeps. policy[s][a] is a probability."""
    V = [0.0] * env.observation_space.n
    while True:
        delta = 0
        for s in range(len(V)):
            total = 0
            for a, pa in enumerate(policy[s]):
                for p, s2, r, done in env.unwrapped.P[s][a]:
                    total += pa * p * (r + (0 if done else gamma * V[s2]))
            delta = max(delta, total - V[s])
            V[s] = total
        if delta < theta:
            break
    return V
