"""Results go to standard output and to files; notes go to standard error."""

import json
import sys
from collections.abc import Callable
from pathlib import Path

from evaluators.files.studies import plain
lazy from evaluators.reports import sheets, style


def deliver(*outputs: Callable[[], None]) -> None:
    """Make every output, and only then raise the errors of those that failed, so that one costs no other."""
    errors = []
    for make in outputs:
        try:
            make()
        except Exception as error:
            errors.append(error)
    if errors:
        raise ExceptionGroup("some outputs failed", errors)


def print_json(data: object) -> None:
    """Print strict JSON, with null for NaN and infinities."""
    print(json.dumps(plain(data), allow_nan=False))


def write(path: Path | None, writer: Callable[[Path], object]) -> None:
    """Write a file, if a path was given, and say how that went."""
    if path is None:
        return
    sys.stdout.flush()  # So that results can be read while a slow figure is drawn.
    try:
        writer(path)
    except Exception:
        print(f"Did not write {path}", file=sys.stderr)
        raise
    wrote(path)


def wrote(path: Path) -> None:
    """Say that a file is ready."""
    print(f"Wrote {path}", file=sys.stderr)


def draw(sheet: str, subject: object, path: Path | None) -> None:
    """Write one of the whole figures, if a path was given. Matplotlib loads only then."""

    def writer(path: Path) -> None:
        style.save(getattr(sheets, sheet)(subject), path)

    write(path, writer)
