"""Trained networks on this host's devices.

Threads make the calls, and each call takes the next device. That suits a CPU too: XLA would split each small
operation over the cores, and lose most of the gain to waiting.
"""

import collections
import itertools
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from typing import Any

import jax
import numpy as np

from zs3d_jax.nn.clouds import on_cpu
from zs3d_jax.runtime.devices import inference_devices
from zs3d_jax.runtime.threads import ahead, usable_cores

ACCELERATOR_BATCHES = 16  # A CPU's batch fits its cache. An accelerator's is this many times as large.
# Compiler options for a function that several threads call: its small operations each stay on one core.
UNSPLIT = {"xla_disable_hlo_passes": "cpu-parallel-task-assigner"}


def batch_for_device(on_a_cpu: int) -> int:
    return on_a_cpu if on_cpu() else ACCELERATOR_BATCHES * on_a_cpu


class Replicas:
    """A tree of weights. A jitted function runs where its weights are, so `next` shares calls out among devices."""

    def __init__(self, weights: Any) -> None:
        self._weights, self._turns = weights, itertools.cycle(inference_devices())
        self._lock = threading.Lock()
        self.copies: dict[Any, Any] = {}  # By device, each made on its first turn.

    def __next__(self) -> Any:
        with self._lock:
            if (device := next(self._turns)) not in self.copies:
                self._weights = self.copies[device] = jax.device_put(self._weights, device)
            return self.copies[device]


class Batcher:
    """Joins the calls that threads make meanwhile into one batch, so that an accelerator is fed while they draw.

    A batch is padded to one size. So it compiles once, and no result depends on what it was batched with.
    """

    def __init__(self, function: Callable[[np.ndarray], Any], size: int) -> None:
        self._function, self._size = function, size
        self._waiting, self._lock = collections.deque[tuple[np.ndarray, Future]](), threading.Lock()
        self._turns = threading.Semaphore(2 * (usable_cores() if on_cpu() else len(inference_devices())))

    def __call__(self, item: np.ndarray) -> np.ndarray:
        self._waiting.append((item, answer := Future[np.ndarray]()))
        while not (answer.running() or answer.done()):
            with self._turns:
                self._run_some(answer)
        return answer.result()

    def _run_some(self, own: Future) -> None:
        with self._lock:
            count = 0 if own.running() or own.done() else min(self._size, len(self._waiting))
            batch = [self._waiting.popleft() for _ in range(count)]
            for _, answer in batch:
                answer.set_running_or_notify_cancel()
        try:
            items = [item for item, _ in batch]
            results = (
                np.asarray(self._function(np.stack((items * self._size)[: self._size]))) if batch else ()
            )
        except BaseException as error:
            for _, answer in batch:
                answer.set_exception(error)
            raise
        for (_, answer), result in zip(batch, results, strict=False):
            answer.set_result(result)


class LocalRunner:
    """Applies a jitted `function(variables, rows)` in batches of one shape."""

    def __init__(self, function: Callable[[Any, Any], Any], variables: Any, batch_size: int) -> None:
        self.function, self.variables, self.batch_size = function, Replicas(variables), batch_size

    def batches(
        self, count: int, rows: Callable[[np.ndarray], np.ndarray]
    ) -> Iterator[tuple[np.ndarray, Any]]:
        """Yields (indices, outputs) for `rows(indices)`, which several threads call."""

        def run(start: int) -> tuple[np.ndarray, Any]:
            indices = np.arange(start, min(start + self.batch_size, count))
            outputs = self.function(next(self.variables), rows(np.resize(indices, self.batch_size)))
            return indices, jax.tree.map(lambda output: np.asarray(output)[: len(indices)], outputs)

        # An accelerator has two threads, so that one makes a batch while the other waits for its own.
        threads = usable_cores() if on_cpu() else max(usable_cores(), 2 * len(inference_devices()))
        return ahead(run, range(0, count, self.batch_size), threads)

    def __call__(self, rows: np.ndarray) -> Any:
        outputs = [output for _, output in self.batches(len(rows), rows.__getitem__)]
        return jax.tree.map(lambda *parts: np.concatenate(parts), *outputs)
