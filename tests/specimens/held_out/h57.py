from collections import defaultdict
from itertools import count


def nstep_prediction(policy, env, num_episodes, n=3, step_size=0.05, discount=0.9):
    """Returns a defaultdict of state values under `policy` (callable, state -> action)."""
    V = defaultdict(float)
    for _ in range(num_episodes):
        S, R = {0: env.reset()[0]}, {}
        end = 10**9
        for t in count():
            if t < end:
                S[t + 1], R[t + 1], terminated, truncated, _ = env.step(policy(S[t]))
                if terminated or truncated:
                    end = t + 1
            tau = t + 1 - n  # the time whose estimate is updated
            if tau >= 0:
                ret = sum(discount ** (i - tau) * R[i + 1] for i in range(tau, min(tau + n, end)))
                if tau + n < end:
                    ret += discount * V[S[tau + n]]
                V[S[tau]] += step_size * (ret - V[S[tau]])
            if tau >= end - 1:
                break
    return V
