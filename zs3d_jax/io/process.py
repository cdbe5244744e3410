"""Changes to a caller's process, ours and our libraries', and their undoing."""

import contextlib
import logging
import os
import threading
import warnings
from collections.abc import Callable, Iterator

import threadpoolctl

# threadpoolctl, scikit-learn and tensorboardX set these on import, for their own use.
SET_BY_IMPORTS = ("KMP_DUPLICATE_LIB_OK", "KMP_INIT_AT_FORK", "CRC32C_SW_MODE")


class SharedChange:
    """A change to the process. Of uses that overlap, in any threads, the first makes it and the last undoes it."""

    def __init__(self, make: Callable[[contextlib.ExitStack], object]) -> None:
        self._make, self._lock, self._undo, self._users = make, threading.RLock(), contextlib.ExitStack(), 0

    @contextlib.contextmanager
    def __call__(self) -> Iterator[contextlib.ExitStack]:
        """Yields a stack that takes more to undo."""
        with self._lock:
            if not self._users:
                self._make(self._undo)
            self._users += 1
        try:
            yield self._undo
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._undo.close()


@SharedChange
def process_restored(undo: contextlib.ExitStack) -> None:
    """Afterwards the process is as it was found."""
    # This also undoes what threads leave behind when their own `catch_warnings` overlap.
    undo.enter_context(warnings.catch_warnings())
    for name in SET_BY_IMPORTS - os.environ.keys():
        undo.callback(os.environ.pop, name, None)
    if not logging.root.handlers:
        undo.callback(_undo_basic_config)


@SharedChange
def one_blas_thread(undo: contextlib.ExitStack) -> None:
    """A product's last bits follow the count of threads, and after each they would spin on the cores that ours need."""
    import scipy.linalg  # noqa: F401  It has a BLAS of its own, which is limited only if it is loaded.

    undo.enter_context(threadpoolctl.threadpool_limits(1, "blas"))


def _undo_basic_config() -> None:
    """Orbax logs through Abseil, which calls `basicConfig`. The caller's own call of it would then do nothing."""
    for handler in logging.root.handlers[:1]:
        if type(handler) is logging.StreamHandler:
            logging.root.removeHandler(handler)
