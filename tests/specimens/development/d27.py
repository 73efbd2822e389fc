import random
from collections import defaultdict


def qlearn(env, total_steps=50_000, discount=0.9, eps=0.3):
    """Returns {(state, action): value}."""
    A = list(range(env.action_space.n))
    Q = defaultdict(float)
    N = defaultdict(int)
    s, _ = env.reset()
    for _ in range(total_steps):
        a = random.choice(A) if random.random() < eps else max(A, key=lambda b: Q[s, b])
        sp, r, term, trunc, _ = env.step(a)
        N[s, a] += 1
        lr = 10 / (9 + N[s, a])
        Q[s, a] += lr * (r + (0 if term else discount * max(Q[sp, b] for b in A)) - Q[s, a])
        s = env.reset()[0] if term or trunc else sp
    return dict(Q)
