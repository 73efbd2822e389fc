import numpy as np


def learn_q_table(env, discount=0.95, lr=0.1, epsilon=0.2, episodes=5000, show_every=1000):
    """Q-learning from scratch. Returns the table and the reward per episode."""
    size = (env.observation_space.n, env.action_space.n)
    q_table = np.random.uniform(low=-2, high=0, size=size)
    ep_rewards = []
    for episode in range(episodes):
        state, _ = env.reset()
        episode_reward = 0
        done = False
        while not done:
            if np.random.random() > epsilon:
                action = np.argmax(q_table[state])
            else:
                action = np.random.randint(0, size[1])
            new_state, reward, terminated, truncated, _ = env.step(action)
            done = terminated or truncated
            max_future_q = np.max(q_table[new_state])
            current_q = q_table[state, action]
            q_table[state, action] = (1 - lr) * current_q + lr * (reward + discount * max_future_q)
            episode_reward += reward
            state = new_state
        ep_rewards.append(episode_reward)
        if not episode % show_every:
            print(f"Episode {episode}: average {np.mean(ep_rewards[-show_every:]):.2f}")
    return q_table, ep_rewards
