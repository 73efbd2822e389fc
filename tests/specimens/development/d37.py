import numpy as np


def action_values(P, s, V, gamma):
    return [sum(p * (r + gamma * V[s2] * (not d)) for p, s2, r, d in P[s][a]) for a in range(len(P[s]))]


def solve_mdp(env, gamma=0.95, theta=1e-8):
    """Policy iteration. Returns (policy, V, number of improvement rounds)."""
    P, n = env.unwrapped.P, env.observation_space.n
    policy, V = np.zeros(n, dtype=int), np.zeros(n)
    rounds = 0
    while True:
        while True:
            previous = V.copy()
            for s in range(n):
                V[s] = action_values(P, s, V, gamma)[policy[s]]
            if np.abs(V - previous).max() < theta:
                break
        rounds += 1
        policy_stable = True
        for s in range(n):
            old_action = policy[s]
            policy[s] = np.argmax(action_values(P, s, V, gamma))
            policy_stable = old_action == policy[s]
        if policy_stable:
            return policy, V, rounds
