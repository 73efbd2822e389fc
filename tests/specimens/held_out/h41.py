import numpy as np


def evaluate_policy(P, nS, nA, policy, gamma=0.9, tol=1e-3):
    """
    P[s][a] is a list of (probability, nextstate, reward, terminal).
    policy: np.array[nS] of actions.
    Stops when max |V_new - V| < tol.
    """
    value_function = np.zeros(nS)
    # YOUR CODE HERE
    while True:
        previous = value_function.copy()
        for s in range(nS):
            total = 0
            for prob, nxt, reward, terminal in P[s][policy[s]]:
                total += prob * reward
                if not terminal:
                    total += prob * gamma * previous[nxt]
            value_function[s] = total
        if np.max(np.abs(value_function - previous)) < tol:
            break
    # END YOUR CODE
    return value_function
