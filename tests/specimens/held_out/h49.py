import random
from collections import defaultdict


def on_policy_td_control(env, episodes, eps=0.1, step=0.1, discount=0.9, max_steps=500):
    nA = env.action_space.n
    Q = defaultdict(lambda: [0.0] * nA)

    def behave(s):
        if random.random() > eps:
            return Q[s].index(max(Q[s]))
        return random.randint(0, nA - 1)

    for _ in range(episodes):
        s = env.reset()
        a = behave(s)
        for _ in range(max_steps):
            sp, r, done, _ = env.step(a)
            ap = behave(sp)
            delta = r + (0 if done else discount * Q[sp][ap]) - Q[s][a]
            s, a = sp, ap
            Q[s][a] += step * delta
            if done:
                break
    return Q
