"""Estimators as students write them, in plain Python, right or with one named bug."""

import math
import random
from bisect import bisect

import numpy as np


def _transposed(values):
    side = math.isqrt(len(values))
    return np.reshape(values, (side, side)).T.ravel()


def _chooser(policy, seed, bug):
    uniform = np.full(policy.shape, 1 / policy.shape[1])
    followed = {
        "uniform": uniform,
        "first row": np.tile(policy[0], (len(policy), 1)),
        "explores": 0.95 * policy + 0.05 * uniform,
        "two actions": np.column_stack([policy[:, 0], 1 - policy[:, 0]]),
        "squared odds": policy**2 / (policy**2).sum(axis=1, keepdims=True),
    }.get(bug, policy)
    draw, rows = random.Random(seed).random, np.cumsum(followed, axis=1)[:, :-1].tolist()
    return lambda state: bisect(rows[state], draw())


def _discount(gamma, bug):
    wrong = {"no discount": 1.0, "discount twice": gamma**2, "one minus gamma": 1 - gamma, "fixed gamma": 0.5}
    return wrong.get(bug, gamma)


_REWARDS = {"clipped": lambda r: max(-1, min(1, r)), "absolute": abs, "5% more": lambda r: 1.05 * r}


def td(bug=None, step=lambda n: (10 / (9 + n)) ** 0.9):
    def estimator(env, policy, gamma, steps, seed):
        choose = _chooser(policy, seed, bug)
        values, visits = [0.0] * len(policy), [0] * len(policy)
        discount = _discount(gamma, bug)
        state, previous = env.reset(seed=seed)[0], 0.0
        for _ in range(steps):
            reached, reward, terminated, truncated, _ = env.step(choose(state))
            following = env.reset()[0] if terminated or truncated else reached
            if bug == "early reward":
                reward, previous = previous, 0.0 if terminated or truncated else reward
            if bug in _REWARDS:
                reward = _REWARDS[bug](reward)
            ends = terminated
            if bug == "truncation":
                ends = terminated or truncated
            elif bug in ("termination", "reset") or (bug == "truncation first" and truncated):
                ends = False
            future = 0.0 if ends else values[following if bug == "reset" else reached]
            visits[state] += 1
            values[state] += step(visits[state]) * (reward + discount * future - values[state])
            state = following
        return _transposed(values) if bug == "swapped" else np.array(values)

    return estimator


def mc(bug=None, first_visit=False, step=None):
    def estimator(env, policy, gamma, steps, seed):
        choose = _chooser(policy, seed, bug)
        values, visits = [0.0] * len(policy), [0] * len(policy)
        discount = _discount(gamma, bug)
        env.reset(seed=seed)
        while steps > 0:
            state, states, rewards = env.reset()[0], [], []
            terminated = truncated = False
            while not (terminated or truncated):
                states.append(state)
                state, reward, terminated, truncated, _ = env.step(choose(state))
                rewards.append(reward)
            steps -= len(states)
            if bug == "late reward":
                rewards = [*rewards[1:], 0.0]
            following = 0.0 if terminated or bug == "truncation" else values[state]
            returns = []
            for state, reward in zip(reversed(states), reversed(rewards), strict=True):
                following = reward + discount * following
                returns.append((state, following))
            if bug == "last visit":
                returns = dict(reversed(returns)).items()
            elif first_visit:
                returns = dict(returns).items()
            for state, value in returns:
                visits[state] += 1
                values[state] += (step or 1 / visits[state]) * (value - values[state])
        return np.array(values)

    return estimator


RIGHT = {
    "td": td(),
    "td, step 1/n": td(step=lambda n: 1 / n),
    "td, step n^-0.7": td(step=lambda n: n**-0.7),
    "every-visit mc": mc(),
    "first-visit mc": mc(first_visit=True),
}
CONSTANT_STEP = {"td 0.1": td(step=lambda n: 0.1), "td 0.5": td(step=lambda n: 0.5), "mc 0.05": mc(step=0.05)}
WRONG = {
    "td truncation": (td("truncation"), "truncation taken as termination"),
    "mc truncation": (mc("truncation"), "truncation taken as termination"),
    "td termination": (td("termination"), "termination ignored"),
    "td reset": (td("reset"), "bootstrapping from the reset state"),
    "td no discount": (td("no discount"), "the discount dropped"),
    "mc no discount": (mc("no discount"), "the discount dropped"),
    "td discount twice": (td("discount twice"), "the discount applied twice"),
    "mc discount twice": (mc("discount twice"), "the discount applied twice"),
    "td early reward": (td("early reward"), "the reward off by one step"),
    "mc late reward": (mc("late reward"), "the reward off by one step"),
    "mc last visit": (mc("last visit"), "last-visit for first-visit"),
    "td swapped": (td("swapped"), "rows and columns swapped"),
    "td uniform": (td("uniform"), "the wrong policy"),
    "td termination, step 0.1": (td("termination", lambda n: 0.1), "termination ignored"),
    "td truncation, step 0.1": (td("truncation", lambda n: 0.1), "truncation taken as termination"),
    "td reset, step 0.05": (td("reset", lambda n: 0.05), "bootstrapping from the reset state"),
    "mc last visit, step 0.05": (mc("last visit", step=0.05), "last-visit for first-visit"),
    "td first row": (td("first row"), "the wrong policy"),
    "td truncation, step 1/n": (td("truncation", lambda n: 1 / n), "truncation taken as termination"),
}
# Bugs that the checker has no name for.
UNLISTED = {
    bug: td(bug)
    for bug in (
        *_REWARDS,
        "one minus gamma",
        "fixed gamma",
        "explores",
        "two actions",
        "squared odds",
        "truncation first",
    )
}
