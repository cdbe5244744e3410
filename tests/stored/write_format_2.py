"""Wrote `format_2.tar.xz`: a tiny run of each method, prepared files, two edits folders, and their answers.

It runs only with the code of commit af27b1f, the release of format 2, from an empty folder.
"""

import json
import os
import shutil
import tempfile
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from tests import serving, tiny, tiny_siglip
from tests.stored.write_format_1 import ROOMS, SHAPES, answers, mostly_dead
from zs3d_jax.data import generated
from zs3d_jax.runtime import supervised

OBJECT_METHODS = ("calibrated", "conse", "basic", "genz", "supervised")
SCENE_METHODS = ("calibrated", "pfnet", "baseline", "genz", "supervised")
RAW = ("--max_steps=100", "--learning_rate=0.02", "--unseen=sofa,table")
RUNS = {
    **{f"objects_{method}": (*SHAPES, f"--method={method}") for method in OBJECT_METHODS},
    **{f"scenes_{method}": (*ROOMS, f"--method={method}") for method in SCENE_METHODS},
    "scenes_raw": (*tiny.ROOMS, "--data=raw_scans", *RAW),
}
for task in ("objects", "scenes"):  # A generator takes a megabyte, and each rehearsal has its own.
    RUNS[f"{task}_genz"] += ("--rehearsals=0",)


def write_raw_scans(folder, random):
    """Each but the first is read or put upright in a way that a later release may do better."""
    folder.mkdir()
    (folder / "classes.txt").write_text("\n".join(generated.ROOM_CLASSES) + "\n")
    for name in ("plain", "signed_colours", "tilted", "outside_ground"):
        room = generated.make_room(random, (4.0, 3.5, 2.6), 0.12)
        xyz, rgb, labels = room.xyz, room.rgb, room.labels
        if name == "signed_colours":
            rgb = rgb / 127.5 - 1
        if name == "tilted":
            xyz = Rotation.from_euler("x", 5, degrees=True).apply(xyz)
        if name == "outside_ground":
            ground = np.column_stack([random.uniform((4.5, -2), (9, 6), (2500, 2)), np.full(2500, -1.0)])
            xyz, rgb = np.vstack([xyz, ground]), np.vstack([rgb, np.full((2500, 3), 90)])
            labels = np.append(labels, np.full(2500, -1))
        table, header = np.column_stack([xyz, rgb, labels]), "x,y,z,r,g,b,label"
        np.savetxt(folder / f"{name}.csv", table, "%.5g", ",", header=header, comments="")


def write_scan_edits():
    """Saved once; then one more edit that is not saved, and one that is undone."""
    serving.write_room("scan.npy")
    flags = {"task": "scenes", "input": "scan.npy", "out": "edited/scan.las", "classes": "floor,wall,beam"}
    session = serving.opened(**flags)
    session.change({"kind": "add", "name": "shelf, 107"})
    serving.click(session, "shelf", "shelf")
    serving.click(session, "poster", "107", spread=False)
    session.save()
    serving.click(session, "north", "beam", spread=False)
    serving.click(session, "south", "other", spread=False)
    session.change({"kind": "undo"})
    return flags


def write_shape_edits():
    serving.write_solids(Path("solids"))
    flags = {"task": "objects", "input": "solids", "out": "edited/answers.csv", "classes": "teapot,piano"}
    session = serving.opened(**flags)
    session.change({"kind": "add", "name": "107"})
    for file, name in (("ball0.ply", "piano"), ("ring1.ply", "107")):
        session.change({"kind": "mark", "name": name, "item": session.files.index(file)})
    session.save()
    return flags


def main():
    supervised.initialiser, random = mostly_dead, np.random.default_rng(1)
    os.environ["ZS3D_SIGLIP"] = str(tiny_siglip.write(Path(tempfile.mkdtemp())))
    generated.write_shapes("shapes.h5", per_class=10, points=64)
    generated.write_rooms("rooms.h5", 3, spacing=0.12)
    tiny.write_words(Path("words.txt"), dict.fromkeys((*generated.SHAPE_CLASSES, *generated.ROOM_CLASSES)))
    Path("shapes").mkdir()
    for name in ("bed", "chair", "cup", "sofa", "table", "wardrobe"):
        np.save(f"shapes/{name}.npy", generated.make_shape(name, random, 256))
    room = generated.make_room(random, (4.0, 3.5, 2.6), 0.12)
    np.save("room.npy", np.hstack([room.xyz, room.rgb]).astype(np.float32))
    write_raw_scans(Path("raw_scans"), random)
    assert tiny.zs3d("prepare", source="raw_scans", out="prepared_scans.h5").status == 0
    recorded = {"edits": {"scan": write_scan_edits(), "shapes": write_shape_edits()}}
    assert tiny.zs3d("prepare", source=_solid_classes(), out="prepared_solids.h5").status == 0
    for name, flags in RUNS.items():
        tiny.zs3d("train", *flags, "--json", vectors="words.txt", workdir=name).json()
        recorded[name] = {"flags": flags, "answers": answers(name)}
    for name in RUNS:  # These name the machine.
        shutil.rmtree(f"{name}/tensorboard")
        for file in (Path(name, "run.json"), *Path(name).rglob("commit_success.txt")):
            file.write_text(file.read_text().replace(f"{Path.cwd()}/", ""))
    for earlier in Path().glob("*_genz/checkpoints/generator/50"):
        shutil.rmtree(earlier)
    Path("answers.json").write_text(json.dumps(recorded))


def _solid_classes():
    """Meshes, so that their prepared file holds figures."""
    folder = Path(tempfile.mkdtemp(), "solids")
    for file in Path("solids").iterdir():
        (folder / file.stem[:-1]).mkdir(parents=True, exist_ok=True)
        shutil.copy(file, folder / file.stem[:-1])
    return folder


if __name__ == "__main__":
    main()
