"""Evaluation from logs: are the intervals honest, is certainty equivalence near its floor, and how long does it take?

Usage: python benchmarks/off_policy.py coverage [tuning | held-out | all | envs [tasks [runs [steps ...]]]]
       python benchmarks/off_policy.py floor [runs]
       python benchmarks/off_policy.py speed
"""

import dataclasses
import sys
import time
import tracemalloc
from itertools import count, product
from pathlib import Path

import gymnasium as gym
import numpy as np

import evaluators as ev

from timing import columns, header, large_model, row

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import zoo

METHODS = {
    "Counted": ev.certainty_equivalence,
    "Per-decision": ev.importance_sampling,
    "Weighted": lambda *given, **named: ev.importance_sampling(*given, weighted=True, **named),
    "Doubly robust": ev.doubly_robust,
}
ENVS = {
    "SuttonGrid": ("SuttonGrid-v0", 0.9, {}),
    **{f"SuttonGrid, slip {slip}": ("SuttonGrid-v0", 0.9, {"slip": slip}) for slip in (0.0001, 0.001, 0.1)},
    "FrozenLake": ("FrozenLake-v1", 0.99, {}),
    "Slippery cliff": ("CliffWalkingSlippery-v1", 0.99, {}),
}
# The families, and the seed of the first task.
SETS = {"tuning": (zoo.TUNING, 0), "held-out": (zoo.HELD_OUT, 420), "all": (zoo.FAMILIES, 420), "envs": (ENVS, 410)}


def with_two_actions(model, rng):
    """Give a chain a second action, with the same outcomes at other chances and rewards."""
    table = []
    for state in range(model.n_states):
        first = model.outcomes(state, 0)
        chances = np.array([outcome[0] for outcome in first]) * rng.uniform(0.7, 1.3, len(first))
        pay = rng.uniform(0.5, 1.5)
        second = [(p, to, pay * r, ends) for p, (_, to, r, ends) in zip(chances / chances.sum(), first, strict=True)]
        table.append([first, second])
    return ev.Model.from_table(table, starts=model.starts, time_limit=model.time_limit)


def task_of(family, seed):
    if family not in ENVS:
        return zoo.task(family, seed)
    name, gamma, settings = ENVS[family]
    model = ev.Model.from_env(gym.make(name, **settings))
    return zoo.Task(model, ev.epsilon_greedy(ev.optimal(model, gamma=gamma).q, 0.1), gamma)


def problem(family, seed):
    """Return a task's exact values, and a behaviour near to its target and one far from it."""
    task = task_of(family, seed)
    model = task.model
    target = task.exact.policy
    if model.n_actions == 1:
        model = with_two_actions(model, np.random.default_rng(seed))
        target = np.tile([0.95, 0.05], (model.n_states, 1))
    elif task.policy is None:
        target = ev.epsilon_greedy(ev.optimal(model, gamma=task.gamma).q, 0.2)
    uniform = np.full(target.shape, 1 / model.n_actions)
    return ev.dynamic_programming(model, target, gamma=task.gamma), [0.9 * target + 0.1 * uniform, uniform]


def measure(exact, behaviour, steps, runs, seeds):
    """Return errors and half-widths, by knowledge of the starts, method and run."""
    figures = np.empty((2, 2, len(METHODS), runs))
    for run in range(runs):
        log = ev.collect(exact.model, behaviour, steps=steps, seed=next(seeds))
        for (k, data), (m, method) in product(
            enumerate([log, dataclasses.replace(log, model=None)]), enumerate(METHODS.values())
        ):
            try:
                estimate = method(data, exact.policy, gamma=exact.gamma)
            except ev.NoFiniteValueError:  # At gamma 1, a log in which nothing ended. That gives no interval.
                figures[:, k, m, run] = np.nan, np.inf
                continue
            low, high = estimate.start_interval(0.95)
            figures[:, k, m, run] = estimate.start_value - exact.start_value, (high - low) / 2
    return figures


def widths(exact, errors, radii):
    """Return the median half-width over the RMS error, if most intervals are bounded.

    A deterministic world has no error to compare with. There it is the percentage of the RMS value.
    """
    bounded = np.isfinite(radii)
    if bounded.mean() < 0.5:
        return []
    unit = exact.size(exact.model.live) / 100 if is_deterministic(exact) else np.sqrt(np.mean(errors[bounded] ** 2))
    return [np.median(radii[bounded]) / unit]


