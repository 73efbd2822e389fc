"""Time and memory of loading a log, beside pandas reading the same file. Usage: logs.py [ROWS] [REPEATS]"""

import sys
import tempfile
import tracemalloc
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd
import pyarrow
import pyarrow.csv

import evaluators as ev

from timing import columns, header, race, row

ROWS = int(float(sys.argv[1])) if len(sys.argv) > 1 else 10_000_000
REPEATS = int(sys.argv[2]) if len(sys.argv) > 2 else 3
TARGET = np.tile([0.1, 0.4, 0.4, 0.1], (64, 1))


def written(frame, path):
    if path.suffix == ".parquet":
        frame.to_parquet(path)
    else:  # Ten times as fast as pandas writes.
        pyarrow.csv.write_csv(pyarrow.Table.from_pandas(frame, preserve_index=False), path)
    return path


def peak_bytes(function):
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def measure(name, path, env):
    load = partial(ev.load_rollouts, path, env)
    contenders = {"pandas": partial(pd.read_parquet if path.suffix == ".parquet" else pd.read_csv, path), "load": load}
    contenders["solve"] = lambda: ev.certainty_equivalence(load(), TARGET, gamma=0.9).start_interval()
    best, _ = race(contenders, REPEATS)
    times = [f"{best[key]:.2f} s ({best[key] / best['pandas']:.2f}x)" for key in ("load", "solve")]
    row(name, f"{best['pandas']:.2f} s", *times, f"{peak_bytes(load) / ROWS:.0f}")


def main():
    header("pandas", "pyarrow")
    model = ev.Model.from_env(gym.make("FrozenLake8x8-v1"))
    frame = ev.collect(model, steps=ROWS, seed=0).to_frame()
    names = pd.Index([f"cell {state}" for state in range(model.n_states)])
    named = frame.assign(state=names[frame.state], next_state=names[frame.next_state])
    columns(f"{ROWS:,} rows", "pandas", "load_rollouts", "and certainty_equivalence", "Peak bytes a row, outside Arrow")
    with tempfile.TemporaryDirectory() as folder:
        text = Path(folder, "log.csv")
        parquet = Path(folder, "log.parquet")
        measure("CSV", written(frame, text), None)
        measure("CSV, checked against the env", text, model)
        measure("CSV, named states", written(named, text), None)
        measure("CSV, shuffled", written(frame.sample(frac=1, random_state=0), text), None)
        measure("Parquet", written(frame, parquet), None)
        measure("Parquet, checked against the env", parquet, model)


if __name__ == "__main__":
    main()
