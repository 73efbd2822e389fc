import numpy as np


def rollout(env, actions):
    states, rewards = [env.reset()], []
    done = False
    while not done:
        s, r, done, _ = env.step(int(actions[states[-1]]))
        states.append(s)
        rewards.append(r)
    return states, rewards


def n_step_value_estimate(env, actions, gamma, n=2, episodes=3000, alpha=0.03):
    # Collect a whole episode first, then sweep through it. Much easier to read than the book's version!
    V = np.zeros(env.observation_space.n)
    for _ in range(episodes):
        states, rewards = rollout(env, actions)
        T = len(rewards)
        for t in range(T):
            last = min(t + n, T) - 1
            G = 0.0
            for k in range(t, last + 1):
                G += gamma ** (k - t) * rewards[k]
            if t + n < T:
                G += gamma**n * V[states[last]]
            V[states[t]] += alpha * (G - V[states[t]])
    return V
