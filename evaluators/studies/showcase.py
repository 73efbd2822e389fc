"""What a report shows of DP at work: a window of states, their values sweep by sweep, and their backups."""

import dataclasses

import numpy as np

from evaluators.charts import Chart, chart_of, is_charted, is_named
from evaluators.exact.evaluation import Evaluation
from evaluators.exact.explanation import Backup, backups
from evaluators.exact.iterative_evaluation import limited_sweeps
from evaluators.exact.sweeps import Sweep, thinned
from evaluators.numerics.arrays import Flags, Floats

_WHOLE_CELLS = 225  # Up to this many states, and this many to a side, all are shown.
_WHOLE_SIDE = 21
_WINDOW = 10  # Otherwise a square of this side is.
_WHOLE_CHART = 450  # Room for Blackjack's two panels, or for Jack's 21x21.
_NAMED_COLUMNS = 4  # Cells that hold a name are wide.
_MOST_SWEEPS = 100
_SWEPT_CELLS = 4000  # Sweeps times cells, which keeps the page small.


@dataclasses.dataclass(frozen=True)
class Showcase:
    """`states` in rows of `columns`. The sweeps hold only those states' values.

    If the states form a `chart`, its panels follow one another. States that are `blank` show no value.
    """

    states: list[int]
    columns: int
    sweeps: list[Sweep]
    backups: list[Backup]
    chart: Chart | None
    blank: Flags


def showcase(exact: Evaluation) -> Showcase:
    """Choose the states, and work out what is shown of them."""
    blank = np.isnan(exact.spaces.blanked(np.zeros(len(exact.values))))
    chart = None
    if is_charted(exact.spaces):
        blank |= exact.model.over | np.isnan(exact.values)
        chart = _chart_window(exact, blank)
        window = np.concatenate(list(chart.states)).tolist()
    else:
        window = _window(exact)
    states = [state for row in window for state in row]
    seen = (dataclasses.replace(sweep, values=sweep.values[states]) for sweep in limited_sweeps(exact))
    sweeps = thinned(seen, min(_MOST_SWEEPS, _SWEPT_CELLS // len(states)))
    return Showcase(states, len(window[0]), sweeps, backups(exact.problem, exact.values, states), chart, blank[states])


def _chart_window(exact: Evaluation, blank: Flags) -> Chart:
    """Return the whole chart, or the part of one panel around the largest finite value."""
    chart = chart_of(exact.spaces, ~blank)
    _, rows, columns = chart.states.shape
    if chart.states.size <= _WHOLE_CHART and columns <= _WHOLE_SIDE:
        return chart
    panel, row, column = map(int, np.unravel_index(_largest(exact.values[chart.states]), chart.states.shape))
    return chart.part(slice(panel, panel + 1), _around(row, rows), _around(column, columns))


def _window(exact: Evaluation) -> list[list[int]]:
    """Return the rows of states to show: all of them, or those around the largest finite value."""
    size = len(exact.values)
    grid = exact.spaces.grid
    width = _NAMED_COLUMNS if is_named(exact.spaces) else _WINDOW
    rows, columns = grid.shape if grid else (-(-size // width), min(size, width))
    shown_rows = range(rows)
    shown_columns = range(columns)
    if size > _WHOLE_CELLS or (grid and max(rows, columns) > _WHOLE_SIDE):
        row, column = divmod(_largest(exact.values), columns)
        shown_rows = shown_rows[_around(row, rows)]
        shown_columns = shown_columns[_around(column, columns)]
    return [[s for column in shown_columns if (s := row * columns + column) < size] for row in shown_rows]


def _largest(values: Floats) -> int:
    """Return the flat index of the finite value that is furthest from 0."""
    return int(np.where(np.isfinite(values), np.abs(values), 0.0).argmax())


def _around(middle: int, length: int) -> slice:
    first = max(min(middle - _WINDOW // 2, length - _WINDOW), 0)
    return slice(first, min(first + _WINDOW, length))
