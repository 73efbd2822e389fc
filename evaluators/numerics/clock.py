"""A clock for timing methods. It stands still while Numba compiles a kernel, or loads one from its cache."""

import threading
import time
from typing import Any

from numba.core import event


class _CompilerTime(event.Listener, threading.local):  # type: ignore[misc]
    """The seconds that this thread has spent in Numba's compiler lock, which both of those take."""

    seconds = 0.0
    _depth = 0  # The lock is taken again for each kernel that a kernel calls.
    _since = 0.0

    def on_start(self, _: Any) -> None:
        self._depth += 1
        if self._depth == 1:
            self._since = time.perf_counter()

    def on_end(self, _: Any) -> None:
        self._depth -= 1
        if self._depth == 0:
            self.seconds += time.perf_counter() - self._since


_COMPILER_TIME = _CompilerTime()
event.register("numba:compiler_lock", _COMPILER_TIME)


def clock() -> float:
    """Return the time in seconds, from an arbitrary start."""
    return time.perf_counter() - _COMPILER_TIME.seconds
