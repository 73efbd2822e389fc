import sys
from collections import defaultdict


def mc_prediction(policy, env, num_episodes, discount_factor=1.0):
    """First-visit Monte Carlo prediction.

    Args:
        policy: function mapping an observation to an action.
        env: OpenAI gym environment.
        num_episodes: how many episodes to sample.
        discount_factor: gamma.

    Returns:
        Dictionary from state to value.
    """
    totals = defaultdict(float)
    visits = defaultdict(int)
    V = defaultdict(float)
    for ep in range(1, num_episodes + 1):
        if ep % 1000 == 0:
            print("\rEpisode {}/{}".format(ep, num_episodes), end="")
            sys.stdout.flush()
        trajectory = []
        obs = env.reset()
        done = False
        while not done:
            nxt, reward, done, _ = env.step(policy(obs))
            trajectory.append((obs, reward))
            obs = nxt
        seen = [s for s, _ in trajectory]
        for s in set(seen):
            tail = trajectory[seen.index(s) :]
            totals[s] += sum(r * discount_factor**k for k, (_, r) in enumerate(tail))
            visits[s] += 1
            V[s] = totals[s] / visits[s]
    return V
