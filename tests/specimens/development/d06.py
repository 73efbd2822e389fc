import numpy as np

GAMMA = 0.9
THETA = 1e-6


def lookahead(env, s, V):
    return np.array([sum(p * (r + GAMMA * V[n]) for p, n, r, _ in env.P[s][a]) for a in range(env.nA)])


def policy_iteration(env):
    policy = np.ones((env.nS, env.nA)) / env.nA
    V = np.zeros(env.nS)
    while True:
        # evaluation
        delta = 1.0
        while delta > THETA:
            delta = 0.0
            for s in range(env.nS):
                v = policy[s] @ lookahead(env, s, V)
                delta = max(delta, abs(v - V[s]))
                V[s] = v
        # improvement
        greedy = np.eye(env.nA)[[np.argmax(np.round(lookahead(env, s, V), 5)) for s in range(env.nS)]]
        if np.array_equal(greedy, policy):
            return policy, V
        policy = greedy
