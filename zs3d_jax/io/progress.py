"""Progress on stderr: a bar on a terminal, an occasional line in a log."""

import contextlib
import contextvars
import datetime
import logging
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from rich import progress as bars
from rich.console import Console

log = logging.getLogger("zs3d_jax")
LOG_SECONDS = 20  # Between lines of progress in a log.
MIN_LOGGED_SECONDS = 2  # Quicker work gets no line when it ends.
Item = TypeVar("Item")
_bar = threading.Lock()  # Held while a bar is drawn. One inside it would draw over it, so it is left out.
_watchers: list[Callable[[str, int, int, str], None]] = []
_warnings: contextvars.ContextVar[list[str]] = contextvars.ContextVar("warnings")
_muted = contextvars.ContextVar("muted", default=False)


def _record_warning(record: logging.LogRecord) -> bool:
    if record.levelno == logging.WARNING:
        _warnings.get([]).append(record.getMessage())
    return not _muted.get()


log.addFilter(_record_warning)  # Not a handler, which would turn off Python's fallback of printing warnings.


@contextlib.contextmanager
def set_meanwhile(variable: contextvars.ContextVar[Item], value: Item) -> Iterator[Item]:
    """Gives a context variable a value inside the block, and yields that value."""
    token = variable.set(value)
    try:
        yield value
    finally:
        variable.reset(token)


def recorded_warnings() -> contextlib.AbstractContextManager[list[str]]:
    """Yields a list that gains each warning that this thread logs."""
    return set_meanwhile(_warnings, [])


def muted() -> contextlib.AbstractContextManager[bool]:
    """Drops what this thread logs, as when a file is read for the second time."""
    return set_meanwhile(_muted, True)


@contextlib.contextmanager
def watched(watcher: Callable[[str, int, int, str], None]) -> Iterator[None]:
    """Meanwhile, `watcher(title, done, total, note)` is told of every step of every bar, in any thread."""
    _watchers.append(watcher)
    try:
        yield
    finally:
        _watchers.remove(watcher)


@contextlib.contextmanager
def progress(title: str, total: int, start: int = 0, quiet: bool = False) -> Iterator[Callable[..., None]]:
    """Yields `update(done, note="")`. Silent unless the `zs3d_jax` logger is at INFO."""
    with _on_stderr(title, total, start, quiet) as show:

        def update(done: int, note: str = "") -> None:
            show(done, note)
            for watcher in () if quiet else _watchers:
                watcher(title, done, total, note)

        yield update


@contextlib.contextmanager
def _on_stderr(title: str, total: int, start: int, quiet: bool) -> Iterator[Callable[..., None]]:
    if quiet or _bar.locked():
        yield lambda done, note="": None
        return
    if sys.stderr.isatty() and log.isEnabledFor(logging.INFO):
        columns = (
            bars.TextColumn("{task.description}", markup=False),
            bars.BarColumn(),
            bars.MofNCompleteColumn(),
            bars.TimeRemainingColumn(elapsed_when_finished=True),
            bars.TextColumn("{task.fields[note]}", markup=False),
        )
        with _bar, bars.Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as bar:
            task = bar.add_task(title, total=total, completed=start, note="")
            yield lambda done, note="": bar.update(task, completed=done, note=note)
        return
    began = logged = time.monotonic()

    def update(done: int, note: str = "") -> None:
        nonlocal logged
        now = time.monotonic()
        if done > start and (
            now - logged > LOG_SECONDS or (done == total and now - began > MIN_LOGGED_SECONDS)
        ):
            left = datetime.timedelta(seconds=round((now - began) / (done - start) * (total - done)))
            log.info("%s %d/%d, %s left %s", title, done, total, left, note)
            logged = now

    yield update


def track(items: Sequence[Item], title: str) -> Iterator[Item]:
    with progress(title, len(items)) as update:
        for done, item in enumerate(items, 1):
            yield item
            update(done)
