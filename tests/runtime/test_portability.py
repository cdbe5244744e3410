"""The package without what only Unix has."""

import json

import numpy as np

from tests.faults import python

WITHOUT_UNIX = """
import importlib, os, pkgutil, platform, signal, sys
import subprocess, asyncio  # The standard library picks its own Unix parts by the system's name.

sys.modules.update(dict.fromkeys(["resource", "fcntl", "pwd", "grp", "termios", "pty", "syslog"]))
for name in ("fork", "getuid", "getpgid", "killpg", "setsid", "nice", "sched_getaffinity", "statvfs", "sysconf"):
    vars(os).pop(name, None)
for name in ("SIGKILL", "SIGHUP", "SIGALRM", "SIGUSR1", "SIGPIPE", "SIGSTOP", "alarm", "setitimer"):
    vars(signal).pop(name, None)
platform.libc_ver = lambda: ("", "")

import zs3d_jax
from zs3d_jax.cli import main

for module in pkgutil.walk_packages(zs3d_jax.__path__, "zs3d_jax."):
    if "torch" not in module.name:
        importlib.import_module(module.name)
main.main()
"""


def test_every_module_imports_and_a_run_predicts(conse_run, tmp_path):
    np.save(tmp_path / "shape.npy", np.random.default_rng(0).random((200, 3)))
    flags = f"--workdir={conse_run.path}", f"--input={tmp_path}/shape.npy", f"--out={tmp_path}/out.csv"
    child = python(WITHOUT_UNIX, "predict", *flags, "--json")
    out, err = child.communicate()
    assert child.returncode == 0, err
    assert json.loads(out)[0]["label"] in (tmp_path / "out.csv").read_text()
