"""This process's memory."""

import contextlib
import ctypes
import platform
import sys
from collections.abc import Iterator

# From glibc's malloc.h.
_MXFAST, _TRIM_THRESHOLD, _MMAP_THRESHOLD, _MMAP_MAX, _ARENA_MAX = 1, -1, -3, -4, -8
# XLA allocates a CPU step's scratch space anew on each call. By default glibc hands so large a block
# back to the kernel every time, and the next step pays a page fault for each 4 KB of it.
_REUSING = {_MMAP_MAX: 0, _TRIM_THRESHOLD: 2**31 - 1}
_USUAL = {_MMAP_MAX: 65536, _MMAP_THRESHOLD: 2**25, _TRIM_THRESHOLD: 2**26}  # Where its own tuning ends up.
_is_reusing = False


def reuse_freed_memory() -> None:
    """For the command line, before any thread starts. It cannot be undone, so a library call must not do it."""
    global _is_reusing
    _set_allocator({_ARENA_MAX: 1, _MXFAST: 0} | _REUSING)
    _is_reusing = True


@contextlib.contextmanager
def reusing_freed_memory() -> Iterator[None]:
    """For a library call: the part of that which can be undone, and most of the gain."""
    _set_allocator(_REUSING)
    try:
        yield
    finally:
        if not _is_reusing:
            _set_allocator(_USUAL)
            release_freed_memory()


def release_freed_memory() -> None:
    """Call after a compilation, which leaves hundreds of megabytes in pieces too small for a step to reuse."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def _set_allocator(options: dict[int, int]) -> None:
    if platform.libc_ver()[0] == "glibc":
        for option, value in options.items():
            ctypes.CDLL(None).mallopt(option, value)


def peak_megabytes() -> float:
    """The most that this process has had resident."""
    if sys.platform == "win32":
        import psutil

        return psutil.Process().memory_info().peak_wset / 2**20
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
