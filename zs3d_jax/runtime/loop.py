"""The one training loop: resumable, interruptible, and the same for every stage.

A step's batch and key follow from the seed and the step's number alone, so a resumed run ends with
the same weights as one that never stopped. On a GPU that also takes `deterministic_steps`.
"""

import contextlib
import contextvars
import dataclasses
import os
import time
import zlib
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from flax import serialization
from flax.training import train_state
from jax import Array

from zs3d_jax.io.errors import RunStoppedError
from zs3d_jax.io.progress import log, progress, set_meanwhile
from zs3d_jax.nn.clouds import on_cpu
from zs3d_jax.runtime import devices
from zs3d_jax.runtime.checkpoints import Checkpoints
from zs3d_jax.runtime.interrupts import stop_requests
from zs3d_jax.runtime.memory import release_freed_memory
from zs3d_jax.runtime.threads import ahead
from zs3d_jax.runtime.workdir import Workdir

STEPS_PER_REPORT = 50  # Between checks of the state, each of which copies it to the host.
# A GPU otherwise adds scattered gradients in any order. Without the second, the first makes each a serial loop.
DETERMINISTIC = {
    "xla_gpu_exclude_nondeterministic_ops": True,
    "xla_gpu_enable_scatter_determinism_expander": True,
}
_deterministic = contextvars.ContextVar("deterministic", default=False)

Metrics = dict[str, Array]
Step = Callable[[Any, Any, Array], tuple[Any, Metrics]]  # (state, batch, key) -> (state, metrics)


class NetworkState(train_state.TrainState):
    batch_stats: Any


@dataclasses.dataclass(frozen=True)
class Streamed:
    """Batches made on the host, by threads and ahead of need: `rows(step, row numbers)` gives this host's share."""

    rows: Callable[[int, range], Any]
    batch_size: int


@dataclasses.dataclass(frozen=True)
class Resident:
    """Data that stays on the device. The step draws its own batch, and many steps run in one call."""

    load: Callable[[], Any]


class Held:
    """Stands in for a stage's checkpoints where there is no folder: the last state, in memory."""

    saved: dict[str, Any] | None = None

    def save(self, step: int, state: Any, finished: bool) -> None:
        self.saved = {"step": step, "state": serialization.to_state_dict(state), "finished": finished}

    def resume(self) -> dict[str, Any] | None:
        return self.saved

    def final(self) -> dict[str, Any]:
        assert self.saved and self.saved["finished"], "The stage has not been trained."
        return self.saved["state"]


@dataclasses.dataclass(frozen=True)
class Stages:
    """Runs the named stages of one run, and skips those that are finished. With no folder, it saves nothing."""

    workdir: Workdir | None = None
    seed: int = 0
    checkpoint_seconds: float = 60
    held: dict[str, Held] = dataclasses.field(default_factory=dict, repr=False)

    def checkpoints(self, name: str) -> Checkpoints | Held:
        if self.workdir is None:
            return self.held.setdefault(name, Held())
        return Checkpoints(self.workdir.path / "checkpoints" / name)

    def has(self, name: str) -> bool:
        checkpoints = self.checkpoints(name)
        return bool(checkpoints.saved if isinstance(checkpoints, Held) else checkpoints.steps())

    def final(self, name: str) -> dict[str, Any]:
        """What a finished stage ended with, as nested dicts of arrays."""
        return self.checkpoints(name).final()

    def key(self, name: str) -> Array:
        return jax.random.fold_in(jax.random.PRNGKey(self.seed), zlib.crc32(name.encode()))

    def once(self, name: str, compute: Callable[[], Any]) -> dict[str, Any]:
        """A stage with no steps: a tree of arrays, computed unless it is saved, and returned as dicts."""
        checkpoints = self.checkpoints(name)
        if saved := devices.on_leader(checkpoints.resume):
            return saved["state"]
        state = devices.to_host(serialization.to_state_dict(compute()))
        devices.on_leader(lambda: checkpoints.save(0, state, finished=True))
        return state

    def fit(
        self, name: str, init: Callable[[Array], Any], step: Step, steps: int, data: Streamed | Resident
    ) -> dict[str, Any]:
        """Trains `init(key)` for `steps` steps, and returns the final state as nested dicts of host arrays."""
        saved = devices.on_leader(self.checkpoints(name).resume)
        if saved:
            log.info(
                "%s: resumed from step %d%s", name, saved["step"], " (finished)" * bool(saved["finished"])
            )
            if saved["finished"]:
                return saved["state"]
            start = saved["step"]
            state = serialization.from_state_dict(jax.eval_shape(init, self.key(name)), saved["state"])
        else:
            # It runs once, and optimising it would take a hundred times as long as that.
            quickly = jax.jit(init, compiler_options={"xla_backend_optimization_level": 0})
            start, state = 0, devices.to_host(quickly(self.key(f"{name} weights")))
        loaded = data if isinstance(data, Streamed) else data.load()
        with stop_requests() as requested, progress(name, steps, start) as update:
            journal = _Journal(self, name, steps, start, state)
            advance = _streamed if isinstance(data, Streamed) else _resident
            recent, stop = [], 0
            calls = advance(step, state, loaded, np.asarray(self.key(name)), start, steps)
            with contextlib.closing(calls):
                for done, state, metrics in calls:
                    recent.append(metrics)
                    stop = requested()
                    if stop or done % STEPS_PER_REPORT == 0 or done == steps:
                        update(done, journal.record(done, state, recent, save=bool(stop)))
                        recent = []
                    if stop:
                        break
            if stop := stop or requested():
                journal.save()
                message = f"Stopped in {name}, and saved step {journal.step}. Repeat the command to resume."
                raise RunStoppedError(message, 128 + stop)
        return serialization.to_state_dict(journal.state)


