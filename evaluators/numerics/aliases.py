"""Walker's alias method: draw from a list of probabilities in the same time, however long it is.

Each entry of a row gets an equal slice of [0, 1). A draw that falls in a slice, past its `cut`, goes to its alias.
"""

from typing import NamedTuple

import numpy as np

from evaluators.numerics.arrays import Floats, Ints
from evaluators.numerics.compiling import inline, kernel


class Aliases(NamedTuple):
    """For each entry: its cut, and the pair of itself and its alias. A look-up leaves no branch to guess."""

    cuts: Floats
    pairs: Ints


def aliases_of(offsets: Ints, probability: Floats) -> Aliases:
    """Return the table for rows of probabilities, row k being `offsets[k]:offsets[k + 1]`."""
    table = Aliases(np.empty(len(probability)), np.empty(2 * len(probability), np.uint32))
    _fill(table, offsets, probability)
    return table


@inline
def entry_for(table: Aliases, first: int, length: int, draw: float) -> int:
    """Return the entry of a row that a uniform draw chooses."""
    position = draw * length
    slice_number = np.uint32(position)
    entry = np.uint64(first + slice_number)
    return table.pairs[np.uint64(2) * entry + np.uint64(position - slice_number >= table.cuts[entry])]  # type: ignore[no-any-return]


@kernel
def _fill(table: Aliases, offsets: Ints, probability: Floats) -> None:
    """Top up each `poor` entry, which has less than a slice's worth, from a `rich` one, which becomes its alias."""
    cuts, pairs = table
    for row in range(len(offsets) - 1):
        first, stop = offsets[row], offsets[row + 1]
        for entry in range(first, stop):
            cuts[entry] = probability[entry] * (stop - first)
            pairs[2 * entry] = pairs[2 * entry + 1] = entry
        rich = first
        for scanned in range(first, stop):
            poor = scanned
            while cuts[poor] < 1 and poor <= scanned and pairs[2 * poor + 1] == poor:
                while rich < stop and cuts[rich] < 1:
                    rich += 1
                if rich == stop:  # Only rounding is left.
                    break
                pairs[2 * poor + 1] = rich
                cuts[rich] -= 1 - cuts[poor]
                poor = rich  # If that has made it short, and the scan has passed it, it is filled at once.
