def optimal_values(P, discount=0.95, precision=1e-6):
    """Value iteration over a transition dict. Returns (values, policy) as dicts."""
    U = dict.fromkeys(P, 0.0)

    def backup(s, a):
        return sum(p * discount * (r + (0.0 if end else U[t])) for p, t, r, end in P[s][a])

    while True:
        largest = 0.0
        for s in P:
            u = max(backup(s, a) for a in P[s])
            largest = max(largest, abs(u - U[s]))
            U[s] = u
        if largest < precision:
            return U, {s: max(P[s], key=lambda a: backup(s, a)) for s in P}