def deterministic_steps(wanted: bool) -> contextlib.AbstractContextManager:
    """Meanwhile, the steps that this thread compiles for a GPU give the same bits on every run."""
    return set_meanwhile(_deterministic, wanted)


def jit_step(step: Step, mesh: jax.sharding.Mesh) -> Any:
    """(state, batch, the stage's key, the step's number) -> (state, metrics), with the state donated."""

    def numbered(state: Any, batch: Any, key: Array, number: Array) -> tuple[Any, Metrics]:
        return step(state, batch, jax.random.fold_in(key, number))

    return _jit(numbered, mesh)


def _jit(function: Callable[..., Any], mesh: jax.sharding.Mesh) -> Any:
    whole = jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec())
    options = DETERMINISTIC if _deterministic.get() else None
    return jax.jit(function, donate_argnums=0, out_shardings=whole, compiler_options=options)


def _streamed(step: Step, state: Any, data: Streamed, key: np.ndarray, start: int, steps: int) -> Any:
    mesh, rows = devices.global_mesh(data.batch_size), devices.host_rows(data.batch_size)
    jitted, state, previous = jit_step(step, mesh), devices.replicate(state, mesh), None
    # One thread keeps up with a CPU, and more would take cores from the step.
    batches = ahead(lambda number: data.rows(number, rows), range(start, steps), threads=int(on_cpu()))
    with contextlib.closing(batches):
        for number, own_rows in enumerate(batches, start):
            batch = devices.split_rows(own_rows, mesh)
            with jax.set_mesh(mesh):
                state, metrics = jitted(state, batch, key, number)
            if number == start:
                release_freed_memory()
            # One step stays queued, so the device never waits, and a stop request is met promptly.
            jax.block_until_ready(previous)
            previous = metrics
            yield number + 1, state, metrics


def _resident(step: Step, state: Any, data: Any, key: np.ndarray, start: int, steps: int) -> Any:
    mesh = devices.global_mesh()
    with deterministic_steps(False):  # Only the outermost jit may have compiler options.
        one = jit_step(step, mesh)
    state, data = devices.replicate((state, data), mesh)

    def many(state: Any, data: Any, key: Array, numbers: Array) -> tuple[Any, Metrics]:
        return jax.lax.scan(lambda state, number: one(state, data, key, number), state, numbers)

    jitted = _jit(many, mesh)
    for first in range(start, steps, STEPS_PER_REPORT):
        last = min(first + STEPS_PER_REPORT, steps)
        with jax.set_mesh(mesh):
            state, metrics = jitted(state, data, key, np.arange(first, last))
        yield last, state, metrics


class _Journal:
    """A stage's last good state, its curves and its checkpoints."""

    def __init__(self, stages: Stages, name: str, steps: int, start: int, state: Any) -> None:
        self.stages, self.name, self.steps = stages, name, steps
        self.step, self.state = start, state
        self.saved_step, self.saved_at = start or -1, time.monotonic()
        self.file = f"history/{name}.json"
        earlier = (
            stages.workdir.read_json(self.file) if stages.workdir and stages.workdir.has(self.file) else []
        )
        self.history = [row for row in earlier if row["step"] <= start]
        self.logged = len(self.history)

    def record(self, step: int, state: Any, recent: list[Metrics], save: bool) -> str:
        """Checks the state, saves it if that is due, and returns a line for the progress bar."""
        state, recent = devices.to_host((state, recent))
        means = {name: float(np.mean([metrics[name] for metrics in recent])) for name in recent[0]}
        if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves((means, state))):
            self.save()
            raise RunStoppedError(
                f"The loss of {self.name} became non-finite between steps {self.step} and {step}. The last good "
                f"state, of step {self.step}, is saved. Train in a new --workdir with a lower learning rate."
            )
        halfway = self.step < self.steps / 2 <= step  # Even a short stage has a checkpoint to fall back on.
        self.step, self.state = step, state
        self.history.append({"step": step, **means})
        late = time.monotonic() - self.saved_at >= self.stages.checkpoint_seconds
        if save or halfway or step == self.steps or devices.gather(late)[0]:
            self.save()
        return "  ".join(f"{name} {value:.3f}" for name, value in means.items())

    def save(self) -> None:
        if self.saved_step != self.step:
            devices.on_leader(self._write)
            self.saved_step, self.saved_at = self.step, time.monotonic()

    def _write(self) -> None:
        if workdir := self.stages.workdir:
            workdir.write_json(self.file, self.history)
        self.stages.checkpoints(self.name).save(self.step, self.state, finished=self.step == self.steps)
        if workdir:
            self._write_events(workdir)

    def _write_events(self, workdir: Workdir) -> None:
        from tensorboardX import SummaryWriter

        with SummaryWriter(os.fspath(workdir.path / "tensorboard" / self.name)) as writer:
            for row in self.history[self.logged :]:
                for metric in row.keys() - {"step"}:
                    writer.add_scalar(metric, row[metric], row["step"])
        self.logged = len(self.history)
