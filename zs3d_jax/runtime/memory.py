"""This process's memory."""

import ctypes
import platform
import sys

# From glibc's malloc.h.
_MXFAST, _TRIM_THRESHOLD, _MMAP_MAX, _ARENA_MAX = 1, -1, -4, -8
# XLA allocates a CPU step's scratch space anew on each call. By default glibc hands so large a block
# back to the kernel every time, and the next step pays a page fault for each 4 KB of it.
_REUSING = {_ARENA_MAX: 1, _MXFAST: 0, _MMAP_MAX: 0, _TRIM_THRESHOLD: 2**31 - 1}


def reuse_freed_memory() -> None:
    """Best before any thread starts. It cannot be undone, so a library call must not do it unasked."""
    if platform.libc_ver()[0] == "glibc":
        for option, value in _REUSING.items():
            ctypes.CDLL(None).mallopt(option, value)


def release_freed_memory() -> None:
    """Call after a compilation, which leaves hundreds of megabytes in pieces too small for a step to reuse."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def peak_megabytes() -> float:
    """The most that this process has had resident."""
    if sys.platform == "win32":
        import psutil

        return psutil.Process().memory_info().peak_wset / 2**20
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
