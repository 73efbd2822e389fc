"""Write files whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PathLike = str | os.PathLike[str]


def ensure_writable(path: PathLike) -> None:
    """Raise now if `path` could not be written later, after long work."""
    _new_draft(path).unlink()


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a draft to write. It takes the place of `path` only if the block finishes."""
    draft = _new_draft(path)
    try:
        yield draft
        draft.replace(Path(path).resolve())
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: PathLike, text: str) -> None:
    """Write UTF-8 text."""
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="")


def _new_draft(path: PathLike) -> Path:
    target = Path(path).resolve()  # Through a link, so that the link stays.
    if target.exists() and not (target.is_file() and os.access(target, os.W_OK)):
        raise ValueError(f"cannot write {path}: it is {'read-only' if target.is_file() else 'not a regular file'}")
    draft = target.with_name(f".{target.stem[:100]}-{secrets.token_hex(4)}{target.suffix}")
    try:
        draft.touch(exist_ok=False)
    except OSError as error:
        raise ValueError(f"cannot write {path}: {error.strerror}") from None
    return draft
