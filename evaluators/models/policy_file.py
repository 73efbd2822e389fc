"""Read a policy from a drawn grid of arrows, a CSV table or a `.npy` array. docs/policies.md has the formats."""

import csv
import os
from pathlib import Path
from typing import Any

import numpy as np

from evaluators.arrays import Floats
from evaluators.models.model import spaces_of
from evaluators.models.policy_drawing import Row, drawn_cells, from_drawing
from evaluators.models.policy_sheet import from_numbers, from_sheet, is_data
from evaluators.models.spaces import Spaces

MAX_BYTES = 2**30


def load_policy(path: str | os.PathLike[str], source: Any) -> Floats:
    """Return the `(S, A)` policy in a file, for an env or a model. Errors name the file and the place."""
    file = Path(path)
    spaces = spaces_of(source)
    if file.stat().st_size > MAX_BYTES:
        raise ValueError(f"{file} is past the limit of {MAX_BYTES:,} bytes")
    try:
        if file.suffix.lower() == ".npy":
            return from_numbers(_read_array(file), spaces)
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
    data_lines, drawn = sum(is_data(cells) for _, cells in rows), [drawn_cells(cells, spaces) for _, cells in rows]
    if sum(cells is not None for cells in drawn) > data_lines:
        return from_drawing(rows, drawn, spaces)
    if not data_lines:
        raise ValueError("no policy found: expected numbers or, for a grid, arrows such as ^ v < > or N S W E")
    return from_sheet(rows, spaces)
