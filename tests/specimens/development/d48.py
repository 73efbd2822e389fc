def play(env, policy):
    state, _ = env.reset()
    history = []
    over = False
    while not over:
        nxt, reward, term, trunc, _ = env.step(policy[state])
        history.append((state, reward))
        state, over = nxt, term or trunc
    return history


def estimate_values(env, policy, episodes=5000, discount=0.9, first_visit=True):
    # policy: {state: action}
    values, visits = {}, {}
    for _ in range(episodes):
        ret = 0
        samples = []
        for state, reward in play(env, policy)[::-1]:
            ret = discount * ret + reward
            samples.append((state, ret))
        if first_visit:
            samples = dict(samples).items()
        for state, ret in samples:
            visits[state] = visits.get(state, 0) + 1
            old = values.get(state, 0.0)
            values[state] = old + (ret - old) / visits[state]
    return values, visits
