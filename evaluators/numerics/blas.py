"""Keep LAPACK to one thread, because its rounding depends on how many it has."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

_LOCK = threading.RLock()  # The limit is the whole process's, so one thread must not lift it under another.


@contextmanager
def one_thread() -> Iterator[None]:
    """Limit NumPy's linear algebra to one thread."""
    with _LOCK, _thread_pools().limit(limits=1):
        yield


@cache
def _thread_pools() -> Any:
    return ThreadpoolController()
