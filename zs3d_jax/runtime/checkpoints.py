"""A stage's Orbax checkpoints, each with a checksum, since Orbax restores a flipped bit silently."""

import dataclasses
import hashlib
import uuid
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp
from etils import epath
from flax import serialization

from zs3d_jax.io.errors import DamagedError, InputError, ReadError, RunStoppedError, brief
from zs3d_jax.io.progress import log
from zs3d_jax.runtime.damage import is_damaged, record_checksums
from zs3d_jax.runtime.workdir import exists, reading

KEPT = 2  # The newest, and one to fall back on if that is damaged.


@dataclasses.dataclass(frozen=True)
class Checkpoints:
    """Holds host arrays, so that any number of devices can restore them. One host calls `save` and `resume`."""

    folder: epath.Path

    def steps(self) -> list[int]:
        with reading(self.folder):
            entries = self.folder.iterdir() if exists(self.folder) else ()
            return sorted(int(entry.name) for entry in entries if entry.name.isdigit())

    def save(self, step: int, state: Any, finished: bool) -> None:
        """Older checkpoints go only once this one is whole."""
        tree = {"state": serialization.to_state_dict(state), "finished": finished}
        tree = jax.tree.map(np.asarray, tree)
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            for leftover in self.folder.glob("*orbax-checkpoint-tmp*"):
                leftover.rmtree()
            _checkpointer().save(self.folder / str(step), {**tree, "checksum": _checksum(tree)})
            record_checksums(self.folder / str(step))
        except (OSError, ValueError) as error:  # TensorStore reports a full disk as a ValueError.
            raise RunStoppedError(
                f"Cannot write a checkpoint in {self.folder}: {brief(error)}. Earlier "
                "checkpoints are intact. Free some space, then repeat the command to resume."
            ) from None
        for old in self.steps()[:-KEPT]:
            (self.folder / str(old)).rmtree()

    def resume(self) -> dict[str, Any] | None:
        """The newest sound checkpoint, as `step`, `state` and `finished`. Damaged ones are set aside.

        One that cannot be read raises `ReadError`, and then nothing is set aside.
        """
        newest, damaged = None, []
        for step in reversed(self.steps()):
            if (saved := self._read(step)) is not None:
                newest = {"step": step, **saved}
                break
            damaged.append(step)
        for step in damaged:
            aside = self.folder / f"damaged-{step}-{uuid.uuid4().hex[:6]}"
            (self.folder / str(step)).rename(aside)
            log.warning("The checkpoint of step %d is corrupt, and was set aside as %s", step, aside)
        return newest

    def final(self) -> dict[str, Any]:
        """The state that the stage ended with. Changes nothing on disk."""
        fix = "Repeat the run's train command, which resumes from the last sound checkpoint."
        steps = self.steps()
        saved: Any = self._read(steps[-1]) if steps else {"finished": False}
        if saved is None:
            raise DamagedError(f"The checkpoint {self.folder / str(steps[-1])} is corrupt. {fix}")
        if not saved["finished"]:
            raise InputError(f"Training has not finished: {self.folder} has no final checkpoint. {fix}")
        return saved["state"]

    def _read(self, step: int) -> dict[str, Any] | None:
        """None if the checkpoint is damaged."""
        path = self.folder / str(step)
        try:
            tree = _checkpointer().restore(path)
            checksum = tree.pop("checksum")
        except MemoryError:
            raise
        except Exception as error:  # Orbax raises the same types for damage and for a failing disk.
            with reading(path):
                if is_damaged(path, error):
                    return None
            raise ReadError.of(path, error.__cause__ or error) from None
        return tree if np.array_equal(checksum, _checksum(tree)) else None


def _checkpointer() -> ocp.Checkpointer:
    this_host = jax.process_index()
    alone = ocp.options.MultiprocessingOptions(
        primary_host=this_host, active_processes={this_host}, barrier_sync_key_prefix=f"host{this_host}"
    )
    return ocp.Checkpointer(
        ocp.PyTreeCheckpointHandler(multiprocessing_options=alone), multiprocessing_options=alone
    )


def _checksum(tree: Any) -> np.ndarray:
    digest = hashlib.sha256()
    for path, leaf in jax.tree.leaves_with_path(tree):
        array = np.asarray(leaf)
        digest.update(repr((jax.tree_util.keystr(path), array.shape, array.dtype.str)).encode())
        digest.update(array.tobytes())
    return np.frombuffer(digest.digest(), np.uint8)
