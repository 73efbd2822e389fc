import random


def action_probabilities(row, epsilon):
    row = list(row)
    probs = [epsilon / len(row) for _ in row]
    probs[row.index(max(row))] += 1.0 - epsilon
    return probs


def fit_expected_sarsa(env, q_table, gamma, epsilon=0.1, lr=0.05, episodes=2500):
    """Fill q_table (states x actions) in place. The same table is returned for convenience."""
    for _ in range(episodes):
        state, _ = env.reset()
        while True:
            probs = action_probabilities(q_table[state], epsilon)
            action = random.choices(range(len(probs)), weights=probs)[0]
            successor, reward, terminated, truncated, _ = env.step(action)
            expectation = 0.0
            if not terminated:
                for p, q in zip(probs, q_table[successor]):
                    expectation += p * q
            q_table[state][action] += lr * (reward + gamma * expectation - q_table[state][action])
            if terminated or truncated:
                break
            state = successor
    return q_table
