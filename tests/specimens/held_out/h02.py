import random

alpha = 0.03
gamma = 0.9
epsilon = 0.3


def choose(Q, state, n):
    if random.uniform(0, 1) < epsilon:
        return random.randrange(n)
    return max(range(n), key=lambda a: Q[(state, a)])


def learn(env, total_episodes=8000):
    # SARSA
    n = env.action_space.n
    Q = {(s, a): 0.0 for s in range(env.observation_space.n) for a in range(n)}
    for ep in range(total_episodes):
        state1, _ = env.reset()
        action1 = choose(Q, state1, n)
        while True:
            state2, reward, terminated, truncated, _ = env.step(action1)
            if terminated or truncated:
                Q[(state1, action1)] += alpha * (reward - Q[(state1, action1)])
                break
            action2 = choose(Q, state2, n)
            Q[(state1, action1)] += alpha * (reward + gamma * Q[(state2, action2)] - Q[(state1, action1)])
            state1 = state2
            action1 = action2
    print("Training finished.")
    return Q
