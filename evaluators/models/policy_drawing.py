"""A policy drawn as a grid of arrows."""

from evaluators.arrays import Floats
from evaluators.models.policy import policy_table
from evaluators.models.spaces import ARROWS, COMPASS, Spaces

Row = tuple[int, list[str]]  # A line's number, and its cells in lower case.

WORDS = {"up": "N", "down": "S", "left": "W", "right": "E"} | {word: move for move, word in COMPASS.items()}
_SIGNS = dict(zip("nsweudlr^v<>", "NSWE" * 3, strict=True)) | {arrow: move for move, arrow in ARROWS.items()}
_ANY = (".", "*", "#", "x", "all")


def move_of(word: str) -> str | None:
    """Return the compass letter of a direction's name, letter or arrow."""
    return WORDS.get(word) or _SIGNS.get(word)


def _moves(cell: str) -> set[str] | None:
    """Return the directions in one cell of a drawing: an empty set for any action, None if it is no cell."""
    if cell in _ANY:
        return set()
    if cell in WORDS:
        return {WORDS[cell]}
    return {_SIGNS[sign] for sign in cell} if cell and all(sign in _SIGNS for sign in cell) else None


def drawn_cells(cells: list[str], spaces: Spaces) -> list[str] | None:
    """Return a line's cells if it is mostly arrows. With no separators, each character is a cell."""
    if spaces.grid and len(cells) == 1 and len(cells[0]) == spaces.grid.shape[1] > 1:
        cells = list(cells[0])
    return cells if 2 * sum(_moves(cell) is not None for cell in cells) > len(cells) else None


def from_drawing(rows: list[Row], drawn: list[list[str] | None], spaces: Spaces) -> Floats:
    """Return the policy that takes each cell's arrows with equal probability. A title may stand above."""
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
