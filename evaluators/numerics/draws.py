"""Random numbers by their place in a stream (SplitMix64), for compiled loops. NumPy's would take half of their time."""

import numpy as np

from evaluators.numerics.arrays import Floats, Ints
from evaluators.numerics.compiling import in_place_kernel, inline


@inline
def random_bits(key: int, place: int) -> int:
    """Return 64 random bits. A stream is the places that follow its key."""
    bits = (np.uint64(key) + np.uint64(place)) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return bits ^ bits >> np.uint64(31)  # type: ignore[return-value]


@inline
def uniform(key: int, place: int) -> float:
    """Return a draw from [0, 1): the top 53 bits, which a float64 holds exactly."""
    return float(np.int64(random_bits(key, place) >> np.uint64(11))) * 2.0**-53


@inline
def choose(thresholds: Floats, row: int, draw: float) -> int:
    """Return how many of a row's thresholds a draw has passed."""
    choice = 0
    for k in range(thresholds.shape[1]):
        choice += draw >= thresholds[np.uint32(row), k]
    return choice


@in_place_kernel
def choose_all(thresholds: Floats, key: int, choices: Ints) -> None:
    """Fill in choices from one row of thresholds, in loops that vectorise. Each loop takes three thresholds."""
    choices[:] = 0
    for k in range(0, len(thresholds), 3):
        first = thresholds[k]
        second = thresholds[k + 1] if k + 1 < len(thresholds) else 1.0
        third = thresholds[k + 2] if k + 2 < len(thresholds) else 1.0
        for t in range(len(choices)):
            draw = uniform(key, t)
            choices[t] += int(draw >= first) + int(draw >= second) + int(draw >= third)
