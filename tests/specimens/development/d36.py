import random


def greedy(row):
    value = max(row)
    return random.choice([a for a, q in enumerate(row) if q == value]), value


def learn_q(env, episodes, gamma=0.9, alpha=0.1, min_epsilon=0.1):
    """Q-learning with decaying exploration. Returns (Q, steps per episode)."""
    Q = [[0.0] * env.action_space.n for _ in range(env.observation_space.n)]
    steps = []
    for episode in range(episodes):
        epsilon = max(min_epsilon, 0.995**episode)
        state, _ = env.reset()
        count = 0
        while True:
            action, best = greedy(Q[state])
            if random.random() < epsilon:
                action = random.randrange(env.action_space.n)
            new_state, reward, terminated, truncated, _ = env.step(action)
            target = reward if terminated else reward + gamma * best
            Q[state][action] += alpha * (target - Q[state][action])
            state = new_state
            count += 1
            if terminated or truncated:
                break
        steps.append(count)
    return Q, steps
