"""Read a policy from a drawn grid of arrows, a CSV table or a `.npy` array. docs/policies.md has the formats."""

import csv
import os
import re
from pathlib import Path
from typing import Any

import numpy as np

from evaluators import arguments
from evaluators.arrays import Floats
from evaluators.models.model import spaces_of
from evaluators.models.policy import policy_table
from evaluators.models.spaces import ARROWS, COMPASS, Spaces

MAX_BYTES = 2**30

_WORDS = {"up": "N", "down": "S", "left": "W", "right": "E"} | {word: move for move, word in COMPASS.items()}
_SIGNS = dict(zip("nsweudlr^v<>", "NSWE" * 3, strict=True)) | {arrow: move for move, arrow in ARROWS.items()}
_ANY = (".", "*", "#", "x", "all")
_INDEX_HEADINGS = ("", "state", "s", "index")
_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)(e[+-]?\d+)?%?|nan|[+-]?inf")

Row = tuple[int, list[str]]  # A line's number, and its cells.


def load_policy(path: str | os.PathLike[str], source: Any) -> Floats:
    """Return the `(S, A)` policy in a file, for an env or a model. Errors name the file and the place."""
    file = Path(path)
    spaces = spaces_of(source)
    if file.stat().st_size > MAX_BYTES:
        raise ValueError(f"{file} is past the limit of {MAX_BYTES:,} bytes")
    try:
        if file.suffix.lower() == ".npy":
            return _from_numbers(_read_array(file), spaces)
        return _from_rows(_split(file.read_text(encoding="utf-8-sig").lower()), spaces)
    except UnicodeDecodeError:
        raise ValueError(f"{file} is not UTF-8 text; save it as UTF-8 text or CSV, or as .npy") from None
    except (ValueError, csv.Error) as error:
        raise ValueError(f"{file}: {error}") from None


def _read_array(file: Path) -> Any:
    try:  # Mapped, so that a header which claims a huge shape allocates nothing.
        return np.lib.format.open_memmap(file, mode="r")
    except (ValueError, EOFError):
        raise ValueError("this is not a whole .npy array of numbers; pickled objects are never loaded") from None


def _split(text: str) -> list[Row]:
    """Return the lines that have content, split at the separator of the last one that has any."""
    lines = [(number, line) for number, line in enumerate(text.splitlines(), 1) if line.strip(' \t,;|"')]
    body = [line for _, line in lines[len(lines) // 2 :]]
    # A semicolon comes before a comma, because a file that has both uses the comma for decimals.
    separator = next((mark for mark in "\t;|," if 2 * sum(mark in line for line in body) > len(body)), None)
    rows = []
    for number, line in lines:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True)) if separator else line.split()
        cells = [cell.strip().strip('"') for cell in cells]
        while cells and not cells[-1]:
            cells.pop()
        rows.append((number, cells))
    rows = [row for row in rows if row[1]]
    margin = min((next(k for k, cell in enumerate(cells) if cell) for _, cells in rows), default=0)
    return [(number, cells[margin:]) for number, cells in rows]


def _from_rows(rows: list[Row], spaces: Spaces) -> Floats:
    is_data = [all(_NUMBER.fullmatch(cell) for cell in cells if cell) for _, cells in rows]
    drawn = [_drawn_cells(cells, spaces) for _, cells in rows]
    if sum(cells is not None for cells in drawn) > sum(is_data):
        return _from_drawing(rows, drawn, spaces)
    if not any(is_data):
        raise ValueError("no policy found: expected numbers or, for a grid, arrows such as ^ v < > or N S W E")
    first = is_data.index(True)
    # Above the data stand a title or a header. A line that starts with a number is data with a fault in it.
    while first and _NUMBER.fullmatch(rows[first - 1][1][0]):
        first -= 1
    if first < len(rows) - 1 and _is_numbered_header(rows[first:], spaces):
        first += 1
    header = rows[first - 1][1] if first and len(rows[first - 1][1]) == len(rows[first][1]) else []
    return _from_table(header, _numbers(rows[first:]), spaces)


def _is_numbered_header(rows: list[Row], spaces: Spaces) -> bool:
    """Whether the first row is the 0, 1, 2, ... that pandas writes above unnamed columns."""
    cells = rows[0][1]
    names = cells[1:] if cells[0] == "" else cells
    if sorted(names) != sorted(map(str, range(len(names)))):
        return False
    is_grid = spaces.grid is not None and (len(rows) - 1, len(names)) == spaces.grid.shape
    # With one or two columns such a row is also valid data, so only a missing corner cell marks it.
    return cells[0] == "" or (len(names) > 2 and len(rows) == spaces.n_states + 1 and not is_grid)


def _numbers(rows: list[Row]) -> Floats:
    width = len(rows[0][1])
    table = np.empty((len(rows), width))
    for entries, (line, cells) in zip(table, rows, strict=True):
        if len(cells) != width:
            raise ValueError(f"line {line} has {len(cells)} cells, and line {rows[0][0]} has {width}")
        for column, cell in enumerate(cells):
            if not _NUMBER.fullmatch(cell):
                raise ValueError(f"line {line}, column {column + 1}: {cell!r} is not a number")
            entries[column] = float(cell.replace(",", ".").rstrip("%")) / (100 if cell.endswith("%") else 1)
    return table


