import numpy as np


def q_learning(env, *, discount=0.95, num_steps=100_000, explore=0.3, power=0.7, random_state=None):
    """Watkins' Q-learning with a polynomial step size per state-action pair.

    Returns the action values and the greedy policy.
    """
    gen = np.random.default_rng(random_state)
    shape = (env.observation_space.n, env.action_space.n)
    Q, pulls = np.zeros(shape), np.zeros(shape)
    x, _ = env.reset()
    for _ in range(num_steps):
        u = int(gen.integers(shape[1]) if gen.random() < explore else Q[x].argmax())
        y, r, terminated, truncated, _ = env.step(u)
        pulls[x, u] += 1
        backup = r if terminated else r + discount * Q[y].max()
        Q[x, u] += (backup - Q[x, u]) / pulls[x, u] ** power
        x = y
        if terminated or truncated:
            x, _ = env.reset()
    return Q, Q.argmax(1)
