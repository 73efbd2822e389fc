def evaluate(pi, P, gamma=0.9, tol=1e-3, max_sweeps=10000):
    # pi is a function from state to action
    values = {s: 0.0 for s in P}
    for sweep in range(1, max_sweeps + 1):
        fresh = {s: sum(t[0] * (t[2] + gamma * values[t[1]]) for t in P[s][pi(s)]) for s in P}
        gap = max(abs(fresh[s] - values[s]) for s in P)
        values = fresh
        if gap <= tol:
            print(f"converged after {sweep} sweeps")
            break
    return values, sweep
