import numpy as np


def eligibility_trace_prediction(env, policy, num_episodes=2000, gamma=0.9, trace_decay=0.8, lr=0.01):
    n_states = env.observation_space.n
    values = np.zeros(n_states)
    history = []  # for plotting

    for episode in range(num_episodes):
        traces = np.zeros(n_states)
        state = env.reset()
        done = False
        while not done:
            action = np.random.choice(env.action_space.n, p=policy[state])
            next_state, reward, done, _ = env.step(action)
            target = reward if done else reward + gamma * values[next_state]
            td_error = target - values[state]
            traces = gamma * trace_decay * traces
            traces[state] += 1
            for s in range(n_states):
                values[s] += lr * td_error * traces[state]
            state = next_state
        if episode % 100 == 0:
            history.append(values.copy())
    return values, history
