"""The time of one grade during training, with the env itself passed at each call and every figure read."""

import statistics
import time

import gymnasium as gym
import numpy as np

import evaluators as ev

from timing import columns, header, row

TASKS = [
    ("gridworld_env:SuttonGrid-v0", 0.9),
    ("Taxi-v4", 0.99),
    ("Taxi-v4", 1.0),
    ("CliffWalking-v1", 1.0),
    ("FrozenLake8x8-v1", 0.99),
]
CALLS = 200


def milliseconds(env, gamma, draw):
    """Return the median CPU time of a call. Each call grades something new, as in training."""
    spent = []
    for _ in range(CALLS + 1):
        given = draw()
        start = time.process_time()
        grade = ev.grade(env, gamma=gamma, **given)
        _ = grade.regret, grade.rms_error, grade.weighted_error
        spent.append(time.process_time() - start)
    return f"{1000 * statistics.median(spent[1:]):.2f}"


def measure(name, gamma, rng):
    env = gym.make(name)
    best = ev.optimal(env, gamma=gamma)
    states, actions = best.q.shape

    def q():
        return best.q + rng.normal(size=best.q.shape)

    def actor():
        return rng.dirichlet(np.ones(actions), states)

    draws = [
        lambda: {"policy": q().argmax(axis=1)},
        lambda: {"q": q()},
        lambda: {"q": dict(enumerate(q()))},
        lambda: {"policy": actor(), "values": rng.normal(size=states)},
    ]
    row(name.rpartition(":")[2], gamma, *(milliseconds(env, gamma, draw) for draw in draws))


if __name__ == "__main__":
    header()
    columns("Env", "gamma", "Actions, ms", "Q array, ms", "Q dict, ms", "Actor and critic, ms")
    for task in TASKS:
        measure(*task, np.random.default_rng(0))
