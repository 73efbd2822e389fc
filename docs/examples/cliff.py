"""SARSA against Q-learning on the cliff (the book's Example 6.6), judged by exact regret. It writes cliff.png."""

import gymnasium as gym
import matplotlib.pyplot as plt
import numpy as np

import evaluators as ev

GAMMA = 0.99  # At 1, a greedy policy that walks into a wall has infinite regret, which no axis can show.
EPSILON = 0.1
STEP_SIZE = 0.5
EPISODES = 500
EVERY = 10
RUNS = 9

env = gym.make("CliffWalking-v1")


def choose(row, rng):
    if rng.random() < EPSILON:
        return rng.integers(len(row))
    return rng.choice(np.flatnonzero(row == row.max()))


def learn(method, seed):
    """Yield Q after every few episodes."""
    rng = np.random.default_rng(seed)
    q = np.zeros((env.observation_space.n, env.action_space.n))
    for episode in range(1, EPISODES + 1):
        state, _ = env.reset()
        action = choose(q[state], rng)
        terminated = False
        while not terminated:
            next_state, reward, terminated, _, _ = env.step(action)
            next_action = choose(q[next_state], rng)
            future = q[next_state, next_action] if method == "SARSA" else q[next_state].max()
            target = reward if terminated else reward + GAMMA * future
            q[state, action] += STEP_SIZE * (target - q[state, action])
            state, action = next_state, next_action
        if episode % EVERY == 0:
            yield q


def regrets(q):
    """Return the regret while exploring, and that of acting greedily."""
    exploring = ev.grade(env, ev.epsilon_greedy(q, EPSILON), gamma=GAMMA)
    greedy = ev.grade(env, gamma=GAMMA, q=q)
    return exploring.regret, greedy.regret


figure, axes = plt.subplots(1, 2, figsize=(9, 3.6), sharey=True, layout="constrained")
for method in ["SARSA", "Q-learning"]:
    curves = np.median([[regrets(q) for q in learn(method, seed)] for seed in range(RUNS)], axis=0)
    print(f"{method}: regret {curves[-1, 0]:.1f} while exploring, and {curves[-1, 1]:.1f} when greedy")
    for ax, curve in zip(axes, curves.T, strict=True):
        ax.plot(range(EVERY, EPISODES + 1, EVERY), curve, label=method)
axes[0].set(title="The ε-greedy policy", xlabel="episodes", ylabel=f"exact regret, median of {RUNS} runs")
axes[1].set(title="The greedy policy", xlabel="episodes")
axes[1].legend()
figure.savefig("cliff.png")
