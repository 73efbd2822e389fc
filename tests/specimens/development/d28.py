import numpy as np


def value_iteration(env, gamma=0.9, threshold=1e-4, max_iterations=10000):
    V = np.zeros(env.nS)
    policy = np.zeros(env.nS, dtype=int)
    for i in range(max_iterations):
        old = np.copy(V)
        for s in range(env.nS):
            best_value, best_action = 0, 0
            for a in range(env.nA):
                q = sum(p * (r + gamma * old[s_]) for p, s_, r, _ in env.P[s][a])
                if q > best_value:
                    best_value, best_action = q, a
            V[s], policy[s] = best_value, best_action
        if np.sum(np.fabs(old - V)) <= threshold:
            print("Value iteration converged at iteration %d" % (i + 1))
            break
    return V, policy
