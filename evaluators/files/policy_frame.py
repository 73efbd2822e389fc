"""Take off the header and the index that pandas writes around a grid of actions."""

from itertools import islice

from evaluators.files.policy_drawing import drawn_cells
from evaluators.files.policy_rows import Rows, state_shape
from evaluators.files.policy_sheet import is_data
from evaluators.models.spaces import Spaces

_TELLING_INDEX = 3  # With no header, fewer rows than this could begin 0, 1, ... by chance.


def without_labels(rows: Rows, spaces: Spaces) -> Rows:
    """Return only the cells of a grid whose rows or columns are numbered. Any other table is returned as it is."""
    shape = state_shape(spaces)
    if len(shape) != 2 or shape[1] == 1 or len(rows) < shape[0]:
        return rows
    height, width = shape
    lines_above = len(rows) - height
    header = rows.after(lines_above - 1).first_cells if lines_above else []
    has_header = len(header) <= width + 1 and _are_labels(header[-width:], 1, spaces)
    titles = islice(rows, lines_above - has_header)
    if any(is_data(cells) or drawn_cells(cells, spaces) for _, cells in titles):
        return rows
    body = rows.after(lines_above)
    has_index = len(body.first_cells) > width or len(header) > width
    has_index = has_index and _are_labels([cells[0] for _, cells in body], 0, spaces)
    if has_index and (has_header or height >= _TELLING_INDEX):
        return body.without_first_column()
    return body if has_header and len(header) == width else rows


def label_choices(side: int, spaces: Spaces) -> list[list[str]]:
    """Return the ways to number the rows (side 0) or the columns (side 1): from 0, or as the env's axis does."""
    choices = [list(map(str, range(state_shape(spaces)[side])))]
    if spaces.grid is None:
        choices.append(list(map(str, spaces.axes[side].numbers)))
    return choices


def _are_labels(cells: list[str], side: int, spaces: Spaces) -> bool:
    choices = label_choices(side, spaces)
    if cells in choices:
        return True
    # Actions can be such numbers too, but only if there are enough of them.
    cannot_be_actions = len(cells) > spaces.n_actions
    if cannot_be_actions and sorted(cells) in map(sorted, choices):
        raise ValueError(
            f"the grid's {('rows', 'columns')[side]} are numbered out of order; "
            f"sort them first, as with sort_index(axis={side})"
        )
    return False
