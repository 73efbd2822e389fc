"""Split a layout file's drawn map into cells."""

import dataclasses
import re
from collections import defaultdict
from collections.abc import Collection
from typing import Any

from gridworld_env.blanks import REMEDY, refuse_blank_cells
from gridworld_env.layout import Cell, checked_shape

OPEN = "."
NUMBER_MARKS = "0123456789+-\N{MINUS SIGN}"
_OTHER_OPEN = "_"  # As Berkeley's CS188 draws it.
_MARK = r"[^\s,;]"  # Anything that does not separate cells.
_NUMBER = r"[-+\N{MINUS SIGN}]?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?"
_COMMA_IN_NUMBER = re.compile(r"[0-9],[0-9]")
_GAP_WITHOUT_COMMA = re.compile(rf"{_MARK}[\s;]+{_MARK}")


@dataclasses.dataclass(frozen=True)
class DrawnMap:
    """A map's shape, the cells that hold each symbol other than an open one, and the number in each numbered cell."""

    shape: tuple[int, int]
    symbols: dict[str, list[Cell]]
    numbers: dict[Cell, float]


def read_map(drawing: Any, defined: Collection[str]) -> DrawnMap:
    """Read a map. The `defined` symbols are the file's own, so they are never an open cell or part of a number."""
    if not isinstance(drawing, str) or not (lines := [line for line in drawing.splitlines() if re.search(_MARK, line)]):
        raise ValueError('a layout needs a drawn map: map = """ ... """')
    pattern = _cell_pattern(defined)
    open_symbols = {OPEN} if _OTHER_OPEN in defined else {OPEN, _OTHER_OPEN}
    shape = checked_shape((len(lines), len(pattern.findall(lines[0]))))
    symbols = defaultdict(list)
    numbers = {}
    for row, line in enumerate(lines):
        cells = pattern.findall(line.upper())
        if any(number for number, _ in cells):
            _refuse_comma_in_number(row, line)
        if len(cells) != shape[1]:
            raise ValueError(
                f"the map is ragged: row {row} ({line.strip()[:40]!r}) has {len(cells)} cells "
                f"and row 0 has {shape[1]}. {REMEDY}. A number is one cell if it has spaces around it"
            )
        for column, (number, symbol) in enumerate(cells):
            if number:
                numbers[row, column] = float(number.replace("\N{MINUS SIGN}", "-"))
            elif symbol not in open_symbols:
                symbols[symbol].append((row, column))
    plain = pattern.sub(lambda cell: "0" if cell[1] else cell[0], drawing) if numbers else drawing
    refuse_blank_cells(plain.replace(_OTHER_OPEN, OPEN) if _OTHER_OPEN in open_symbols else plain)
    return DrawnMap(shape, dict(symbols), numbers)


def _cell_pattern(defined: Collection[str]) -> re.Pattern[str]:
    """Match one cell: a number that stands alone, in the first group, or else a symbol, in the second."""
    taken = "".join(mark for mark in NUMBER_MARKS if mark in defined)
    has_no_taken_mark = f"(?!{_MARK}*[{re.escape(taken)}])" if taken else ""
    return re.compile(f"(?<!{_MARK}){has_no_taken_mark}({_NUMBER})(?!{_MARK})|({_MARK}'?)")


def _refuse_comma_in_number(row: int, line: str) -> None:
    """Raise for 0,5 or 1,000 in a row where commas are not what separates the other cells."""
    if _COMMA_IN_NUMBER.search(line) and _GAP_WITHOUT_COMMA.search(line):
        raise ValueError(
            f"row {row} of the map ({line.strip()[:40]!r}) has a comma between digits, which could be one number "
            "or two; write one as 0.5 or 1000, and two with a space between them"
        )
