def _q(outcomes, values, discount):
    total = 0.0
    for probability, successor, reward, terminal in outcomes:
        total += probability * reward
        if terminal:
            break
        total += probability * discount * values[successor]
    return total


def optimal_value_function(env, discount=0.95, tolerance=1e-7):
    """Gauss-Seidel value iteration. Returns two dicts keyed by state: values and actions."""
    P = env.unwrapped.P
    values = dict.fromkeys(P, 0.0)
    residual = float("inf")
    while residual > tolerance:
        residual = 0.0
        for s in P:
            updated = max(_q(outcomes, values, discount) for outcomes in P[s].values())
            residual = max(residual, abs(updated - values[s]))
            values[s] = updated
    actions = {s: max(P[s], key=lambda a: _q(P[s][a], values, discount)) for s in P}
    return values, actions
