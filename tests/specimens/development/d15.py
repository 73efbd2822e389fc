from collections import defaultdict, deque


def n_step_prediction(env, policy, n=3, episodes=2000, step_size=0.05, gamma=0.95):
    V = defaultdict(float)
    for _ in range(episodes):
        buffer = deque()
        state, _ = env.reset()
        done = False
        while not done:
            next_state, reward, terminated, truncated, _ = env.step(policy[state])
            done = terminated or truncated
            buffer.append((state, reward))
            if len(buffer) == n:
                G = sum(gamma**i * r for i, (_, r) in enumerate(buffer))
                if not terminated:
                    G += gamma ** len(buffer) * V[next_state]
                oldest, _ = buffer.popleft()
                V[oldest] += step_size * (G - V[oldest])
            state = next_state
    return V
