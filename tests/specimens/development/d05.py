import numpy as np


def policy_eval(policy, env, discount_factor=1.0, theta=0.00001):
    """Evaluate an [S, A] policy matrix, given env.P, env.nS and env.nA."""
    V = np.zeros(env.nS)
    while True:
        before = V.copy()
        for s in range(env.nS):
            V[s] = sum(
                policy[s][a] * prob * (reward + discount_factor * V[nxt])
                for a in range(env.nA)
                for prob, nxt, reward, _ in env.P[s][a]
            )
        if np.abs(V - before).max() < theta:
            return V
