"""Overlap making things with using them."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

_AHEAD = 3  # Enough that neither thread waits for the other's slow moments.


def read_ahead[Item](items: Iterable[Item]) -> Iterator[Item]:
    """Yield the same items, none of which is None, while a second thread makes the next ones."""
    source = iter(items)
    with ThreadPoolExecutor(max_workers=1) as worker:
        coming = deque(worker.submit(next, source, None) for _ in range(_AHEAD))
        while (item := coming.popleft().result()) is not None:
            coming.append(worker.submit(next, source, None))
            yield item
