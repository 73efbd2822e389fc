import numpy as np


def choose(Q, state, epsilon):
    greedy = int(np.argmax(Q[state]))
    if np.random.random() < epsilon:
        return np.random.randint(Q.shape[1]), greedy
    return greedy, greedy


def sarsa_control(env, episodes=2000, alpha=0.1, gamma=0.95, epsilon=0.2):
    """On-policy TD control."""
    Q = np.zeros((env.observation_space.n, env.action_space.n))
    for _ in range(episodes):
        state, _ = env.reset()
        action, _ = choose(Q, state, epsilon)
        done = False
        while not done:
            state2, reward, terminated, truncated, _ = env.step(action)
            action2, a_next = choose(Q, state2, epsilon)
            target = reward + (0 if terminated else gamma * Q[state2, a_next])
            Q[state, action] += alpha * (target - Q[state, action])
            state, action = state2, action2
            done = terminated or truncated
    return Q