def _from_table(header: list[str], table: Floats, spaces: Spaces) -> Floats:
    """Put the rows in the order of a state column, and the columns in the order of the actions they name."""
    named = [k for k, name in enumerate(header) if name in _INDEX_HEADINGS and (name != "s" or k == 0)]
    if header and spaces.grid and sorted(_move(name) or "?" for name in header) == sorted(spaces.grid.moves):
        named = []  # Here "s" is south.
    numbered = len(table) == spaces.n_states and table.shape[1] in {2, spaces.n_actions + 1} - {spaces.n_actions}
    if table.shape[1] > 1 and len(table) == spaces.n_states and (named or numbered):
        column = named[-1] if named else 0
        states = arguments.indices(table[:, column], "the state column", spaces.n_states, spaces.first_state)
        if (missing := np.flatnonzero(np.bincount(states, minlength=len(table)) == 0)).size:
            raise ValueError(f"the state column has no row for state {missing[0] + spaces.first_state}")
        kept = [k for k in range(table.shape[1]) if k != column and k not in named]
        table, header = table[np.argsort(states)][:, kept], [header[k] for k in kept if header]
    if len(header) == table.shape[1] == spaces.n_actions and len(table) == spaces.n_states:
        table = table[:, _column_order(header, spaces)]
    return _from_numbers(table, spaces)


def _column_order(header: list[str], spaces: Spaces) -> list[int]:
    moves = spaces.grid.moves if spaces.grid else ""
    words = [re.split(r"[\W_]+", name) for name in header]
    directions = [
        _move(name) or next(filter(None, map(_WORDS.get, w)), None) for name, w in zip(header, words, strict=True)
    ]
    if moves and sorted(map(str, directions)) == sorted(moves):
        return [directions.index(move) for move in moves]
    if moves and sum(direction is not None for direction in directions) > 1:
        raise ValueError(
            f"the header {', '.join(header)} must name each of {', '.join(map(COMPASS.__getitem__, moves))}"
        )
    numbers = [re.findall(r"\d+", name) for name in header]
    if all(len(found) == 1 for found in numbers):
        return sorted(range(len(header)), key=lambda k: int(numbers[k][0]))
    return list(range(len(header)))


def _from_numbers(table: Any, spaces: Spaces) -> Floats:
    shape, grid = (spaces.n_states, spaces.n_actions), spaces.grid.shape if spaces.grid else None
    if table.shape != shape and table.shape in [(shape[0],), (shape[0], 1), (1, shape[0]), grid]:
        table = table.reshape(-1)
    elif table.shape != shape:
        raise ValueError(
            f"the table is {'x'.join(map(str, table.shape))}, but the env needs {shape[0]}x{shape[1]} "
            f"probabilities, or one action for each of {shape[0]} states"
        )
    return policy_table(table, spaces)


def _move(word: str) -> str | None:
    return _WORDS.get(word) or _SIGNS.get(word)


def _moves(cell: str) -> set[str] | None:
    """Return the directions in one cell of a drawing: an empty set for any action, None if it is no cell."""
    if cell in _ANY:
        return set()
    if cell in _WORDS:
        return {_WORDS[cell]}
    return {_SIGNS[sign] for sign in cell} if cell and all(sign in _SIGNS for sign in cell) else None


def _drawn_cells(cells: list[str], spaces: Spaces) -> list[str] | None:
    """Return a line's cells if it is mostly arrows. With no separators, each character is a cell."""
    if spaces.grid and len(cells) == 1 and len(cells[0]) == spaces.grid.shape[1] > 1:
        cells = list(cells[0])
    return cells if 2 * sum(_moves(cell) is not None for cell in cells) > len(cells) else None


def _from_drawing(rows: list[Row], drawn: list[list[str] | None], spaces: Spaces) -> Floats:
    if spaces.grid is None or not spaces.grid.moves:
        raise ValueError("arrows need an env whose states form a grid; give a table of numbers instead")
    (height, width), moves = spaces.grid.shape, spaces.grid.moves
    first = next(k for k, cells in enumerate(drawn) if cells is not None)
    lines = [(line, found or cells) for (line, cells), found in zip(rows[first:], drawn[first:], strict=True)]
    if len(lines) == spaces.n_states and all(len(cells) == 1 for _, cells in lines):
        height, width = spaces.n_states, 1  # One state on each line.
    table = []
    for line, cells in lines:
        if len(cells) != width:
            raise ValueError(f"line {line} has {len(cells)} cells, but the grid has {width} columns")
        for column, cell in enumerate(cells, 1):
            chosen = _moves(cell)
            if chosen is None or not chosen <= set(moves):
                raise ValueError(f"line {line}, column {column}: {cell!r} is not one of the moves {', '.join(moves)}")
            table.append([(move in chosen or not chosen) / len(chosen or moves) for move in moves])
    if len(lines) != height:
        raise ValueError(f"the drawing has {len(lines)} rows, but the grid has {height}")
    return policy_table(table, spaces)
