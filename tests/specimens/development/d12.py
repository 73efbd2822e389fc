from collections import defaultdict


def backward_view(actions, env, n_episodes, gamma=0.9, trace_decay=0.6, step0=0.3, min_step=0.005):
    """TD(lambda) with replacing traces, kept sparsely."""
    V = defaultdict(float)
    step = step0
    for _ in range(n_episodes):
        traces = {}
        s, _ = env.reset()
        while True:
            s1, r, terminated, truncated, _ = env.step(int(actions[s]))
            err = (r if terminated else r + gamma * V[s1]) - V[s]
            traces[s] = 1.0
            for x in list(traces):
                V[x] += step * err * traces[x]
                traces[x] *= gamma * trace_decay
                if traces[x] < 1e-8:
                    del traces[x]
            if terminated or truncated:
                break
            s = s1
        step = max(min_step, step * 0.995)
    return V
