import numpy as np


def policy_eval(policy, env, discount_factor=1.0, theta=1e-5):
    """Evaluate an [S, A] policy matrix given env.P, env.nS and env.nA."""
    V = np.zeros(env.nS)
    converged = False
    while not converged:
        biggest = 0.0
        for s in range(env.nS):
            before = V[s]
            V[s] = sum(
                policy[s][a] * p * (r + discount_factor * V[s2]) for a in range(env.nA) for p, s2, r, _ in env.P[s][a]
            )
            biggest = max(biggest, abs(before - V[s]))
        converged = biggest < theta
    return V
