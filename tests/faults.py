"""Disks that fill up or fail."""

import contextlib
import subprocess
import sys

import pytest

from tests.tiny import ROOT


@contextlib.contextmanager
def files_limited_to(size):
    """The system refuses a write past `size`, as it would on a full disk."""
    resource = pytest.importorskip("resource")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def python(script, *arguments):
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.Popen(
        command, cwd=ROOT, text=True, **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    )


def failing(error):
    def fail(*_given, **_named):
        raise error

    return fail
