"""Standard output and standard error, made so that printing never stops a command."""

import errno
import io
import os
import sys
from typing import Any, TextIO

from evaluators.legible import legible


class SafeStream:
    """Stands in for a stream. After a write fails, it keeps the `error` and discards the rest.

    So a command still writes its files when its reader has gone, as `head` goes after ten lines.
    """

    def __init__(self, stream: TextIO | None) -> None:
        self._stream = stream or io.StringIO()  # Python gives None for a stream that was closed from the start.
        self.error: OSError | None = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    @property
    def reader_left(self) -> bool:
        """Whether the error is that of a closed pipe."""
        if self.error is None:
            return False
        closed_on_windows = sys.platform == "win32" and self.error.errno == errno.EINVAL
        return isinstance(self.error, BrokenPipeError) or closed_on_windows

    def write(self, text: str) -> int:
        """Write the text in characters that the stream has."""
        if not isinstance(text, str):  # Typer writes b"" to find out whether a stream takes bytes.
            raise TypeError(f"write() takes str, not {type(text).__name__}")
        try:
            self._stream.write(legible(text, self._stream))
        except OSError as error:
            self._give_up(error)
        return len(text)

    def flush(self) -> None:
        """Send what is buffered."""
        try:
            self._stream.flush()
        except OSError as error:
            self._give_up(error)

    def _give_up(self, error: OSError) -> None:
        self.error = error
        # Python flushes once more as it exits, and a failure then would replace our exit status.
        nowhere = os.open(os.devnull, os.O_WRONLY)
        os.dup2(nowhere, self._stream.fileno())
        os.close(nowhere)
