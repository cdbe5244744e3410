"""Printing that cannot end the work: in any encoding, and to a pipe whose reader has gone."""

import errno
import os
import sys
from collections.abc import Callable
from typing import Any, TextIO

CLOSED_PIPE = (errno.EPIPE, errno.EINVAL)  # Windows gives the second.


class _Pipe:
    """A text stream that discards what is written once its reader has gone, as after `| head`."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        self._try(lambda: self._stream.write(text))
        return len(text)

    def flush(self) -> None:
        self._try(self._stream.flush)

    def _try(self, action: Callable[[], Any]) -> None:
        try:
            action()
        except OSError as error:
            if error.errno not in CLOSED_PIPE:
                raise
            with open(os.devnull, "w") as nowhere:
                os.dup2(nowhere.fileno(), self._stream.fileno())


def outlast_closed_pipes() -> None:
    sys.stdout, sys.stderr = (stream and _Pipe(stream) for stream in (sys.stdout, sys.stderr))


def escape_what_cannot_be_encoded() -> None:
    for stream in sys.stdout, sys.stderr:
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
