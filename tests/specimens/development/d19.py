import random

EPSILON = 0.1
LR = 0.1
DISCOUNT = 0.9


def eps_greedy(q, s, n):
    if random.random() < EPSILON:
        return random.randint(0, n - 1)
    vals = [q[(s, a)] for a in range(n)]
    return vals.index(max(vals))


def run_sarsa(env, num_episodes, max_steps=200):
    n = env.action_space.n
    q = {(s, a): 0.0 for s in range(env.observation_space.n) for a in range(n)}
    totals = []
    for i in range(num_episodes):
        s = env.reset()
        a = eps_greedy(q, s, n)
        total = 0
        for t in range(max_steps):
            s1, r, done, info = env.step(a)
            a1 = eps_greedy(q, s1, n)
            q[(s, a)] += LR * (r + DISCOUNT * q[(s1, a1)] - q[(s, a)])
            total += r
            s = s1
            if done:
                break
        totals.append(total)
    return q, totals
