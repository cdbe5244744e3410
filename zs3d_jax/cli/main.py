"""`zs3d VERB`: finds the verb's module, and turns failures into a message and an exit status."""

import importlib
import logging
import os
import sys
from collections.abc import Sequence

from absl.logging import get_absl_logger

from zs3d_jax.cli import streams
from zs3d_jax.io import flags
from zs3d_jax.io.errors import CheckFailedError, InputError, RunStoppedError
from zs3d_jax.io.names import suggestion
from zs3d_jax.io.process import one_blas_thread
from zs3d_jax.io.progress import log
from zs3d_jax.runtime.memory import reuse_freed_memory

VERBS = (
    "demo",
    "train",
    "evaluate",
    "predict",
    "label",
    "search",
    "duplicates",
    "prepare",
    "report",
    "sweep",
    "benchmark",
    "train_geometry",
    "fit",
    "scores",
)


class _StderrHandler(logging.Handler):
    """Looks stderr up each time, since a progress bar redirects it."""

    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage(), file=sys.stderr, flush=True)


def run(arguments: Sequence[str]) -> int:
    """The exit status: 0, 2 for bad input, or that of an early stop."""
    streams.escape_what_cannot_be_encoded()
    log.handlers, log.propagate = [_StderrHandler()], False
    log.setLevel(logging.INFO)
    verb, *rest = arguments or ["--help"]
    try:
        if verb in ("--help", "-h", "help"):
            print("usage: zs3d VERB [--flag=value ...]    (zs3d VERB --help lists its flags)\n")
            for name in VERBS:
                print(f"  {name:14} {importlib.import_module(f'zs3d_jax.cli.{name}').__doc__}")
            return 0
        if verb not in VERBS:
            raise InputError(
                f"Unknown command {verb!r}{suggestion(verb, VERBS)}. Choose from: {', '.join(VERBS)}."
            )
        command = importlib.import_module(f"zs3d_jax.cli.{verb}")
        if {"--help", "-h"} & set(rest):
            described = (
                command.describe() if hasattr(command, "describe") else flags.describe(command.Options)
            )
            print(f"usage: zs3d {verb} [--flag=value ...]\n\n{command.__doc__}\n\n{described}")
        else:
            with one_blas_thread():
                command.run(rest)
        return 0
    except (InputError, CheckFailedError, RunStoppedError, OSError) as error:
        print(f"zs3d: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else getattr(error, "exit_status", 1)
    except KeyboardInterrupt:
        return 130


def _report_unraisable(event: "sys.UnraisableHookArgs") -> None:
    """After a failed read or write, TensorStore calls back into the event loop that Orbax has closed."""
    if str(event.exc_value) != "Event loop is closed":
        sys.__unraisablehook__(event)


def main(*verb: str) -> None:
    streams.outlast_closed_pipes()
    sys.unraisablehook = _report_unraisable
    # Orbax's threads log the traceback of an error that they then raise, and that `run` reports.
    get_absl_logger().addFilter(lambda record: not record.exc_info)
    reuse_freed_memory()
    if (status := run([*verb, *sys.argv[1:]])) == 130:
        sys.stdout.flush()
        os._exit(status)  # After Ctrl-C. A normal exit would wait for the threads that are still at work.
    sys.exit(status)
