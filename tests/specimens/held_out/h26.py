import numpy as np


def q_from_v(env, V, s, gamma=1):
    return np.array([sum(p * (r + gamma * V[n]) for p, n, r, _ in env.P[s][a]) for a in range(env.nA)])


def evaluate(env, policy, gamma=1, theta=1e-8):
    V = np.zeros(env.nS)
    while True:
        last = V
        V = np.array([policy[s] @ q_from_v(env, last, s, gamma) for s in range(env.nS)])
        if np.abs(V - last).max() < theta:
            return V


def improve(env, V, gamma=1):
    policy = np.zeros([env.nS, env.nA])
    for s in range(env.nS):
        policy[s, np.argmax(q_from_v(env, V, s, gamma))] = 1
    return policy


def policy_improvement_loop(env, gamma=0.9, theta=1e-8, max_iter=100):
    """Policy iteration, starting from the uniform random policy. Returns policy, V."""
    policy = np.ones([env.nS, env.nA]) / env.nA
    for _ in range(max_iter):
        V = evaluate(env, policy, gamma, theta)
        new_policy = improve(env, V)
        if (new_policy == policy).all():
            break
        policy = new_policy
    return policy, V
