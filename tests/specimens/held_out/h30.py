import numpy as np


def policy_evaluation(env, policy, gamma=0.9, theta=1e-6):
    n_states = env.observation_space.n
    V = np.zeros(n_states)
    sweeps = 0
    while True:
        delta = 0
        for state in range(n_states):
            new_value = 0
            for action, action_prob in enumerate(policy[state]):
                for prob, next_state, reward, done in env.P[state][action]:
                    new_value += action_prob * prob * (reward + gamma * V[next_state] * (not done))
            delta = max(delta, new_value - V[state])
            V[state] = new_value
        sweeps += 1
        if delta < theta:
            print("Converged after %d sweeps" % sweeps)
            return V
