import numpy as np


def expected_sarsa(env, alpha, gamma, epsilon, episodes):
    Q = np.zeros([env.observation_space.n, env.action_space.n])
    scores = []
    for _ in range(episodes):
        state, _ = env.reset()
        score, done = 0, False
        while not done:
            action = env.action_space.sample() if np.random.uniform() < epsilon else np.argmax(Q[state])
            state2, reward, terminated, truncated, _ = env.step(action)
            done = terminated or truncated
            expected = (1 - epsilon) * Q[state2].max() + epsilon * Q[state2].mean()
            Q[state, action] += alpha * (reward + gamma * expected * (1 - done) - Q[state, action])
            state = state2
            score += reward
        scores.append(score)
    return Q, scores
