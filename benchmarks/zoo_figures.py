"""The default step rule and `check` across the zoo, on seeds that no constant was chosen on.

Usage: python benchmarks/zoo_figures.py [steps] [verdicts] [advice] [toy-text]
"""

import dataclasses
import sys
from collections import Counter
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
from joblib import Parallel, delayed

import evaluators as ev

from timing import columns, header, row

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import zoo

TASK_SEEDS = range(400, 404)
BUDGETS = [10**4, 10**5, 10**6]
USUAL_STEPS = [0.1, 0.01, lambda n: n**-0.7]
METHODS = {
    "TD(0)": partial(ev.td0, intervals=False),
    "4-step TD": partial(ev.n_step_td, n=4, intervals=False),
    "TD(0.7)": partial(ev.td_lambda, lam=0.7, intervals=False),
    "Q-learning": ev.q_learning,
}


def label(family):
    return family + "*" * (family in zoo.HELD_OUT)


def step_ratios(family, runs=4):
    """Return each method's worst ratio to the best usual step, and whether its error always fell with the budget."""
    worst, falls = dict.fromkeys(METHODS, 0.0), True
    for task in (zoo.task(family, seed) for seed in TASK_SEEDS):
        acting = task.model.live & ~task.model.over
        for name, method in METHODS.items():
            is_q = name == "Q-learning"
            truth = ev.optimal(task.model, gamma=task.gamma).q if is_q else task.exact.values
            policy = None if is_q and np.ndim(task.policy) == 1 else task.policy
            data = [ev.collect(task.model, policy, steps=BUDGETS[-1], seed=seed) for seed in range(runs)]

            def errors(step_size, method=method, data=data, truth=truth, acting=acting, gamma=task.gamma):
                found = [method(d, gamma=gamma, step_size=step_size, checkpoints=BUDGETS).checkpoints for d in data]
                squares = [[np.mean((np.nan_to_num(v) - truth)[acting] ** 2) for v in run.values()] for run in found]
                return np.sqrt(np.mean(squares, axis=0)) + 1e-9 * np.abs(truth[acting]).max()

            ours = errors(None)
            worst[name] = max(worst[name], (ours / np.min([errors(s) for s in USUAL_STEPS], axis=0)).max())
            falls &= bool((ours[1:] <= 1.001 * ours[:-1]).all())
    return [*(f"{ratio:.2f}" for ratio in worst.values()), "yes" if falls else "no"]


def wrong_tables(estimate, exact):
    size = np.sqrt(np.mean(exact.values[estimate.visits > 0] ** 2))
    tables = [0 * estimate.values, *(estimate.values + size * k for k in (-0.5, 0.5))]
    return [dataclasses.replace(estimate, values=v) for v in (*tables, 0.5 * estimate.values, 1.5 * estimate.values)]


def verdicts(family):
    tally = Counter()
    for task in (zoo.task(family, seed) for seed in TASK_SEEDS):
        for steps in [10**3, *BUDGETS]:
            for seed in range(15 if task.model.n_states < 1000 else 2):
                data = ev.collect(task.model, task.policy, steps=steps, seed=seed)
                for name, method in [("mc", ev.monte_carlo), ("td", ev.td0)]:
                    estimate = method(data, gamma=task.gamma)
                    outcome = ev.check(estimate, task.exact)
                    tally.update({"checks": 1, "alarms": outcome.verdict == "failed"})
                    tally.update({name: outcome.passed, "of " + name: 1} if steps == BUDGETS[-1] else {})
                    for table in wrong_tables(estimate, task.exact) if seed == 0 else ():
                        tally.update({"wrong": 1, "fooled": ev.check(table, task.exact).passed})
    passes = " / ".join(f"{tally[name] / tally['of ' + name]:.0%}" for name in ("mc", "td"))
    return [f"{tally['alarms']} of {tally['checks']}", f"{tally['fooled']} of {tally['wrong']}", passes]


def advice(family):
    """Return how often an advised budget of up to 3e7 steps decided, and how often a fifth of it did."""
    whole, fifth = [], []
    for task in (zoo.task(family, seed) for seed in TASK_SEEDS):
        for method in (ev.monte_carlo, ev.td0):

            def checked(steps, seed, task=task, method=method):
                return ev.check(task.run(method, steps=steps, seed=seed), task.exact)

            if (more := checked(10**3, 0).deciding_budget) and more <= 3e7:
                whole += [checked(more, seed).verdict != "inconclusive" for seed in range(1, 6)]
                fifth += [checked(more // 5, seed).verdict != "inconclusive" for seed in range(1, 6)]
    return [f"{sum(decided)} of {len(decided)}" for decided in (whole, fifth)]


def toy_text(name, runs=100):
    model, cells = ev.Model.from_env(gym.make(name)), []
    for gamma in (0.9, 0.99):
        exact = ev.dynamic_programming(model, gamma=gamma)
        passed = [
            sum(ev.check(method(model, gamma=gamma, steps=10**6, seed=1000 + s), exact).passed for s in range(runs))
            for method in (ev.monte_carlo, ev.td0)
        ]
        cells.append(" / ".join(map(str, passed)))
    return cells


def table(titles, measure, cases):
    columns(*titles)
    for case, cells in zip(cases, Parallel(2, return_as="generator")(map(delayed(measure), cases)), strict=True):
        row(label(case), *cells)


if __name__ == "__main__":
    header()
    envs = ["FrozenLake-v1", "FrozenLake8x8-v1", "CliffWalking-v1", "CliffWalkingSlippery-v1", "Taxi-v4"]
    parts = {
        "steps": (["Family", *METHODS, "Errors fall"], step_ratios, zoo.FAMILIES),
        "verdicts": (["Family", "False alarms", "Wrong tables passed", "Passes at 1e6"], verdicts, zoo.FAMILIES),
        "advice": (["Family", "The advised budget decided", "A fifth of it did"], advice, zoo.FAMILIES),
        "toy-text": (["Env", "Gamma 0.9", "Gamma 0.99"], toy_text, envs),
    }
    for part in sys.argv[1:] or parts:
        table(*parts[part])
