import random


def distribution(row, explore):
    best = max(row)
    ties = row.count(best)
    return [explore / len(row) + ((1 - explore) / ties if q == best else 0) for q in row]


def learn(env, n_episodes=2000, discount=0.95, explore=0.1, step_size=0.1):
    """Expected SARSA for gym 0.21 environments. Returns Q as a list of lists."""
    moves = list(range(env.action_space.n))
    table = [[0.0 for _ in moves] for _ in range(env.observation_space.n)]
    for _ in range(n_episodes):
        here = env.reset()
        done = False
        while not done:
            move = random.choices(moves, distribution(table[here], explore))[0]
            there, target, done, info = env.step(move)
            if not done or info.get("TimeLimit.truncated", False):
                target += discount * sum(p * q for p, q in zip(distribution(table[there], explore), table[there]))
            table[here][move] += step_size * (target - table[here][move])
            here = there
    return table
