"""A run on a folder of raw files still knows its data after reading and uprighting have changed."""

import dataclasses
import json
import os
import shutil
import time
from pathlib import Path

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from tests import tiny
from tests.stored import checks
from tests.stored.write_format_2 import write_raw_scans
from tests.tiny import refused, zs3d
from zs3d_jax.data import datasets
from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.layouts import convert, own
from zs3d_jax.io import flags
from zs3d_jax.runs.scoring import open_data
from zs3d_jax.runs.settings import training_flags
from zs3d_jax.runs.training import plan

CHANGED = "the contents of --data changed"
TURN = Rotation.from_euler("z", 3, degrees=True)


def next_release(monkeypatch):
    """Darker colours, everything turned a little, and one point in fifty dropped as a stray."""

    def read(path, read=own.read_cloud):
        cloud = read(path)
        return dataclasses.replace(cloud, rgb=None if cloud.rgb is None else cloud.rgb // 8 * 7)

    def scans(*given, upright=convert.own_scans):
        for name, cloud in upright(*given):
            kept = np.arange(len(cloud.xyz)) % 50 > 0
            yield name, Cloud(TURN.apply(cloud.xyz[kept]), cloud.rgb[kept], cloud.labels[kept])

    def shape(*given, upright=convert.upright_shape):
        cloud = upright(*given)
        return dataclasses.replace(cloud, xyz=TURN.apply(cloud.xyz))

    monkeypatch.setattr(own, "read_cloud", read)
    monkeypatch.setattr(convert, "own_scans", scans)
    monkeypatch.setattr(convert, "upright_shape", shape)
    monkeypatch.setattr(datasets, "code_digest", lambda module: "the next release")


def later(*paths):
    """As an edit or a plain copy would leave them."""
    for path in paths:
        os.utime(path, (time.time() + 9, time.time() + 9))
    return paths[0]


def copied(folder, name):
    return later(shutil.copytree(folder, Path(name)), *Path(name).rglob("*"))


def as_format_2(run):
    record = json.loads((run / "run.json").read_text())
    del record["data"]["source"], record["data"]["room_digests"]
    (run / "run.json").write_text(json.dumps(record | {"format": 2}))


def relabel(scan):
    lines = scan.read_text().splitlines()
    lines[1:400] = [f"{line.rpartition(',')[0]},3" for line in lines[1:400]]
    scan.write_text("\n".join(lines))
    later(scan)


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    return checks.unpack("format_2", tmp_path_factory.mktemp("stored"))


@pytest.fixture(params=["stored", "new"])
def scans(request, unpacked, tmp_path, monkeypatch):
    """The recipe of `scenes_raw`, as the release left it or with today's record."""
    monkeypatch.chdir(tmp_path)
    for name in ("scenes_raw", "raw_scans", "words.txt", "answers.json"):
        (shutil.copytree if "." not in name else shutil.copy2)(unpacked / name, name)
    recipe = checks.recipe("scenes_raw")
    if request.param == "new":
        run = plan(flags.parse(recipe.flags, *training_flags()), "fresh", open_data("raw_scans"))
        Path("scenes_raw/run.json").write_text(json.dumps(run.record()))
    next_release(monkeypatch)
    record = json.loads(Path("scenes_raw/run.json").read_text())
    assert open_data("raw_scans").fingerprint != record["data"]["fingerprint"]
    assert bool(record["data"].get("source")) == (request.param == "new")
    return recipe


def test_a_run_on_scans_evaluates_and_resumes_even_from_a_copy_of_them(scans):
    before = scans.results
    checks.interrupted("scenes_raw", Path("stopped"))
    scored = zs3d("evaluate", "--json", workdir=scans.path).json()
    assert scored["seen"]["top1"] == pytest.approx(before["seen"]["top1"], abs=6)
    assert scans.train("stopped", data=copied("raw_scans", "moved")).json()["seen"] == scored["seen"]
    assert json.loads(Path("stopped/run.json").read_text())["data"]["source"]


def test_other_scans_and_other_labels_are_still_refused(scans):
    write_raw_scans(Path("others"), np.random.default_rng(2))
    refused(scans.train(scans.path, data=copied("others", "same_names")), CHANGED)
    shutil.copytree("raw_scans", "fewer", ignore=shutil.ignore_patterns("plain.csv"))
    refused(scans.train(scans.path, data="fewer"), CHANGED)
    relabel(Path("raw_scans/plain.csv"))
    refused(scans.train(scans.path), CHANGED)
    refused(zs3d("evaluate", workdir=scans.path), "has changed since training")


def test_rooms_that_were_trained_on_are_still_no_test_rooms(scans):
    Path("rooms.txt").write_text("plain\n")
    shutil.copy(copied("raw_scans", "more") / "tilted.csv", "more/new.csv")
    for data in ("raw_scans", "more"):
        given = {"data": data, "test_rooms": "rooms.txt"}
        refused(zs3d("evaluate", workdir=scans.path, **given), "trained on the test rooms plain")
        refused(scans.train("borrowed", backbone_from=scans.path, **given), "trained on the test rooms plain")


def test_rooms_are_known_though_more_of_their_points_are_kept_now(scans):
    record = json.loads(Path("scenes_raw/run.json").read_text())
    record["data"]["training_rooms"]["plain"] = record["backbone"]["rooms"]["plain"] = 5500
    Path("scenes_raw/run.json").write_text(json.dumps(record))
    Path("rooms.txt").write_text("plain\n")
    if record["data"].get("source"):  # With its files' digests, a run knows a room in any other dataset too.
        shutil.copy("raw_scans/tilted.csv", "raw_scans/new.csv")
    refused(
        zs3d("evaluate", workdir=scans.path, data="raw_scans", test_rooms="rooms.txt"), "test rooms plain"
    )


def write_boxes(folder, seed):
    random = np.random.default_rng(seed)
    for name, sides in (("bed", (4, 3, 1)), ("table", (2, 2, 2)), ("wardrobe", (2, 1, 4))):
        (folder / name).mkdir(parents=True)
        for number in range(5):
            trimesh.creation.box(sides * random.uniform(0.7, 1.3, 3)).export(folder / name / f"{number}.off")
    return folder


@pytest.mark.parametrize("is_stored", [True, False])
def test_a_run_on_meshes_knows_them_from_others(is_stored, words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    given = tiny.arguments(*tiny.SHAPES, method="basic", unseen="table", vectors=words, max_steps=2)
    recipe = tiny.Recipe((*given, f"--data={write_boxes(Path('boxes'), 0)}"), Path("run"))
    recipe.train("run").json()
    if is_stored:
        as_format_2(recipe.path)
    before = open_data("boxes").fingerprint
    next_release(monkeypatch)
    assert open_data("boxes").fingerprint != before
    assert zs3d("evaluate", "--json", workdir="run").json()["per_class"]["table"]["count"] == 1
    refused(recipe.train("run", data=copied(write_boxes(Path("others"), 1), "new/boxes")), CHANGED)
    recipe.train(shutil.copytree("run", "again"), data=copied("boxes", "moved")).json()
    trimesh.creation.icosphere().export("boxes/bed/0.off")
    later("boxes/bed/0.off")
    refused(recipe.train("run"), CHANGED)


def test_the_source_follows_the_flags_and_a_linked_buffer(tmp_path):
    def write(name, sides):
        (tmp_path / name).mkdir(exist_ok=True)
        for file, content in trimesh.creation.box(sides).scene().export(file_type="gltf").items():
            if file.endswith(".bin") or not (tmp_path / name / file).exists():
                (tmp_path / name / file).write_bytes(content)

    write("a", (1, 2, 3))
    write("b", (1, 1, 1))
    first = open_data(tmp_path).source.digest
    assert open_data(tmp_path, "x").source.digest != first
    write("a", (3, 2, 1))
    assert open_data(tmp_path).source.digest != first
