"""Is check_estimator right about plain Python estimators, and is audit right about envs?

Usage: python benchmarks/checker.py [repeats]
"""

import sys
import time
from collections import Counter
from pathlib import Path

import gymnasium as gym
from joblib import Parallel, delayed

import evaluators as ev

from timing import columns, header, row

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from plain_estimators import CONSTANT_STEP, RIGHT, WRONG


def judge(estimator, mistake, env, gamma, seed):
    start = time.perf_counter()
    outcome = ev.check_estimator(estimator, env, gamma=gamma, seed=seed)
    named = outcome.verdict == "wrong limit" and mistake in outcome.mistakes
    unexposed = outcome.verdict != "wrong limit" and mistake in outcome.unexposed
    return (
        "named" if named else "said to be unexposed" if unexposed else outcome.verdict,
        time.perf_counter() - start,
    )


def estimators(repeats):
    columns("Task", "Estimators", "Runs", "Outcomes", "Longest")
    grid = gym.make("gridworld_env:SuttonGrid-v0")
    groups = {
        "right": [(estimator, None) for estimator in RIGHT.values()],
        "constant step": [(estimator, None) for estimator in CONSTANT_STEP.values()],
        "with a bug": list(WRONG.values()),
    }
    for task, env, gamma in [
        ("Probes", None, None),
        ("SuttonGrid, 0.9", grid, 0.9),
        ("SuttonGrid, 0.99", grid, 0.99),
    ]:
        for group, members in groups.items():
            runs = Parallel(2)(delayed(judge)(*m, env, gamma, seed) for m in members for seed in range(repeats))
            outcomes = Counter(outcome for outcome, _ in runs).most_common()
            longest = max(seconds for _, seconds in runs)
            row(task, group, len(runs), ", ".join(f"{n} {what}" for what, n in outcomes), f"{longest:.1f} s")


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
    estimators(times)
    audits(500)
