import json

import pytest

from tests import layouts, tiny
from tests.tiny import refused, zs3d
from zs3d_jax.data.generated import SHAPE_CLASSES
from zs3d_jax.data.splits import load_split
from zs3d_jax.experiments import sweep
from zs3d_jax.experiments.grids import Cell, grid_names, read_grid
from zs3d_jax.io import flags
from zs3d_jax.reporting.sweep_report import GRIDS
from zs3d_jax.runs import training
from zs3d_jax.runs.scoring import open_data
from zs3d_jax.runs.settings import configured, training_flags


@pytest.fixture(autouse=True)
def small_presets(monkeypatch):
    whole = sweep.preset_flags

    def small(name):
        return whole(name) | flags.parse(tiny.SHAPES if "objects_" in name else tiny.ROOMS, *training_flags())

    monkeypatch.setattr(sweep, "preset_flags", small)


@pytest.fixture
def shape_sweep(shapes_file, words, tmp_path):
    given = {
        "grid": "objects_table1",
        "data": shapes_file,
        "vectors": f"{words},{words}",
        "seeds": 0,
        "max_steps": 2,
    }
    return lambda *more, **changes: zs3d("sweep", *more, **given | {"out": tmp_path / "out"} | changes)


def statuses(reply):
    return dict(line.split(": ", 1) for line in reply.out.splitlines())


def test_every_grid_has_tables_and_valid_cells_at_both_sizes():
    assert set(grid_names()) == set(GRIDS)
    for cell in (cell for grid in GRIDS for size in ("cpu", "paper") for cell in read_grid(grid, size, [0])):
        given = sweep.preset_flags(cell.preset) | cell.settings
        assert configured(given, given["task"], "data")[0].method == cell.settings["method"]


def test_shards_divide_the_sixteen_cells_and_a_dry_run_writes_nothing(shape_sweep, tmp_path):
    parts = [statuses(shape_sweep("--dry_run", shard=f"{index}/3")) for index in range(3)]
    assert sorted(name for part in parts for name in part) == sorted(statuses(shape_sweep("--dry_run")))
    assert sum(map(len, parts)) == 16 and all(parts) and not (tmp_path / "out").exists()


def test_a_sweep_carries_on_past_a_failure_and_repeats_nothing(shape_sweep, monkeypatch, tmp_path):
    where, real = "encoder=pointnet,pooling=max,vectors=word2vec", training.train
    with monkeypatch.context() as patch:
        patch.setattr(
            training, "train", lambda run, data: 1 / 0 if run.settings.method == "conse" else real(run, data)
        )
        first = shape_sweep(where=where)
    assert first.status == 1 and "cells failed: conse-pointnet-max" in first.err
    assert list(statuses(shape_sweep(where=where)).values()) == ["trained", "finished earlier"]
    before = tiny.snapshot(tmp_path / "out")
    assert set(statuses(shape_sweep(where=where)).values()) == {"finished earlier"}
    assert tiny.snapshot(tmp_path / "out") == before
    other = tiny.write_words(tmp_path / "other.txt", SHAPE_CLASSES, 1)
    refused(shape_sweep(where=where, vectors=other), "--vectors changed")


@pytest.mark.parametrize(
    ("changes", "word"),
    [
        ({"grid": "objects_table9"}, "objects_table1"),
        ({"grid": "scenes_s3dis"}, "for scenes"),
        ({"data": "nowhere"}, "nowhere"),
        ({"unseen_data": "mcgill:nowhere"}, "nowhere"),
        ({"vectors": ""}, "word2vec"),
        ({"shard": "2/2"}, "from 0"),
        ({"seeds": "a"}, "--seeds"),
    ],
)
def test_bad_input_is_reported_before_any_training(shape_sweep, changes, word, tmp_path):
    refused(shape_sweep(**changes), word)
    assert not (tmp_path / "out").exists()


def test_the_scannet_grid_runs_on_scans_in_its_layout_and_shares_backbones_but_not_between_seeds(tmp_path):
    layouts.write_scannet(tmp_path / "scannet")
    split = load_split("scannet_16_3", open_data(str(tmp_path / "scannet")))
    words = tiny.write_words(
        tmp_path / "words.txt", {n.words.replace(" ", "_") for n in split.seen + split.unseen}
    )
    given = {"data": tmp_path / "scannet", "vectors": words, "max_steps": 1, "out": tmp_path / "out"}
    assert list(statuses(zs3d("sweep", grid="scenes_scannet", seeds=0, **given)).values()) == ["trained"] * 9
    zs3d("sweep", grid="scenes_scannet", seeds="0,1", where="method=pfnet,split=scannet_16_3", **given)
    protocols = [
        json.loads(file.read_text())["protocol"] for file in (tmp_path / "out").glob("*/results.json")
    ]
    assert sorted(p["method"] for p in protocols if p["shared_backbone"]) == ["supervised", "supervised"]
    assert zs3d("report", runs=tmp_path / "out", out=tmp_path / "t.md").status == 0
    assert "66.1" in (tmp_path / "t.md").read_text()


def test_a_cell_that_differs_only_in_its_unseen_count_trains_nothing(
    rooms_file, words, monkeypatch, tmp_path
):
    changes = [{"beta": 0}, {}, {"synthetic_unseen": 900}]
    cells = [
        Cell("scenes_cpu", {"method": "pfnet", "vectors": "word2vec"} | one, 0, "cpu") for one in changes
    ]
    monkeypatch.setattr(sweep, "read_grid", lambda *_: cells)
    assert (
        zs3d("sweep", grid="scenes_s3dis", data=rooms_file, vectors=words, max_steps=1, out=tmp_path).status
        == 0
    )
    folders = [tmp_path / cell.folder(1) for cell in cells]
    trained = [sorted(file.stem for file in folder.glob("history/*")) for folder in folders]
    assert trained == [["backbone", "gan"], ["gan"], []]
    tiny.assert_same_weights(*folders[1:])


def test_methods_with_the_same_head_share_a_backbone(shape_sweep):
    given = {"grid": "objects_best", "where": "vectors=word2vec+glove,hints=", "seeds": "0"}
    shards = [statuses(shape_sweep("--dry_run", shard=f"{index}/2", **given)) for index in range(2)]
    assert [[name.split("-")[0] for name in shard] for shard in shards] == [["calibrated", "genz"], []]
