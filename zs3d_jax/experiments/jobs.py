"""Whole jobs for the benchmark, from files to answers. Each is a process of its own, timed with its start-up.

Compiled code is kept between processes, as it is for a user. Pictures and embeddings are not.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from zs3d_jax.io.errors import InputError
from zs3d_jax.io.locations import cache_root

Row = dict[str, Any]

# A script's last line on stderr is its peak memory.
START = """
import atexit, json, sys
from zs3d_jax.runtime import memory
atexit.register(lambda: print(memory.peak_megabytes(), file=sys.stderr))
"""
COMMAND = "from zs3d_jax.cli.main import main; main()"
CLASSIFY = """
import zs3d_jax
given = json.load(sys.stdin)
zs3d_jax.pretrained().classify(given["files"], given["names"], allow_other=False)
"""
SEGMENT = """
import zs3d_jax
given = json.load(sys.stdin)
model = zs3d_jax.load(given["workdir"]) if given["workdir"] else zs3d_jax.pretrained()
found = model.segment(zs3d_jax.read_survey(given["scan"]))
zs3d_jax.write_plan(given["plan"], found) if given["plan"] else found.objects
"""
PEER = """
memory.reuse_freed_memory()
from zs3d_jax.experiments.torch_peer import name_shapes
print(json.dumps(name_shapes(**json.load(sys.stdin))))
"""
GENERATED_POINTS = 20_000


def write_shapes(folder: Path) -> Path:
    """A dense cloud of each kind of generated furniture."""
    import numpy as np

    from zs3d_jax.data.generated import SHAPE_CLASSES, make_shape

    for name in SHAPE_CLASSES:
        (folder / name).mkdir()
        np.save(folder / name / "shape.npy", make_shape(name, np.random.default_rng(0), GENERATED_POINTS))
    return folder


def name_shapes(folder: Path) -> Row:
    files, names = _labelled_files(folder)
    flags = ["predict", "--task=objects", f"--classes={','.join(names)}", "--allow_other=false", "--json"]
    _process(COMMAND, *flags, f"--input={files[0]}")  # Downloads and compiles.
    row, printed = _process(COMMAND, *flags, f"--input={folder}")
    row |= _scored({answer["file"]: answer["label"] for answer in json.loads(printed)})
    return _with_api(row, _process(CLASSIFY, given={"files": files, "names": names})[0])


def name_shapes_by_peer(peer: str, folder: Path) -> Row:
    from zs3d_jax.features.picture_reference import PROMPTS
    from zs3d_jax.features.siglip import load_siglip
    from zs3d_jax.io.names import plain_name

    files, names = _labelled_files(folder)
    try:
        model = str(load_siglip().file("config.json").parent)
    except InputError as error:
        raise RuntimeError(error) from None
    prompts = {name: PROMPTS[0].format(plain_name(name)) for name in names}
    row, printed = _process(PEER, given={"peer": peer, "folder": model, "files": files, "prompts": prompts})
    return row | _scored(json.loads(printed))


def label_scan(scan: str, workdir: str, scratch: Path, plan: str = "") -> Row:
    import numpy as np

    from zs3d_jax.data.generated import make_room

    room: Any = make_room(np.random.default_rng(0), (5.0, 4.0, 2.6), 0.028)
    np.save(generated := scratch / "room.npy", np.hstack([room.xyz, room.rgb]))
    model = f"--workdir={workdir}" if workdir else "--task=scenes"
    flags = ["predict", model, f"--out={scratch / 'labelled.ply'}", f"--plan={plan}", "--json"]
    scan = scan or str(generated)
    _process(COMMAND, *flags, f"--input={generated}")  # Downloads and compiles.
    row, printed = _process(COMMAND, *flags, f"--input={scan}")
    row["points"] = json.loads(printed)["points"]
    return _with_api(row, _process(SEGMENT, given={"scan": scan, "workdir": workdir, "plan": plan})[0])


def draw_building(workdir: str, scratch: Path) -> Row:
    """A generated home, from its file to its labels and its plan."""
    import numpy as np

    from zs3d_jax.data.generated import make_scanned_building

    home: Any = make_scanned_building(seed=0, style="home", scanned_by="tripod").cloud
    np.save(scan := scratch / "home.npy", home.xyz if home.rgb is None else np.hstack([home.xyz, home.rgb]))
    return label_scan(str(scan), workdir, scratch, str(scratch / "plan.pdf"))


def _labelled_files(folder: Path) -> tuple[list[str], list[str]]:
    from zs3d_jax.data.files import is_cloud_file

    if not (files := sorted(filter(is_cloud_file, folder.glob("*/*")))):
        raise InputError(f"--shapes={folder} has no folder of shapes in it. Give it one for each name.")
    return list(map(str, files)), sorted({path.parent.name for path in files})


def _scored(labels: dict[str, str]) -> Row:
    right = sum(Path(file).parent.name == label for file, label in labels.items())
    return {"files": len(labels), "top1": 100 * right / len(labels)}


def _with_api(command: Row, api: Row) -> Row:
    return command | {"api_ms": api["step_ms"], "over_command": api["step_ms"] / command["step_ms"]}


def _process(script: str, *arguments: str, given: Any = None) -> tuple[Row, str]:
    """Its time and peak memory, and what it printed."""
    compiled = {
        "JAX_COMPILATION_CACHE_DIR": str(cache_root() / "compiled"),
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    }
    with tempfile.TemporaryDirectory() as cache:
        began = time.perf_counter()
        done = subprocess.run(
            [sys.executable, "-c", START + script, *arguments],
            input=json.dumps(given),
            env=compiled | os.environ | {"ZS3D_CACHE": cache},
            capture_output=True,
            text=True,
        )
        seconds = time.perf_counter() - began
    lines = done.stderr.splitlines()
    if done.returncode:
        raise RuntimeError(lines[-2] if len(lines) > 1 else f"exit status {done.returncode}")
    return {"step_ms": 1000 * seconds, "peak_mb": float(lines[-1])}, done.stdout
