def td_zero(env, policy, V, episodes=5000, alpha=0.05, gamma=0.99, max_steps=200):
    """
    Runs TD(0).

    policy - takes a state, gives the action
    V - numpy.ndarray of shape (s,), updated in place
    Returns: V
    """
    for _ in range(episodes):
        state = env.reset()[0]
        for _ in range(max_steps):
            new_state, reward, terminated, truncated, _ = env.step(policy(state))
            if terminated:
                V[state] += alpha * (reward - V[state])
                break
            V[state] += alpha * (reward + gamma * V[new_state] - V[state])
            if truncated:
                break
            state = new_state
    return V
