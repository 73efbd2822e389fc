import numpy as np


def exp_sarsa(env, num_episodes, alpha, gamma=1.0, eps=0.1):
    """returns the greedy policy and Q"""
    Q = np.zeros((env.observation_space.n, env.action_space.n))
    for i_episode in range(1, num_episodes + 1):
        if i_episode % 500 == 0:
            print(f"{i_episode} of {num_episodes}")
        state = env.reset()
        while True:
            action = env.action_space.sample() if np.random.rand() < eps else np.argmax(Q[state])
            next_state, reward, done, info = env.step(action)
            expected = (1 - eps) * max(Q[next_state]) + eps * sum(Q[next_state]) / env.action_space.n
            Q[state][action] += alpha * (reward + gamma * expected - Q[state][action])
            state = next_state
            if done:
                break
    return np.argmax(Q, axis=1), Q
