"""How results print: values as a grid where the states form one, and tables of plain text."""

import html
import math
import sys
from collections.abc import Sequence

import numpy as np

from evaluators.legible import legible
from evaluators.models.spaces import Spaces
from evaluators.numerics.arrays import Flags, Floats, largest

_MAX_ROWS, _MAX_COLUMNS = 24, 21  # About a screenful.
_CORNER_SIDE = 10  # Of a larger grid, only the top left corner is shown.
_LIST_WIDTH = 10  # States to a line, where there is no grid.
_MIN_FIXED, _MAX_FIXED = 1e-4, 1e9  # Beyond these, an exponent is easier to read than a run of digits.


class Printable:
    """A result whose `__str__` is also what a prompt, a notebook and a failed assertion show."""

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return f'<pre style="line-height:1.35">{html.escape(str(self))}</pre>'


def table(rows: Sequence[Sequence[str]], left: int = 1) -> str:
    """Align the first `left` columns of text to the left, and the rest to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = (
        "  ".join(cell.ljust(widths[k]) if k < left else cell.rjust(widths[k]) for k, cell in enumerate(row))
        for row in rows
    )
    return "\n".join(line.rstrip() for line in lines)


def number_format(values: Floats, digits: int = 3) -> str:
    """Return a format that shows the largest of the values to about `digits` significant digits."""
    size = largest(values[np.isfinite(values)]) or 1.0
    if not _MIN_FIXED <= size < _MAX_FIXED:
        return f".{digits - 1}e"
    exponent = int(np.floor(np.log10(size)))
    decimals = max(0, digits - 1 - exponent)
    return f"z.{decimals}f"


def value_grid(values: Floats, spaces: Spaces, form: str | None = None) -> str:
    """Lay values out by state. A dot marks a state with no value."""
    form = form or number_format(values)
    shown = _shown_states(spaces)
    cells = {state: "." if np.isnan(values[state]) else format(values[state], form) for state in shown}
    return _lay_out(cells, spaces)


def action_grid(chosen: Floats | Flags, spaces: Spaces) -> str:
    """Lay out the actions that have a positive entry in an `(S, A)` array: arrows on a grid, else numbers."""
    joint = "" if spaces.grid and spaces.grid.moves else ","
    cells = {
        state: joint.join(spaces.action_symbol(a) for a in np.flatnonzero(chosen[state]).tolist()) or "."
        for state in _shown_states(spaces)
    }
    return legible(_lay_out(cells, spaces), sys.stdout)  # So that `print` works where there are no arrows.


def _shape(spaces: Spaces) -> tuple[int, int]:
    return spaces.grid.shape if spaces.grid else (math.ceil(spaces.n_states / _LIST_WIDTH), _LIST_WIDTH)


def _shown_states(spaces: Spaces) -> list[int]:
    rows, columns = _shape(spaces)
    if rows > _MAX_ROWS or columns > _MAX_COLUMNS:
        shown_rows, shown_columns = min(rows, _CORNER_SIDE), min(columns, _CORNER_SIDE)
        corner = [row * columns + column for row in range(shown_rows) for column in range(shown_columns)]
        return [state for state in corner if state < spaces.n_states]
    return list(range(spaces.n_states))


def _lay_out(cells: dict[int, str], spaces: Spaces) -> str:
    walls = set(spaces.grid.walls) if spaces.grid else set()
    width = max(map(len, cells.values()))
    _, columns = _shape(spaces)
    lines: dict[int, str] = {}
    for state, text in cells.items():
        margin = "" if spaces.grid else f"{spaces.states.name(state)!s:>4}:"
        line = lines.get(state // columns, margin)
        lines[state // columns] = line + ("#" if state in walls else text).rjust(width + 1)
    rest = [f"({len(cells)} of {spaces.n_states:,} states shown)"] if len(cells) < spaces.n_states else []
    return "\n".join([*lines.values(), *rest])
