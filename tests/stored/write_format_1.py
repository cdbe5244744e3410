"""Wrote `format_1.tar.xz`: a tiny run of each method, its prepared files, and its answers.

It runs only in a checkout of commit 030974a, the release of format 1, from an empty folder.
"""

import json
import shutil
from pathlib import Path

import jax
import numpy as np

from tests import tiny
from zs3d_jax.data import generated
from zs3d_jax.runtime import supervised

LIVE_UNITS = 12
SHAPES = (*tiny.SHAPES, "--data=shapes.h5", "--max_steps=100", "--epochs=30", "--learning_rate=0.01")
ROOMS = (*tiny.ROOMS, "--data=rooms.h5", "--max_steps=100", "--learning_rate=0.02")
RUNS = {
    **{f"objects_{m}": (*SHAPES, f"--method={m}") for m in ("calibrated", "conse", "basic", "supervised")},
    **{f"scenes_{m}": (*ROOMS, f"--method={m}") for m in ("calibrated", "pfnet", "baseline", "supervised")},
    "scenes_unlabelled": (*ROOMS, "--use_unlabelled", "--hints=s3dis", "--backbone_from=scenes_calibrated"),
}


def mostly_dead(*given, initialiser=supervised.initialiser):
    """The widest layers have fixed sizes. Units that start at zero stay there, and compress to nothing."""

    def cut(weights):
        if weights.ndim == 2 and weights.shape[0] >= 256:
            weights = weights.at[LIVE_UNITS:].set(0)
        if weights.ndim == 2 and weights.shape[1] >= 256:
            weights = weights.at[:, LIVE_UNITS:].set(0)
        return weights

    def init(key):
        state = initialiser(*given)(key)
        return state.replace(params=jax.tree.map(cut, state.params))

    return init


def answers(name):
    is_shapes, found = name.startswith("objects"), {}
    for hints in ("none", "modelnet40" if is_shapes else "s3dis"):
        given = {"workdir": name, "hints": hints}
        found[hints] = {"evaluate": tiny.zs3d("evaluate", "--json", **given).json()}
        if is_shapes:
            found[hints]["predict"] = tiny.zs3d("predict", "--json", input="shapes", **given).json()
        else:
            tiny.zs3d("predict", "--json", input="room.npy", out="../labelled.npy", **given).json()
            found[hints]["predict"] = np.load("../labelled.npy")["label"].tolist()
    return found


def main():
    supervised.initialiser, random = mostly_dead, np.random.default_rng(1)
    generated.write_shapes("shapes.h5", per_class=10, points=64)
    generated.write_rooms("rooms.h5", 3, spacing=0.12)
    tiny.write_words(Path("words.txt"), dict.fromkeys((*generated.SHAPE_CLASSES, *generated.ROOM_CLASSES)))
    Path("shapes").mkdir()
    for name in ("bed", "chair", "cup", "sofa", "table", "wardrobe"):
        np.save(f"shapes/{name}.npy", generated.make_shape(name, random, 256))
    room = generated.make_room(random, (4.0, 3.5, 2.6), 0.12)
    np.save("room.npy", np.hstack([room.xyz, room.rgb]).astype(np.float32))
    recorded = {}
    for name, flags in RUNS.items():
        tiny.zs3d("train", *flags, "--json", vectors="words.txt", workdir=name).json()
        recorded[name] = {"flags": flags, "answers": answers(name)}
    for name in RUNS:  # These name the machine.
        shutil.rmtree(f"{name}/tensorboard")
        for file in (Path(name, "run.json"), *Path(name).rglob("commit_success.txt")):
            file.write_text(file.read_text().replace(f"{Path.cwd()}/", ""))
    Path("answers.json").write_text(json.dumps(recorded))


if __name__ == "__main__":
    main()
