import numpy as np


def select_action(Q, state, epsilon):
    if np.random.rand() < epsilon:
        return np.random.randint(Q.shape[1])
    return np.argmax(Q[state, :])


def sarsa_control(env, alpha=0.1, gamma=0.95, epsilon=0.1, n_episodes=5000):
    """State-Action-Reward-State-Action. Gives back the Q-table and the reward of each episode."""
    Q = np.zeros([env.observation_space.n, env.action_space.n])
    all_rewards = []
    for _ in range(n_episodes):
        state, info = env.reset()
        action = select_action(Q, state, epsilon)
        total, done = 0, False
        while not done:
            new_state, reward, terminated, truncated, info = env.step(action)
            new_action = select_action(Q, state, epsilon)
            target = reward + gamma * Q[new_state, new_action] * (not terminated)
            Q[state, action] += alpha * (target - Q[state, action])
            state, action = new_state, new_action
            total += reward
            done = terminated or truncated
        all_rewards.append(total)
    return Q, all_rewards
