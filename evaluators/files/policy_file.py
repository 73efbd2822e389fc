"""Read a policy from a drawn grid of arrows, a CSV table or a `.npy` array. docs/policies.md has the formats."""

import csv
import os
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from evaluators.files.policy_drawing import drawn_cells, from_drawing
from evaluators.files.policy_rows import Rows
from evaluators.files.policy_sheet import from_numbers, from_sheet, is_data
from evaluators.models.model import World, spaces_of
from evaluators.models.spaces import Spaces
from evaluators.numerics.arrays import Floats

MAX_BYTES = 2**30  # A text file is read whole, so this bounds the memory that it can take.
_TELLING_LINES = 100  # Enough lines of arrows or numbers to outvote any title that looks like them.


def load_policy(path: str | os.PathLike[str], source: World) -> Floats:
    """Return the `(S, A)` policy in a file, for an env or a model. Errors name the file and the place."""
    file = Path(path)
    spaces = spaces_of(source)
    if file.stat().st_size > MAX_BYTES:
        raise ValueError(f"{file} is past the limit of {MAX_BYTES:,} bytes")
    try:
        if file.suffix.lower() == ".npy":
            return from_numbers(_read_array(file), spaces)
        return _from_rows(Rows(file.read_text(encoding="utf-8-sig"), spaces), spaces)
    except UnicodeDecodeError:
        raise ValueError(f"{file} is not UTF-8 text; save it as UTF-8 text or CSV, or as .npy") from None
    except (ValueError, csv.Error) as error:
        raise ValueError(f"{file}: {error}") from None


def _read_array(file: Path) -> Any:
    try:  # Mapped, so that a header which claims a huge shape allocates nothing.
        table = np.lib.format.open_memmap(file, mode="r")
    except OSError:
        raise
    except Exception:  # NumPy parses the header as Python, so a damaged one can raise almost anything.
        raise ValueError(
            "this is not a whole .npy array of numbers: it is cut short, damaged, or in another format. "
            "Write it again with numpy.save; pickled objects are never loaded"
        ) from None
    if table.dtype.kind not in "biuf":
        raise ValueError(f"the array holds {table.dtype}, and a policy is real numbers; save floats or integers")
    unread = file.stat().st_size - table.offset - table.nbytes
    if unread:
        raise ValueError(f"{unread:,} bytes follow the array, so the file is damaged or holds several; save just one")
    return table


def _from_rows(rows: Rows, spaces: Spaces) -> Floats:
    kinds = ((is_data(cells), drawn_cells(cells, spaces) is not None) for _, cells in rows)
    telling = list(islice(filter(any, kinds), _TELLING_LINES))
    if not telling:
        raise ValueError("no policy found: expected numbers or, for a grid, arrows such as ^ v < > or N S W E")
    data_lines = sum(data for data, _ in telling)
    drawn_lines = sum(drawn for _, drawn in telling)
    return from_drawing(rows, spaces) if drawn_lines > data_lines else from_sheet(rows, spaces)
