"""What the online methods share: a table of values, and a default step size that needs no tuning.

With an explicit step size, the table is the answer. The default does three things more:

1. The n-th step of a state is (c / (c + n - 1)) ** 0.75. It starts at 1 and falls slowly enough to forget
   the start; c grows with the effective horizon, because news must travel further.
2. The answer is the average of the table over time, leaving out the first eighth to quarter of the run.
   That removes the noise of such large steps (Polyak and Ruppert's averaging).
3. TD's slowest error is the one common to all states. So the table, whenever the number of steps has
   doubled, and the answer are shifted by the constant that makes the mean TD error of all steps zero.
"""

import math
from collections import deque
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evaluators import arguments
from evaluators.arrays import Floats, Ints, frozen
from evaluators.compiled import inline, kernel
from evaluators.estimators.step_sizes import StepSize, StepSizes
from evaluators.sampling.chunk import Chunk

Table = NDArray[Any]

# One record for each state, so that an update touches one cache line. `total` sums the value over visits.
_RECORD = np.dtype([(name, np.float64) for name in ("value", "visits", "total")])
# Every visit number up to 32, then 16 to each doubling: the leading bits of a float64 index them.
_BUCKETS = np.outer(2.0 ** np.arange(54), 1 + np.arange(16) / 16).ravel()


class OnlineEstimator:
    """Base of the methods that update a table at every step. A subclass supplies `_learn`."""

    def __init__(self, initial: Floats, gamma: float, step_size: StepSize) -> None:
        self.gamma = gamma
        self.table: Table = np.zeros(len(initial), _RECORD)
        self.table["value"] = initial
        self._step_sizes = None if step_size is None else StepSizes(step_size, len(initial))
        self._steps = self._terminations = 0
        self._reward_sum, self._surplus = 0.0, np.zeros(len(initial))
        self._next_epoch = max(256, len(initial))  # An epoch costs a pass over the table.
        self._sums: deque[tuple[Floats, Floats]] = deque(maxlen=3)
        self._schedule = _default_schedule(1 / max(1 - gamma, 0.1))

    def update(self, chunk: Chunk) -> None:
        """Learn from more transitions."""
        if self._step_sizes is not None:
            self._learn(chunk, self._step_sizes(self._entries(chunk)), False)
            return
        while chunk.steps:
            size = min(chunk.steps, self._next_epoch - self._steps)
            piece, chunk = chunk.part(0, size), chunk.part(size)
            self._learn(piece, self._schedule, True)
            self._reward_sum = _tally(self._surplus, piece, self._reward_sum)
            self._steps += size
            self._terminations += int(np.count_nonzero(piece.terminated))
            if self._steps == self._next_epoch:
                self._end_epoch()

    def result(self) -> tuple[Floats, Floats]:
        """Return the values and the visits."""
        table = self._finished_table()
        values, visits = table["value"].copy(), table["visits"].copy()
        if self._step_sizes is None:
            if self._sums:
                old_total, old_visits = self._sums[0]
                np.divide(table["total"] - old_total, visits - old_visits, out=values, where=visits > old_visits)
            values += self._shift(values, visits)
        values[visits == 0] = np.nan
        return values, visits

    def _learn(self, chunk: Chunk, step_sizes: Floats, by_visits: bool) -> None:
        raise NotImplementedError

    def _entries(self, chunk: Chunk) -> Ints:
        """Return the entry of the table that each transition updates."""
        return chunk.states

    def _finished_table(self) -> Table:
        """Return the table as it would be if the data ended here."""
        return self.table

    def _leak(self) -> float:
        """Return how much the sum of TD errors falls when every value rises by 1."""
        return (1 - self.gamma) * self._steps + self.gamma * self._terminations

    def _shift(self, values: Floats, visits: Floats) -> float:
        errors = self._reward_sum + float((values * (self.gamma * (visits + self._surplus) - visits)).sum())
        return errors / self._leak() if self._leak() else 0.0

    def _end_epoch(self) -> None:
        self.table["value"] += self._shift(self.table["value"], self._finished_table()["visits"])
        self._sums.append((self.table["total"].copy(), self.table["visits"].copy()))
        self._schedule = _default_schedule(self._steps / max(self._leak(), 1.0))
        self._next_epoch *= 2


def _default_schedule(horizon: float) -> Floats:
    """Tabulate the default step by `_BUCKETS`, because a power at every step would cost more than the update."""
    scale = min(100.0, 3 * math.sqrt(horizon))  # Accuracy is flat around this on the toy-text envs.
    return frozen((scale / (scale + _BUCKETS - 1)) ** 0.75)


def initial_values(initial: Any, shape: tuple[int, ...]) -> Floats:
    """Return flat starting values from one number or a whole table."""
    values = arguments.finite(initial, "initial")
    if values.shape not in ((), shape):
        raise ValueError(f"initial must be one number or have shape {shape}; got {values.shape}")
    return np.broadcast_to(values, shape).flatten()


@inline
def visit(record: Any, step_sizes: Floats, t: int, by_visits: bool) -> float:
    """Count a visit to a record of the table, and return its step size: by visit number, or by time."""
    record.visits += 1
    bucket = (np.float64(record.visits).view(np.int64) >> 48) - (1023 << 4)
    return float(step_sizes[np.uint32(bucket if by_visits else t)])


@inline
def move(record: Any, target: float, step_size: float) -> None:
    """NewEstimate = OldEstimate + StepSize * (Target - OldEstimate)."""
    record.value += step_size * (target - record.value)
    record.total += record.value


@kernel
def _tally(surplus: Floats, chunk: Chunk, reward_sum: float) -> float:
    """Add up the rewards, and each state's arrivals less its departures, which cancel within a path."""
    states, _, rewards, next_states, terminated, truncated = chunk
    surplus[states[0]] -= 1
    for t in range(len(rewards) - 1):
        reward_sum += rewards[t]
        if terminated[t] | truncated[t]:
            surplus[next_states[t]] += 1 - terminated[t]
            surplus[states[t + 1]] -= 1
    surplus[next_states[-1]] += 1 - terminated[-1]
    return float(reward_sum + rewards[-1])
