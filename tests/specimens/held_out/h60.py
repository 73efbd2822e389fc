import random


def on_policy_mc(env, episodes=5000, epsilon=0.1, gamma=0.9):
    """Homework 3: first-visit Monte Carlo control with an epsilon-soft policy."""
    states = range(env.observation_space.n)
    actions = list(range(env.action_space.n))
    policy = {s: [1 / len(actions)] * len(actions) for s in states}
    Q = {s: {a: 0.0 for a in actions} for s in states}
    n = {s: {a: 0 for a in actions} for s in states}

    for _ in range(episodes):
        s, _ = env.reset()
        log, first = [], {}
        over = False
        while not over:
            a = random.choices(actions, policy[s])[0]
            s2, r, terminated, truncated, _ = env.step(a)
            first.setdefault((s, a), len(log))
            log.append((s, a, r))
            s, over = s2, terminated or truncated

        G = 0.0
        for t, (s, a, r) in reversed(list(enumerate(log))):
            if first[s, a] != t:
                continue
            G = gamma * G + r
            n[s][a] += 1
            Q[s][a] += (G - Q[s][a]) / n[s][a]
            best = max(Q[s], key=Q[s].get)
            policy[s] = [epsilon / len(actions) + (1 - epsilon) * (b == best) for b in actions]
    return Q, policy
