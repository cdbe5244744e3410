"""Runs a reader in a second process, for a C++ library that a damaged file can abort or hang.

The process is kept for the next file, and ends with this one. multiprocessing would run the user's script again.
"""

import atexit
import contextlib
import faulthandler
import logging
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.files.linked import record_link, recorded_links
from zs3d_jax.data.files.source import FormatError
from zs3d_jax.io.progress import log, recorded_warnings

STOPPED = "stopped the library that reads it: it is damaged, or too large for the memory. Export it again."

_lock = threading.Lock()
_workers: dict[int, subprocess.Popen] = {}  # By their owner's id, so that a fork starts its own.


def isolated(read: Callable[..., Cloud], *arguments: Any) -> Cloud:
    """As `read(*arguments)`, with its warnings and the files that it names. Paths to open must be absolute."""
    with _lock:
        worker = _workers.get(os.getpid())
        if not worker or worker.poll() is not None:
            _stop()
            worker = _workers[os.getpid()] = _started()
        assert worker.stdin and worker.stdout
        try:
            pickle.dump((read, arguments), worker.stdin)
            worker.stdin.flush()
            result, warnings, links = pickle.load(worker.stdout)
        except BaseException as error:
            _stop()  # After an interrupt, its answer would be taken for the next file's.
            if isinstance(error, EOFError | pickle.UnpicklingError | OSError):
                raise FormatError(STOPPED) from None
            raise
    for link in links:
        record_link(*link)
    for warning in warnings:
        log.warning("%s", warning)
    if isinstance(result, Exception):
        raise result
    return result


@contextlib.contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """Ends the whole process if this takes longer, so it is only for an isolated reader."""
    faulthandler.dump_traceback_later(seconds, exit=True)
    try:
        yield
    finally:
        faulthandler.cancel_dump_traceback_later()


def _started() -> subprocess.Popen:
    command = [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    pipe = subprocess.PIPE
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=environment)


@atexit.register
def _stop() -> None:
    if worker := _workers.pop(os.getpid(), None):
        with contextlib.suppress(OSError), worker:
            worker.kill()


def serve() -> None:
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # A library may print.
    log.setLevel(logging.WARNING)
    while requests.peek(1):
        pickle.dump(_answer(*pickle.load(requests)), answers, pickle.HIGHEST_PROTOCOL)
        answers.flush()


def _answer(read: Callable[..., Cloud], arguments: tuple) -> tuple:
    """A MemoryError ends the process, since the library may be left in any state."""
    with recorded_warnings() as warnings, recorded_links() as links, np.errstate(all="ignore"):
        try:
            return read(*arguments), warnings, links
        except MemoryError:
            raise
        except (FormatError, OSError, ImportError) as error:
            return error, warnings, links
        except Exception as error:  # A library's own kind may not be picklable.
            return ValueError(str(error) or type(error).__name__), warnings, links
