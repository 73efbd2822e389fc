"""What the benchmarks share: how they time, how they print, and the grids that they use."""

import platform
import time
from importlib.metadata import version
from importlib.util import find_spec
from itertools import filterfalse

import gymnasium as gym

import evaluators as ev
from gridworld_env import random_layout


def race(contenders, repeats=5):
    """Return each function's best time in seconds, and the time of its first call.

    The first call, which may compile, is left out of the best time. Contenders take turns, so that a
    slow moment of the machine does not fall on one of them.
    """
    times = {name: [] for name in contenders}
    for _ in range(repeats + 1):
        for name, function in contenders.items():
            start = time.perf_counter()
            function()
            times[name].append(time.perf_counter() - start)
    return {name: min(spent[1:]) for name, spent in times.items()}, {n: s[0] for n, s in times.items()}


def installed(peer):
    return find_spec(peer) is not None


def header(*peers):
    """Print the versions, and name each peer that is missing. Its comparisons are left out."""
    names = ("numpy", "scipy", "numba", "gymnasium", *filter(installed, peers))
    libraries = ", ".join(f"{name} {version(name)}" for name in names)
    print(f"Python {platform.python_version()} on {platform.machine()}; {libraries}")
    for peer in filterfalse(installed, peers):
        print(f"Skipped: {peer} is not installed.")
    print()


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def columns(*titles):
    print()
    row(*titles)
    print("|---" * len(titles) + "|")


def large_model(side, seed=0, **changes):
    return ev.Model.from_env(gym.make("SuttonGrid-v0", layout=random_layout((side, side), seed=seed), **changes))
