"""Undoes what the libraries that we import and call do to a caller's process."""

import contextlib
import logging
import os
import threading
import warnings
from collections.abc import Iterator

# threadpoolctl, scikit-learn and tensorboardX set these on import, for their own use.
SET_BY_IMPORTS = ("KMP_DUPLICATE_LIB_OK", "KMP_INIT_AT_FORK", "CRC32C_SW_MODE")

_lock, _undo, _users = threading.Lock(), contextlib.ExitStack(), 0


@contextlib.contextmanager
def process_restored() -> Iterator[contextlib.ExitStack]:
    """Uses may overlap, in any threads. When the last ends, the process is as the first found it.

    Yields a stack that takes more to undo.
    """
    global _users
    with _lock:
        if not _users:
            # This also undoes what threads leave behind when their own `catch_warnings` overlap.
            _undo.enter_context(warnings.catch_warnings())
            for name in SET_BY_IMPORTS - os.environ.keys():
                _undo.callback(os.environ.pop, name, None)
            if not logging.root.handlers:
                _undo.callback(_undo_basic_config)
        _users += 1
    try:
        yield _undo
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _undo.close()


def _undo_basic_config() -> None:
    """Orbax logs through Abseil, which calls `basicConfig`. The caller's own call of it would then do nothing."""
    for handler in logging.root.handlers[:1]:
        if type(handler) is logging.StreamHandler:
            logging.root.removeHandler(handler)
