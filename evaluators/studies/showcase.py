"""What a report shows of DP at work: a window of states, their values sweep by sweep, and their backups."""

import dataclasses

import numpy as np

from evaluators.exact.evaluation import Evaluation
from evaluators.exact.explanation import Backup, backups
from evaluators.exact.iterative_evaluation import limited_sweeps
from evaluators.exact.sweeps import Sweep, thinned

_WHOLE_CELLS = 225  # Up to this many states, and this many to a side, all are shown.
_WHOLE_SIDE = 21
_WINDOW = 10  # Otherwise a square of this side is.
_MOST_SWEEPS = 100
_SWEPT_CELLS = 4000  # Sweeps times cells, which keeps the page small.


@dataclasses.dataclass(frozen=True)
class Showcase:
    """`states` in rows of `columns`. The sweeps hold only those states' values."""

    states: list[int]
    columns: int
    sweeps: list[Sweep]
    backups: list[Backup]


def showcase(exact: Evaluation) -> Showcase:
    """Choose the states, and work out what is shown of them."""
    window = _window(exact)
    states = [state for row in window for state in row]
    seen = (dataclasses.replace(sweep, values=sweep.values[states]) for sweep in limited_sweeps(exact))
    sweeps = thinned(seen, min(_MOST_SWEEPS, _SWEPT_CELLS // len(states)))
    return Showcase(states, len(window[0]), sweeps, backups(exact.problem, exact.values, states))


def _window(exact: Evaluation) -> list[list[int]]:
    """Return the rows of states to show: all of them, or those around the largest finite value."""
    size = len(exact.values)
    grid = exact.spaces.grid
    rows, columns = grid.shape if grid else (-(-size // _WINDOW), min(size, _WINDOW))
    shown_rows = range(rows)
    shown_columns = range(columns)
    if size > _WHOLE_CELLS or (grid and max(rows, columns) > _WHOLE_SIDE):
        sizes = np.where(np.isfinite(exact.values), np.abs(exact.values), 0.0)
        row, column = divmod(int(sizes.argmax()), columns)
        shown_rows = _around(row, rows)
        shown_columns = _around(column, columns)
    return [[s for column in shown_columns if (s := row * columns + column) < size] for row in shown_rows]


def _around(middle: int, length: int) -> range:
    first = max(min(middle - _WINDOW // 2, length - _WINDOW), 0)
    return range(first, min(first + _WINDOW, length))
