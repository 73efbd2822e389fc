import random
from collections import defaultdict


def td_prediction(env, policy, n_episodes, gamma=1.0):
    # policy is {state: {action: probability}}
    value = defaultdict(float)
    lr = 0.5
    for episode in range(n_episodes):
        s = env.reset()
        done = False
        while not done:
            options = policy[s]
            a = random.choices(list(options), weights=list(options.values()))[0]
            s2, r, done, info = env.step(a)
            value[s] = (1 - lr) * value[s] + lr * (r + gamma * value[s2])
            s = s2
        lr = max(0.005, lr * 0.99)
    return dict(value)
