from collections import defaultdict
import sys


def mc_prediction(policy, env, num_episodes, discount_factor=1.0):
    """First-visit Monte Carlo prediction. `policy` maps an observation to an action."""
    total = defaultdict(float)
    count = defaultdict(int)
    V = defaultdict(float)
    for i in range(1, num_episodes + 1):
        if i % 1000 == 0:
            print("\rEpisode {}/{}".format(i, num_episodes), end="")
            sys.stdout.flush()
        states, rewards = [], []
        obs = env.reset()
        done = False
        while not done:
            states.append(obs)
            obs, reward, done, _ = env.step(policy(obs))
            rewards.append(reward)
        for s in set(states):
            first = states.index(s)
            total[s] += sum(r * discount_factor**k for k, r in enumerate(rewards[first:]))
            count[s] += 1
            V[s] = total[s] / count[s]
    return V
