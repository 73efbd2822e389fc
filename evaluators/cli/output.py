"""Results go to standard output; progress and notes go to standard error."""

import json
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

from evaluators.studies.storage import plain

_STATUS = {"passed": 0, "converges": 0, "inconclusive": 3}
_LOG_SECONDS = 10


def status(verdict: str) -> int:
    """Return the exit status for a verdict."""
    return _STATUS.get(verdict, 1)


def print_json(data: Any) -> None:
    """Print strict JSON, with null for NaN and infinities."""
    print(json.dumps(plain(data), allow_nan=False))


def wrote(path: Path) -> None:
    """Say that a file is ready."""
    print(f"Wrote {path}", file=sys.stderr)


def draw(sheet: str, subject: Any, path: Path | None) -> None:
    """Write one of the whole figures, if a path was given. Matplotlib loads only then."""
    if path is not None:
        from evaluators.reports import sheets, style

        style.save(getattr(sheets, sheet)(subject), path)
        wrote(path)


@contextmanager
def progress(description: str) -> Iterator[Callable[[float], None]]:
    """Yield a function that takes the share done: a bar on a terminal, else a line every ten seconds.

    Meanwhile, whatever a user's env or estimator prints goes to standard error, and spoils no JSON.
    """
    with redirect_stdout(sys.stderr):
        if sys.stderr.isatty():
            from rich.console import Console
            from rich.progress import Progress

            with Progress(console=Console(stderr=True), transient=True) as bar:
                task = bar.add_task(description, total=None)
                yield lambda share: bar.update(task, total=1, completed=share)
            return
        due = time.monotonic() + _LOG_SECONDS

        def log(share: float) -> None:
            nonlocal due
            if time.monotonic() > due:
                due = time.monotonic() + _LOG_SECONDS
                print(f"{description}: {share:.0%}", file=sys.stderr)

        yield log
