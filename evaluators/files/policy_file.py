"""Read a policy from a drawn grid of arrows, a CSV table, JSON or a `.npy` array, as docs/policies.md describes."""

import csv
import os
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from evaluators.files.policy_drawing import drawn_cells, from_drawing
from evaluators.files.policy_frame import without_labels
from evaluators.files.policy_json import from_json
from evaluators.files.policy_rows import Rows
from evaluators.files.policy_sheet import from_numbers, from_sheet, is_data
from evaluators.models.model import World, as_model, spaces_of
from evaluators.models.spaces import Spaces
from evaluators.numerics.arrays import Flags, Floats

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
        text = file.read_text(encoding="utf-8-sig")
        if file.suffix.lower() == ".json":
            return from_json(text, spaces, lambda: _idle_states(source))
        return _from_rows(without_labels(Rows(text, spaces), spaces), spaces)
    except UnicodeDecodeError:
        raise ValueError(f"{file} is not UTF-8 text; save it as UTF-8 text or CSV, or as .npy") from None
    except (ValueError, csv.Error) as error:
        raise ValueError(f"{file}: {error}") from None


def _idle_states(source: World) -> Flags:
    """Return the states in which no agent ever has a choice to make."""
    try:
        model = as_model(source)
    except ValueError:  # With no model to tell, an agent may act anywhere.
        return np.zeros(spaces_of(source).n_states, np.bool_)
    return model.over | ~model.live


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
        raise ValueError(
            "no policy found: expected numbers or, for a grid, arrows such as ^ v < > or N S W E. "
            "States and actions that have names need a .json file"
        )
    data_lines = sum(data for data, _ in telling)
    drawn_lines = sum(drawn for _, drawn in telling)
    return from_drawing(rows, spaces) if drawn_lines > data_lines else from_sheet(rows, spaces)
