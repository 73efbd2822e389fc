from collections import defaultdict


def backward_td(policy, env, lmbda=0.7, alpha=0.02, gamma=1.0, episodes=1000):
    V = defaultdict(float)
    for e in range(episodes):
        E = defaultdict(float)  # eligibility
        s = env.reset()
        done = False
        while not done:
            s1, r, done, _ = env.step(policy(s))
            err = r + gamma * V[s1] - V[s]
            E[s] += 1
            for x in E:
                V[x] += alpha * err * E[x]
                E[x] *= gamma * lmbda
            s = s1
    return V
