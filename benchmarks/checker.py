"""Is check_estimator right about plain Python estimators, and is audit right about envs?

Usage: python benchmarks/checker.py [repeats] [estimators | unseen | audits ...]
"""

import statistics
import sys
import time
from collections import Counter
from pathlib import Path

import gymnasium as gym
import unseen_estimators as unseen
from joblib import Parallel, delayed

import evaluators as ev

from timing import columns, header, row

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from plain_estimators import CONSTANT_STEP, RIGHT, UNLISTED, WRONG

PROBES = ("Probes", None, None)


def judge(estimator, true_names, env, gamma, seed):
    start = time.process_time()
    outcome = ev.check_estimator(estimator, env, gamma=gamma, seed=seed)
    unexposed = outcome.verdict != "wrong limit" and true_names & set(outcome.unexposed)
    verdict = "said to be unexposed" if unexposed else outcome.verdict
    return verdict, bool(outcome.mistakes), bool(set(outcome.mistakes) - true_names), time.process_time() - start


def table(tasks, groups, repeats):
    """A run's names count as wrong if any one of them is."""
    columns("Task", "Estimators", "Runs", "Verdicts", "Named", "Named wrongly", "Median CPU", "Most CPU")
    for task, env, gamma in tasks:
        for group, members in groups.items():
            runs = [judge(*member, env, gamma, seed) for member in members for seed in range(repeats)]
            verdicts, named, misnamed, seconds = zip(*runs, strict=True)
            counts = ", ".join(f"{n} {what}" for what, n in Counter(verdicts).most_common())
            times = (f"{spent:.1f} s" for spent in (statistics.median(seconds), max(seconds)))
            row(task, group, len(runs), counts, sum(named), sum(misnamed), *times)


def nameless(estimators):
    return [(estimator, set()) for estimator in estimators.values()]


def estimators(repeats):
    grid = ev.Model.from_env(gym.make("gridworld_env:SuttonGrid-v0"))
    groups = {
        "right": nameless(RIGHT),
        "constant step": nameless(CONSTANT_STEP),
        "listed bug": [(estimator, {mistake}) for estimator, mistake in WRONG.values()],
        "other bug": nameless(UNLISTED),
    }
    table([PROBES, ("SuttonGrid, 0.9", grid, 0.9), ("SuttonGrid, 0.99", grid, 0.99)], groups, repeats)


def unseen_ones(repeats):
    table([PROBES], {"right": nameless(unseen.RIGHT), "wrong": list(unseen.WRONG.values())}, repeats)


def audits(repeats):
    columns("Env", "Audits", "Failed")
    honest = ["FrozenLake-v1", "CliffWalkingSlippery-v1", "gridworld_env:RussellNorvigGrid-v0"]
    envs = {name: gym.make(name) for name in honest} | {"Taxi-v4, rainy": gym.make("Taxi-v4", is_rainy=True)}
    for name, env in envs.items():
        outcomes = Parallel(2)(delayed(ev.audit)(env, steps=20_000, seed=seed) for seed in range(repeats))
        row(name, repeats, sum(outcome.verdict == "failed" for outcome in outcomes))


if __name__ == "__main__":
    header()
    times = int(sys.argv[1]) if sys.argv[1:] else 3
    parts = {"estimators": estimators, "unseen": unseen_ones, "audits": lambda _: audits(500)}
    for part in sys.argv[2:] or parts:
        parts[part](times)
