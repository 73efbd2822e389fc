import random
from collections import Counter, defaultdict


def td_prediction(action_probs, env, gamma, num_episodes, power=0.7, max_steps=500):
    """One-step TD. `action_probs(state)` gives a distribution over actions.

    Returns the value estimates and the mean absolute TD error of each episode.
    """
    value = defaultdict(float)
    seen = Counter()
    errors = []
    actions = range(env.action_space.n)
    for _ in range(num_episodes):
        state, _ = env.reset()
        total = 0.0
        for step in range(1, max_steps + 1):
            (action,) = random.choices(actions, weights=action_probs(state))
            next_state, reward, terminated, truncated, _ = env.step(action)
            delta = reward + gamma * value[next_state] * (not terminated) - value[state]
            seen[state] += 1
            value[state] += delta / seen[state] ** power
            total += abs(delta)
            if terminated or truncated:
                break
            state = next_state
        errors.append(total / step)
    return dict(value), errors
