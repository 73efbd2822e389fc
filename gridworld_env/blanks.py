"""Tell the blanks that only space out a drawn map from those that stand for cells, which reading would drop."""

import re
from itertools import pairwise

REMEDY = "A blank is not a cell: write '.' for each open cell and '#' for each wall"

_FILLER = " \t,;"
_DELIMITER = re.compile(r"[,;\t]")
_EMPTY_FIELD = re.compile(r"[,;]\s*[,;]|\t *\t")
_SYMBOL = re.compile(r"\S")
_WIDEST_PITCH = 3  # Room for A' and a space.
_INDENT = 4  # Rows set in this far from the first are indented, and the first follows the opening quotes.


def refuse_blank_cells(drawing: str) -> None:
    """Raise if a map, whose rows have equally many symbols, may have been drawn with blanks for cells."""
    lines = [line for line in drawing.splitlines() if line.strip()]
    filled = [k for k, line in enumerate(lines) if line.strip(_FILLER)]
    rows = lines[filled[0] : filled[-1] + 1]
    suspects = _rows_with_empty_fields(rows) or _rows_with_gaps(rows)
    if suspects:
        raise ValueError(f"row {suspects[0]} of the map ({rows[suspects[0]][:40]!r}) has blank cells. {REMEDY}")


def _rows_with_empty_fields(rows: list[str]) -> list[int]:
    """Find nothing between two delimiters, as in `S,,G`, or before the first, as a spreadsheet leaves it."""
    inner = [row.strip(_FILLER) for row in rows]
    if empty := [k for k, text in enumerate(inner) if not text or _EMPTY_FIELD.search(text)]:
        return empty
    if not all(map(_DELIMITER.search, inner)):
        return []
    margins = [len(_DELIMITER.findall(row.removesuffix(row.lstrip(_FILLER)))) for row in rows]
    least = min(margins)
    return [k for k, margin in enumerate(margins) if margin > least]


def _rows_with_gaps(rows: list[str]) -> list[int]:
    """Find spaces that leave room for a whole cell. Where open cells are drawn as '.', spaces are only spacing."""
    if any("." in row for row in rows):
        return []
    rows = [re.sub(r"\s*[,;]\s*", " ", row) for row in rows]
    hanging = min(map(_indent, rows[1:]), default=0)
    if rows[0] == rows[0].strip() and hanging >= _INDENT:
        rows[1:] = [row[hanging:] for row in rows[1:]]
    primes = {match.start() for row in rows for match in re.finditer("'", row)}
    return _gaps_without_dots(rows, primes)


def _gaps_without_dots(rows: list[str], primes: set[int]) -> list[int]:
    """With no '.' at all, blanks are the likely open cells, unless they set every symbol the same way apart."""
    margin = min(map(_indent, rows))
    suspects = []
    for steps in zip(*(_readings(row, primes) for row in rows), strict=True):
        pitch = min(map(min, steps))
        widest = min(2 * pitch - 1, _WIDEST_PITCH)  # Two pitches would hold a cell.
        suspects.append([k for k, row in enumerate(rows) if _indent(row) > margin or max(steps[k]) > widest])
    return min(suspects, key=len)


def _readings(row: str, primes: set[int]) -> list[list[int]]:
    """Return the distances between a row's symbols, for each way of making room for a prime, as in A'."""
    unpadded = "".join(mark for k, mark in enumerate(row) if k not in primes or mark != " ")
    readings = []
    # A prime may push its row along, push every row along, or take the place of a space.
    for text in (row.replace("'", ""), unpadded.replace("'", ""), row.replace("'", " ")):
        places = [match.start() for match in _SYMBOL.finditer(text)]
        readings.append([right - left for left, right in pairwise(places)] or [1])
    return readings


def _indent(row: str) -> int:
    return len(row) - len(row.lstrip())
