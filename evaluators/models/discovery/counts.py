"""Where to try a count of steps or episodes. It has too many values to try each one in every state."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

from evaluators.models.discovery.table import Table

BEYOND = [4**k for k in range(1, 14)]  # What to add to a count that shows no sign of ending. The last is 67 million.
_SPREAD = 16  # How many of the values that it took are tried.
_PAIRS_FOR_LAST = 2000
_PAIRS_FOR_OTHERS = 30


def trials(table: Table, values: Sequence[Any], is_endless: bool) -> Iterator[tuple[Any, list[tuple[Hashable, int]]]]:
    """Yield values in the order that the count takes them, each with the states and actions to try it on."""
    pairs = _rarest_first(table)
    for value in values[:: max(len(values) // _SPREAD, 1)]:
        yield value, pairs[:_PAIRS_FOR_OTHERS]
    yield values[-1], pairs[:_PAIRS_FOR_LAST]
    for more in BEYOND if is_endless else ():
        yield values[-1] + more, pairs[:_PAIRS_FOR_OTHERS]


def _rarest_first(table: Table) -> list[tuple[Hashable, int]]:
    """A deadline shows where the env pays or ends, so put first the pairs whose rewards and endings are rarest."""
    kinds = {
        (key, action): frozenset(outcome[1:] for outcome in row)
        for key, rows in table.rows.items()
        for action, row in enumerate(rows)
    }
    sizes = Counter(kinds.values())
    return sorted(kinds, key=lambda pair: sizes[kinds[pair]])
