import warnings


def iterative_policy_evaluation(env, pi, gamma, theta=1e-8, max_sweeps=10_000):
    """Return ({state: value}, sweeps used). pi(s, a) is the probability of a in s."""
    model = env.unwrapped.P
    v = {s: 0.0 for s in model}
    for sweep in range(1, max_sweeps + 1):
        delta = 0.0
        for s, choices in model.items():
            backup = 0.0
            for a, outcomes in choices.items():
                backup += pi(s, a) * sum(p * (r if end else r + gamma * v[t]) for p, t, r, end in outcomes)
            delta = max(delta, abs(backup - v[s]))
            v[s] = backup
        if delta < theta:
            return v, sweep
    warnings.warn("policy evaluation hit max_sweeps", RuntimeWarning, stacklevel=2)
    return v, max_sweeps