def is_deterministic(exact):
    return exact.model.widest_row == 1


def spread(cases, k):
    """Return the median and the largest width of certainty equivalence, over the stochastic cases if there are any."""
    noisy = [case for case in cases if not is_deterministic(case[0])]
    numbers = [width for exact, figures in noisy or cases for width in widths(exact, *figures[:, k, 0])]
    unit = "x" if noisy else "%"
    return f"{np.median(numbers):.1f}{unit} ({max(numbers):.1f}{unit})" if numbers else "-"


def coverage(which="held-out", tasks=3, runs=100, *sizes):
    families, first = SETS[which]
    titles = ["Unbounded, %", "Width, known starts", "Width, logged starts"]
    columns("Family", "Steps", *(f"{name}, %" for name in METHODS), *titles)
    seeds = count()
    for family in families:
        problems = [problem(family, seed) for seed in range(first, first + tasks)]
        for steps in sizes or (1000, 10_000, 100_000):
            cases = [
                (exact, measure(exact, b, steps, runs, seeds)) for exact, behaviours in problems for b in behaviours
            ]
            errors, radii = np.concatenate([figures for _, figures in cases], axis=-1)
            # Unbounded intervals cover for free, so they are counted apart and not as successes.
            bounded = np.isfinite(radii).sum(axis=2)
            missed = (np.abs(errors) > radii).sum(axis=2)
            worse = (missed / np.maximum(bounded, 1)).max(axis=0)  # Of known and logged starts.
            shares = [f"{100 * (1 - share):.1f}" if bounded.any() else "-" for share in worse]
            row(
                family,
                f"{steps:,}",
                *shares,
                f"{100 * np.isinf(radii[:, 0]).mean():.0f}",
                spread(cases, 0),
                spread(cases, 1),
            )


def floor(runs=200, steps=100_000):
    columns("Task", "Behaviour", "Floor", "RMS error", "Ratio of squares")
    for name in [*zoo.HELD_OUT, "SuttonGrid, slip 0.1", "FrozenLake", "Slippery cliff"]:
        exact, behaviours = problem(name, 410)
        if is_deterministic(exact):  # The floor is 0, and the error is rounding.
            continue
        for distance, behaviour in zip(("near", "far"), behaviours, strict=True):
            settings = {"gamma": exact.gamma, "steps": steps, "behaviour": behaviour}
            floors = ev.cramer_rao_floor(exact.model, exact.policy, **settings)
            estimates = [ev.certainty_equivalence(exact.model, exact.policy, seed=k, **settings) for k in range(runs)]
            # A floor says nothing of a state whose actions are too rare to be tried in every run.
            usual = np.all([np.isfinite(estimate.interval()[0]) for estimate in estimates], axis=0)
            if not usual.any():
                row(name, distance, "-", "-", "-")
                continue
            error = np.mean([(estimate.values - exact.values)[usual] ** 2 for estimate in estimates])
            least = np.mean(floors[usual] ** 2)
            row(name, distance, f"{least**0.5:.3g}", f"{error**0.5:.3g}", f"{error / least:.2f}")


def speed(steps=10_000_000):
    columns("States", "Method", "Seconds, with the interval", "Peak bytes a row")
    for model in (ev.Model.from_env(gym.make("FrozenLake8x8-v1")), large_model(1000)):
        target = np.tile([0.3, 0.3, 0.2, 0.2], (model.n_states, 1))
        log = ev.collect(model, steps=steps, seed=0)
        for name, method in METHODS.items():
            method(ev.collect(model, steps=1000, seed=0), target, gamma=0.9).start_interval()  # Compiles.
            tracemalloc.start()
            start = time.process_time()
            method(log, target, gamma=0.9).start_interval()
            seconds = time.process_time() - start
            row(f"{model.n_states:,}", name, f"{seconds:.2f}", round(tracemalloc.get_traced_memory()[1] / steps))
            tracemalloc.stop()


if __name__ == "__main__":
    header()
    command, *given = sys.argv[1:] or ["coverage"]
    {"coverage": coverage, "floor": floor, "speed": speed}[command](*(int(a) if a.isdigit() else a for a in given))
