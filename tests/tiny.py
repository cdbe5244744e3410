"""Runs small enough for tests, through the real command line."""

import contextlib
import dataclasses
import io
import json
import os
import socket
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np

from zs3d_jax.cli import main
from zs3d_jax.data import store
from zs3d_jax.runtime.loop import Stages
from zs3d_jax.runtime.workdir import Workdir

ROOT = Path(__file__).parents[1]
HIDDEN = ("cup", "sofa", "table", "wardrobe", "clutter", "new_a", "new_b")
SHAPES = ("--narrow=16", "--points=32", "--k=4", "--centres=4", "--batch_size=8", "--rehearsals=1")
ROOMS = (
    *("--narrow=16", "--points=64", "--k=4", "--batch_size=4", "--voxel_size=0.12", "--feature_blocks=64"),
    *(
        "--rehearsals=1",
        "--hidden=16",
        "--critic_steps=2",
        "--gan_batch_size=32",
        "--classifier_batch_size=64",
    ),
    *("--synthetic_seen=200", "--synthetic_unseen=200", "--classifier_learning_rate=0.003"),
)


class Reply(NamedTuple):
    status: int
    out: str
    err: str

    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


def arguments(*given, **flags):
    return [*map(str, given), *(f"--{name}={value}" for name, value in flags.items())]


def zs3d(*given, **flags):
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        status = main.run(arguments(*given, **flags))
    return Reply(status, out.getvalue(), err.getvalue())


def refused(reply, *words):
    assert reply.status == 2, reply
    assert all(word in reply.err for word in words) and "Traceback" not in reply.err, reply.err


class Recipe(NamedTuple):
    """A run's flags, and the folder that it was trained in."""

    flags: tuple
    path: Path

    def train(self, workdir, *given, **flags):
        return zs3d("train", *self.flags, *given, "--json", workdir=workdir, **flags)

    def start(self, workdir, *given, environment=(), **flags):
        command = [
            sys.executable,
            "-m",
            "launch.train",
            *arguments(*self.flags, *given, workdir=workdir, **flags),
        ]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(command, cwd=ROOT, env=os.environ | dict(environment), **pipes)

    @property
    def results(self):
        return json.loads((self.path / "results.json").read_text())


def free_address():
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{free.getsockname()[1]}"


def finish(process):
    try:
        out, err = process.communicate(timeout=300)
    finally:
        process.kill()
    return Reply(process.returncode, out, err)


def weights(workdir):
    """Every array of every stage, by its path."""
    stages = Stages(Workdir.at(workdir))
    trees = {path.name: stages.checkpoints(path.name).final() for path in (workdir / "checkpoints").iterdir()}
    return {jax.tree_util.keystr(path): leaf for path, leaf in jax.tree.leaves_with_path(trees)}


def assert_same_weights(first, second):
    first, second = weights(first), weights(second)
    assert first.keys() == second.keys() and len(first) > 20
    for name in first:
        np.testing.assert_array_equal(first[name], second[name], name)


def permuted(source, out):
    """The dataset with the training labels of its unseen classes and clutter shuffled among their items."""
    data, random = store.load(source), np.random.default_rng(0)
    hidden = [index for index, name in enumerate(data.classes) if name in HIDDEN]

    def shuffle(labels, chosen):
        chosen, labels = chosen & np.isin(labels, hidden), labels.copy()
        labels[chosen] = random.permutation(labels[chosen])
        return labels

    if isinstance(data, store.Shapes):
        store.save_shapes(out, data, data.points, shuffle(data.labels, ~data.is_test), data.is_test, data.ids)
    else:
        rooms = {name: data.read(index) for index, name in enumerate(data.ids)}
        rooms = {
            n: dataclasses.replace(r, labels=shuffle(r.labels, n not in data.test_rooms))
            for n, r in rooms.items()
        }
        store.save_rooms(out, data, rooms.items(), data.test_rooms)
    assert store.load(out).fingerprint != data.fingerprint
    return out


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.name != ".lock"}


def write_words(path, names, seed=0):
    random = np.random.default_rng(seed)
    path.write_text(
        "".join(f"{name} {' '.join(f'{x:.4f}' for x in random.normal(size=12))}\n" for name in names)
    )
    return path
