def q_value(outcomes, V, gamma):
    return sum(p * (r if done else r + gamma * V[s2]) for p, s2, r, done in outcomes)


def howard(transitions, gamma, eps=1e-8):
    """Policy iteration on a toy-text transition table. Returns (values, actions) as lists."""
    states = range(len(transitions))
    V = [0.0 for _ in states]
    pi = [0 for _ in states]
    stable = False
    while not stable:
        while True:
            W = [q_value(transitions[s][pi[s]], V, gamma) for s in states]
            residual = max(abs(w - v) for w, v in zip(W, V))
            V = W
            if residual < eps:
                break
        stable = True
        for s in states:
            qs = [q_value(transitions[s][a], V, gamma) for a in range(len(transitions[s]))]
            if max(qs) > qs[pi[s]] + 10 * eps:
                pi[s] = qs.index(max(qs))
                stable = False
    return V, pi
