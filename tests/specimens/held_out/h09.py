def find_policy(P, gamma=0.9, theta=1e-6):
    """Policy iteration (Sutton & Barto, section 4.3) on a toy-text transition table."""
    V = {s: 0.0 for s in P}
    pi = {s: 0 for s in P}

    def q(s, a):
        return sum(p * (r + (0 if done else gamma * V[s1])) for p, s1, r, done in P[s][a])

    policy_stable = False
    while not policy_stable:
        delta = theta
        while delta >= theta:
            delta = 0
            for s in P:
                v, V[s] = V[s], q(s, pi[s])
                delta = max(delta, abs(v - V[s]))

        policy_stable = True
        for s in P:
            old_action = pi[s]
            pi[s] = max(P[s], key=lambda a: q(s, a))
            policy_stable = old_action == pi[s]
    return pi, V
