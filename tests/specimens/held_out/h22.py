import random
from collections import defaultdict


class Agent:
    def __init__(self, n_actions, lr, gamma):
        self.n_actions = n_actions
        self.lr = lr
        self.gamma = gamma
        self.q = defaultdict(float)

    def best(self, s):
        return max(range(self.n_actions), key=lambda a: (self.q[s, a], random.random()))

    def act(self, s, eps):
        return random.randrange(self.n_actions) if random.random() < eps else self.best(s)

    def observe(self, s, a, r, s2, terminal):
        ahead = 0.0 if terminal else self.q[s2, self.best(s2)]
        self.q[s, a] += self.lr * (r + self.gamma * ahead - self.q[s, a])


def run_q_learning(env, episodes=3000, lr=0.1, gamma=0.99, verbose=False):
    agent = Agent(env.action_space.n, lr, gamma)
    returns = []
    for ep in range(episodes):
        eps = max(0.1, 1.0 - ep / (0.8 * episodes))
        s, _ = env.reset()
        returns.append(0.0)
        terminated = truncated = False
        while not terminated and not truncated:
            a = agent.act(s, eps)
            s2, r, terminated, truncated, _ = env.step(a)
            agent.observe(s, a, r, s2, terminated)
            returns[-1] += r
            s = s2
        if verbose and ep % 100 == 0:
            print(f"ep {ep:5d}  eps {eps:.2f}  return {returns[-1]:.1f}")
    return dict(agent.q), returns
