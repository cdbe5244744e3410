"""A library call leaves its caller's process as it found it."""

import json
import os
import subprocess
import sys

from tests import tiny

CALLS = """
import ctypes, gc, json, logging, os, pathlib, random, signal, sys, threading, warnings
import jax, matplotlib, numpy as np, threadpoolctl
import rich.progress  # Importing it draws a random number.
import zs3d_jax

del os.environ["KMP_DUPLICATE_LIB_OK"]  # This script's own import set it.
allocator, get = [], ctypes.CDLL.__getattr__
ctypes.CDLL.__getattr__ = lambda library, name: allocator.append(name) or get(library, name)

def state():
    root, own = logging.getLogger(), logging.getLogger("zs3d_jax")
    return {
        "environment": dict(os.environ),
        "jax": dict(jax.config.values),
        "pools": {pool["filepath"]: pool["num_threads"] for pool in threadpoolctl.threadpool_info()},
        "matplotlib": dict(dict.items(matplotlib.rcParams)),
        "process": {
            "warnings": (list(warnings.filters), warnings.showwarning),
            "malloc": allocator.count("mallopt"),
            "gc": (gc.isenabled(), gc.get_threshold(), gc.get_freeze_count()),
            "signals": [signal.getsignal(number) for number in signal.valid_signals()],
            "logging": [(log.level, list(log.handlers), log.propagate) for log in (root, own)],
            "hooks": (sys.excepthook, sys.unraisablehook, threading.excepthook),
            "numpy": (np.geterr(), np.random.get_state()[1].tolist()),
            "random": random.getstate(),
            "place": (os.getcwd(), list(sys.path)),
        },
    }

flags, run = json.loads(sys.argv[1]), sys.argv[2]
room, shape = np.random.default_rng(0).random((2, 200, 3))
model, changes = lambda: zs3d_jax.pretrained(), {}
calls = {
    "pretrained": model,
    "classify": lambda: model().classify([shape, shape * [1, 2, 3]], "chair,piano"),
    "segment": lambda: model().segment(room, "chair,piano").objects,
    "features": lambda: model().features(shape),
    "train": lambda: zs3d_jax.train(workdir=run, exact_resume=True, **flags),
    "load": lambda: zs3d_jax.load(run).classify(shape),
    "evaluate": lambda: zs3d_jax.evaluate(run),
}
for name, call in calls.items():
    before = state()
    call()
    for part, after in state().items():
        # A library that is imported on the way may bring settings and a thread pool of its own.
        keys = before[part] if part in ("jax", "pools") else before[part] | after
        if changed := [key for key in keys if before[part].get(key) != after.get(key)]:
            changes[f"{name}: {part}"] = changed
compiled = pathlib.Path(os.environ["ZS3D_CACHE"], "compiled")
kept = os.listdir(compiled)
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
jax.jit(lambda x: 3 * x)(1.0)
print(json.dumps([changes, jax.device_count(), len(kept) > 0, os.listdir(compiled) == kept]))
"""


def in_a_fresh_process(script, *arguments, **variables):
    ours = ("JAX_COMPILATION_CACHE_DIR", "JAX_PERSISTENT", "JAX_NUM_CPU_DEVICES", "KMP_")
    usual = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
    command, environment = (
        [sys.executable, "-c", script, *arguments],
        usual | {"JAX_PLATFORMS": "cpu"} | variables,
    )
    return json.loads(subprocess.check_output(command, cwd=tiny.ROOT, env=environment))


def test_no_call_changes_the_process_and_only_our_own_compiled_code_is_kept(shapes_file, words, tmp_path):
    flags = {name: int(value) for name, value in (flag[2:].split("=") for flag in tiny.SHAPES)}
    flags |= {"data": str(shapes_file), "vectors": str(words), "max_steps": 2}
    found = in_a_fresh_process(
        CALLS, json.dumps(flags), str(tmp_path / "run"), ZS3D_CACHE=str(tmp_path / "cache")
    )
    assert found == [{}, 1, True, True]


def test_a_program_may_ask_for_a_device_a_core():
    script = """
import jax, zs3d_jax
from zs3d_jax.runtime import devices
devices.usable_cores = lambda: 3
zs3d_jax.tune_process()
print(jax.device_count())
"""
    assert in_a_fresh_process(script) == 3
