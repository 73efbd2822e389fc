import numpy as np


def q_learning(env, lr=0.1, y=0.95, epsilon=0.1, num_episodes=2000):
    q_table = np.zeros([env.observation_space.n, env.action_space.n])
    for i in range(num_episodes):
        s = env.reset()
        d = False
        while not d:
            if np.random.rand() < epsilon:
                a = env.action_space.sample()
            else:
                a = np.argmax(q_table[s, :])
            s1, r, d, _ = env.step(a)
            next_best = np.argmax(q_table[s1, :])
            q_table[s, a] = (1 - lr) * q_table[s, a] + lr * (r + y * next_best)
            s = s1
    print("Training finished.")
    return q_table
