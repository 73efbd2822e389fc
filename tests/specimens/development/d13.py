import random
from collections import defaultdict


def run_game(env, policy):
    s, done, log = env.reset(), False, []
    while not done:
        a = random.choices(range(len(policy[s])), weights=policy[s])[0]
        s2, r, done, _ = env.step(a)
        log.append((s, a, r))
        s = s2
    return log


def on_policy_mc(env, episodes=10000, epsilon=0.1, gamma=0.9):
    """Every-visit MC control for epsilon-soft policies."""
    n = env.action_space.n
    policy = defaultdict(lambda: [1 / n] * n)
    Q = defaultdict(lambda: [0.0] * n)
    counts = defaultdict(int)
    for _ in range(episodes):
        G = 0
        for s, a, r in run_game(env, policy):
            G = gamma * G + r
            counts[s, a] += 1
            Q[s][a] += (G - Q[s][a]) / counts[s, a]
            a_star = Q[s].index(max(Q[s]))
            policy[s] = [epsilon / n + (1 - epsilon) * (b == a_star) for b in range(n)]
    return policy, Q
