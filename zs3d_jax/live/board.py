"""What the page shows, as named parts of JSON. A tab asks for the parts that changed since it last looked."""

import contextlib
import logging
import threading
import traceback
from collections.abc import Iterator
from typing import Any

from zs3d_jax.io.errors import InputError, brief
from zs3d_jax.io.progress import log, watched
from zs3d_jax.reporting.escapes import printable

MAX_NOTES = 20  # The latest warnings, which the page lists.


class Board(logging.Handler):
    """As a log handler, it shows the warnings that `predict` would print."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self._guard = threading.Lock()
        self._revision = 0
        self._parts: dict[str, tuple[int, Any]] = {}
        self._notes: dict[str, None] = {}
        self._step: dict[str, Any] = {"title": "Starting"}
        self._bars: dict[str, dict[str, Any]] = {}

    def post(self, **parts: Any) -> None:
        """A tab gets all of these parts together."""
        with self._guard:
            self._revision += 1
            self._parts |= {name: (self._revision, part) for name, part in parts.items()}

    def since(self, revision: int) -> dict[str, Any]:
        with self._guard:
            parts = {name: part for name, (posted, part) in self._parts.items() if posted > revision}
            return {"revision": self._revision, "parts": parts}

    def step(self, title: str, note: str = "") -> None:
        """Starts a stage of the work. Each progress bar inside it is shown under its title."""
        self._step, self._bars = {"title": printable(title), "note": note}, {}
        self.post(progress=self._step | {"bars": []})

    def advance(self, title: str, done: int, total: int, note: str) -> None:
        text = f"{title.capitalize()}: {done:,} of {total:,}{f', {note}' if note else ''}"
        self._bars[title] = {"text": printable(text), "share": done / max(total, 1)}
        self.post(progress=self._step | {"note": "", "bars": list(self._bars.values())})

    def emit(self, record: logging.LogRecord) -> None:
        self._notes[printable(record.getMessage())] = None
        self.post(notes=list(self._notes)[-MAX_NOTES:])

    @contextlib.contextmanager
    def listening(self) -> Iterator[None]:
        log.addHandler(self)
        try:
            with watched(self.advance):
                yield
        finally:
            log.removeHandler(self)


def plain_message(error: BaseException) -> str:
    """For the page. A fault of the program's own also leaves its traceback in the terminal."""
    if isinstance(error, InputError | OSError):
        return "\n".join(map(printable, str(error).splitlines()))
    if isinstance(error, MemoryError):
        return "There is not enough memory. Close other programs, or thin the input. Your edits are kept."
    traceback.print_exception(error)
    return f"Something went wrong ({printable(brief(error))}). The terminal has the details. Your edits are kept."
