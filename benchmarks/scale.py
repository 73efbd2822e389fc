"""How do time and memory grow? Each job runs in a process of its own, start-up included unless it says."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from timing import columns, header, row

SETUP = "import time, gymnasium as gym, evaluators as ev; from timing import large_model\n"
SMALL = "model = ev.Model.from_env(gym.make('SuttonGrid-v0'))\n"
LARGE = "model = large_model(1000); best = ev.optimal(model, gamma=0.9); target = ev.epsilon_greedy(best.q, 0.5)"
OFF_POLICY = (
    "estimate = ev.{}(model, target, behaviour='uniform', gamma=0.9, steps=3e7, seed=0)\n"
    "ev.check(estimate, ev.dynamic_programming(model, target, gamma=0.9))"
)
PLAIN_TD = """
import numpy as np
def td(env, policy, gamma, steps, seed):
    rng, values, visits = np.random.default_rng(seed), np.zeros(len(policy)), np.zeros(len(policy))
    state, _ = env.reset(seed=seed)
    for _ in range(steps):
        reached, reward, terminated, truncated, _ = env.step(rng.choice(policy.shape[1], p=policy[state]))
        visits[state] += 1
        values[state] += visits[state] ** -0.7 * (reward + gamma * values[reached] * (not terminated) - values[state])
        state = env.reset()[0] if terminated or truncated else reached
    return values
"""


def measure(command, folder, **environment):
    """Return a process's seconds, its peak megabytes, and what it printed."""
    start = time.perf_counter()
    with subprocess.Popen(
        command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=os.environ | environment
    ) as process:
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    assert os.waitstatus_to_exitcode(status) in (0, 1, 3), command  # Any verdict.
    return time.perf_counter() - start, usage.ru_maxrss / 1024, printed


def python(setup, job):
    """Return the seconds of a job alone, and the peak megabytes of its whole process."""
    code = f"{SETUP}{setup}\nstart = time.perf_counter()\n{job}\nprint(time.perf_counter() - start)"
    _, megabytes, printed = measure([sys.executable, "-c", code], Path(__file__).parent)
    return json.loads(printed), megabytes


def library():
    columns("Job", "Seconds", "Peak MB")
    warm = "ev.dynamic_programming(large_model(20), gamma=0.9)"
    solve = "ev.dynamic_programming(large_model({}), gamma={}, tolerance=1e-6)"
    study = "ev.study(model, gamma=0.9, steps={}, seeds=100, jobs={})"
    for name, setup, job in [
        ("Build and evaluate a million states, gamma 0.99", warm, solve.format(1000, 0.99)),
        ("The same, gamma 0.999", warm, solve.format(1000, 0.999)),
        ("Build and evaluate ten million states, gamma 0.99", warm, solve.format(3163, 0.99)),
        ("A billion steps of TD(0), with intervals", SMALL, "ev.td0(model, gamma=0.9, steps=10**9).interval()"),
        (
            "A billion steps of Monte Carlo, with intervals",
            SMALL,
            "ev.monte_carlo(model, gamma=0.9, steps=10**9).interval()",
        ),
        ("Grade a Q table on a million states", LARGE, "ev.grade(model, gamma=0.9, q=best.q).weighted_error"),
        ("Off-policy TD(0), 3e7 steps on them, checked", LARGE, OFF_POLICY.format("td0")),
        ("SARSA, the same", LARGE, OFF_POLICY.format("sarsa")),
        ("Study: 100 seeds of 1e6 steps, three methods", SMALL, study.format(10**6, 1)),
        ("Study: 100 seeds of 3e7 steps, one worker", SMALL, study.format(3 * 10**7, 1)),
        ("The same, two workers", SMALL, study.format(3 * 10**7, 2)),
    ]:
        seconds, megabytes = python(setup, job)
        if seconds < 15:  # A virtual machine can take seconds to hand over memory for the first time.
            seconds, megabytes = min((seconds, megabytes), python(setup, job))
        row(name, f"{seconds:.2f}", f"{megabytes:.0f}")


def commands():
    columns("`sutton-grid ...`", "Seconds", "Peak MB")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "mine.py").write_text(PLAIN_TD)
        shutil.copytree(Path(__file__).parents[1] / "tests/specimens/held_out", Path(folder, "class"))
        python(SMALL, f"ev.collect(model, steps=10**6, seed=0).to_frame().to_csv({str(Path(folder, 'log.csv'))!r})")
        program = [sys.executable, "-m", "evaluators"]
        seconds, megabytes, _ = measure([*program, "compare"], folder, NUMBA_CACHE_DIR=folder)
        row("`compare`, the first time, when it compiles", f"{seconds:.2f}", f"{megabytes:.0f}")
        for line in [
            "--help",
            "compare",
            "compare --html report.html",
            "compare Taxi-v4",
            "compare --random 1000x1000",
            "compare --random 1000x1000 --sample model --steps 1e8 --html report.html",
            "solve",
            "solve --random 1000x1000 --gamma 0.99",
            "solve --random 1000x1000 --gamma 0.99 --policy optimal --plot values.png",
            "explain",
            "explain --random 1000x1000",
            "audit",
            "audit --random 1000x1000",
            "check mine.py:td",
            "check class",
            "grade Taxi-v4 --policy optimal",
            "grade --random 1000x1000 --policy uniform",
            "evaluate log.csv --policy uniform",
            "solve Blackjack-v1 --gamma 1 --policy optimal",
            "compare -m td0 --grid step_size=0.01,0.1,0.3 --episodes 100 --seeds 20 --sample model --csv grid.csv",
            "check mine.py:td SuttonGrid-v0",
            "book",
        ]:
            seconds, megabytes, _ = measure([*program, *line.split()], folder)
            if seconds < 30:  # The first run may have compiled something.
                seconds, megabytes, _ = measure([*program, *line.split()], folder)
            row(f"`{line}`", f"{seconds:.2f}", f"{megabytes:.0f}")


if __name__ == "__main__":
    header()
    for part in sys.argv[1:] or ["library", "commands"]:
        {"library": library, "commands": commands}[part]()
