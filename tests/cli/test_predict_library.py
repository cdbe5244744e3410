"""A library of parts: sizes, tags, synonyms, parents and exports. The tiny model's names are random."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import trimesh
from PIL import Image

import zs3d_jax
from tests.tiny import refused, zs3d
from zs3d_jax import Cloud, InputError
from zs3d_jax.data import generated
from zs3d_jax.data.measures import Measures
from zs3d_jax.evidence.shape_examples import by_size
from zs3d_jax.evidence.sizes import proportion_evidence, real_size_evidence
from zs3d_jax.semantics.glossary import Gloss, read_glossary

NO_HINTS = np.full((3, 3), np.nan)


def nut(thread, height=0.8):
    return trimesh.creation.annulus(thread / 2, 0.9 * thread, height * thread, sections=6)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("library")
    (folder / "nuts").mkdir()
    nut(4, 0.82).export(folder / "nuts" / "small.stl")
    nut(10, 0.78).export(folder / "nuts" / "large.stl")
    trimesh.creation.box((0.3, 0.1, 0.02)).export(folder / "board.glb")
    return folder


def predict(source, *given, **flags):
    return zs3d(
        "predict", "--task=objects", "--json", *given, input=source, **{"classes": "nut,plank"} | flags
    )


def table(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_each_row_has_its_size_and_a_file_keeps_its_own_unit(folder, tmp_path):
    for _ in range(2):  # The second time from the cache.
        board, large, _ = predict(folder, units="mm", out=tmp_path / "a.csv").json()
        assert (board["size"], board["units"], board["faces"]) == ([0.3, 0.1, 0.02], "m", 12)
        assert (large["size"][::2], large["units"], large["faces"]) == ([18, 7.8], "mm", 48)
    row = table(tmp_path / "a.csv")[1]
    assert [row[key] for key in ("size_x", "size_z", "units", "faces")] == ["18", "7.8", "mm", "48"]
    assert predict(large["file"]).json()[0]["units"] is None
    answer = zs3d_jax.pretrained().classify(large["file"], "nut,plank", units="mm")
    assert (list(answer.size), answer.units, answer.faces) == (large["size"], "mm", 48)
    assert answer.scores == pytest.approx(large["scores"]) and answer.thumbnail.startswith(b"\xff\xd8")
    assert (
        "18 x 15.59 x 7.8 mm" in zs3d("predict", task="objects", input=folder, classes="nut", units="mm").out
    )


def test_a_run_gives_sizes_too_and_takes_the_pictures_for_tags(folder, shape_run):
    rows = zs3d("predict", "--json", workdir=shape_run.path, input=folder).json()
    assert rows[0]["size"] == [0.3, 0.1, 0.02] and not rows[0]["protocol"]["pictures"]
    assert zs3d("predict", "--json", workdir=shape_run.path, input=folder, tags="wood").json()[0][
        "tag_scores"
    ]
    refused(zs3d("predict", workdir=shape_run.path, input=folder, tags="wood", use_pictures=False), "Tags")


def test_a_size_leaves_out_what_is_not_the_shape_and_its_diagonal_takes_any_turn():
    box = trimesh.creation.box((8, 2, 1))
    stray = Measures.of(Cloud(np.vstack([box.vertices, [[99, 0, 0], [np.nan] * 3]]), faces=box.faces))
    assert stray.size == (8, 2, 1) and np.isnan(stray.metres)
    box.apply_transform(trimesh.transformations.rotation_matrix(1, [1, 2, 3]))
    assert Measures.of(Cloud(box.vertices, faces=box.faces, units="cm")).metres == pytest.approx(
        0.083, rel=0.05
    )
    assert Measures.of(Cloud(np.eye(3), units="m", height_scale=0.3048)).size == (1, 1, 0.3048)


def test_examples_of_two_sizes_sort_their_own_kind_only_where_the_unit_is_known(folder, tmp_path):
    # Each example has the proportions of the other size's shape, so the pictures alone are wrong.
    for name, mesh in {"M4": nut(4, 0.78), "M10": nut(10, 0.82)}.items():
        mesh.export(tmp_path / f"{name}.stl")
    labels = [
        [row["label"] for row in predict(folder / "nuts", classes="", examples=tmp_path, units=units).json()]
        for units in ("mm", "")
    ]
    assert labels == [["M10", "M4"], ["M4", "M10"]]


def test_size_decides_only_between_look_alikes_that_words_do_not_tell_apart():
    shares, sides = np.array([[0.1, 0.6, 0.3]]), np.array([[1, 1, 1], [1, 1, 1], [3, 3, 3.0]])
    alike, labels, same = np.ones((3, 1)), np.arange(2), np.array([0, 0, -1])
    np.testing.assert_allclose(by_size(shares, alike, sides, labels, same), [[0.7, 0, 0.3]], atol=1e-3)
    unknown = [np.where(np.arange(3)[:, None] == row, np.nan, sides) for row in range(3)]
    cases = [
        (alike, sides, np.array([0, 1, -1])),
        (np.eye(3), sides, same),
        *((alike, one, same) for one in unknown),
    ]
    for features, own, meanings in cases:
        np.testing.assert_array_equal(by_size(shares, features, own, labels, meanings), shares)


def test_hints_of_two_sizes_sort_their_own_kind(folder):
    hints = {"A": (0.0072, 0.0062, 0.0032), "B": (0.018, 0.0156, 0.008)}
    files, model = [folder / "nuts" / f"{name}.stl" for name in ("small", "large")], zs3d_jax.pretrained()
    odds = [
        [
            np.log(one.scores["A"] / one.scores["B"])
            for one in model.classify(files, list(hints), hints=hints, units=units)
        ]
        for units in ("mm", None)
    ]
    assert (np.subtract(*odds) * [1, -1] > 1).all()


def test_a_size_that_is_unknown_or_fits_no_name_says_nothing():
    usual = np.array([[0.02, 0.02, 0.002], [0.6, 0.6, 0.2], [np.nan] * 3])
    sides = np.array([[0.016, 0.016, 0], [0.7, 0.7, 0.2], [70e3, 70e3, 20e3], [np.nan] * 3])
    expected = [[0, -1, 0], [-1, 0, 0], [0, 0, 0], [0, 0, 0]]
    np.testing.assert_allclose(real_size_evidence(sides, NO_HINTS, usual).scores, expected, atol=0.06)


def test_proportions_count_at_any_scale_and_any_way_up():
    usual, rod = np.array([[1, 0.05, 0.05], [1, 1, 0.05], [1, 1, 1]]), np.array([0.3, 8, 0.4])
    scores = proportion_evidence(np.array([rod, 100 * rod[::-1], np.roll(rod, 1)]), usual)
    assert (scores.argmax(axis=1) == 0).all() and np.ptp(scores, axis=0).max() < 1e-9


def test_a_tag_is_scored_by_itself_and_gives_its_parents(folder, tmp_path):
    (tags := tmp_path / "tags.csv").write_text(
        "name,synonyms,parent\nnut,,fastener\nfastener,,part\n=wood,timber,\n"
    )
    alone = {
        tag: predict(folder, tags=tag).json()[0]["tag_scores"][tag]
        for tag in ("nut", "fastener", "=wood", "timber")
    }
    row = predict(folder, tags=tags, out=tmp_path / "a.csv").json()[0]
    parent, wood = max(alone["nut"], alone["fastener"]), max(alone["=wood"], alone["timber"])
    assert row["tag_scores"] == pytest.approx(
        {"nut": alone["nut"], "fastener": parent, "=wood": wood, "part": parent}
    )
    assert set(row["tags"]) == {tag for tag, score in row["tag_scores"].items() if score > 0.5}
    assert float(table(tmp_path / "a.csv")[0]["tag:=wood"]) == pytest.approx(wood, rel=1e-4)
    assert "tags" not in predict(folder).json()[0]


def test_a_name_has_the_score_of_its_best_synonym_and_a_part_number_only_those(folder, tmp_path):
    (classes := tmp_path / "c.csv").write_text("name,synonyms,parent\nP-107,mug;teapot,=kitchen\npiano,,\n")
    rows, plain = predict(folder, classes=classes).json(), predict(folder, classes="mug,teapot,piano").json()
    for row, (mug, teapot, piano) in zip(rows, (one["scores"].values() for one in plain), strict=True):
        assert list(row["scores"]) == ["P-107", "piano"]
        assert row["scores"]["P-107"] / row["scores"]["piano"] == pytest.approx(
            max(mug, teapot) / piano, rel=1e-4
        )
    given = {"P-107": {"synonyms": ["mug", "teapot"], "parent": "kitchen"}}
    answer = zs3d_jax.pretrained().classify(rows[0]["file"], given, allow_other=False)
    assert (answer.label, answer.parent) == ("P-107", "kitchen")


@pytest.mark.parametrize(
    "text",
    [
        "name,synonyms,parent\nbolt,screw;hex bolt,fastener\nbox,,\n",
        '\ufeffParent;Class Name;Aliases\r\nfastener ;bolt;"screw, hex bolt"\r\n;box;\r\n;;\r\n',
        "My parts\n\nid\tname\tsynonym\tparent\n1\tbolt\tscrew | hex bolt\tfastener\n2\tbox\n",
    ],
)
def test_a_class_list_with_synonyms_reads_as_people_save_it(tmp_path, text):
    (tmp_path / "a.csv").write_text(text, newline="")
    assert read_glossary(tmp_path / "a.csv") == {
        "bolt": Gloss(("screw", "hex bolt"), "fastener"),
        "box": Gloss(),
    }


def test_a_list_with_a_class_called_parent_is_a_list_and_a_bad_glossary_is_refused(tmp_path):
    (path := tmp_path / "a.csv").write_text("name\nparent\nchild\n")
    assert read_glossary(path) == {}
    path.write_text("name,parent\nbolt,fastener\nbolt,lock\n")
    for bad, words in ((path, "another row"), ({"bolt": "screw"}, "Give a dict")):
        with pytest.raises(InputError, match=words):
            read_glossary(bad)


def test_thumbnails_lie_as_the_files_do_and_search_writes_its_rows(folder, tmp_path):
    predict(folder, out=tmp_path / "a.csv", thumbnails=tmp_path / "all", classes="faces,nut").json()
    rows = table(tmp_path / "a.csv")
    assert (
        Path(rows[1]["thumbnail"]) == tmp_path / "all/nuts/large.stl.thumbnail.jpg"
        and "faces_score" in rows[1]
    )
    assert [Image.open(row["thumbnail"]).size for row in rows] == [(224, 224)] * 3
    flags = {"input": folder, "like": rows[2]["file"], "top": 2, "thumbnails": tmp_path / "best"}
    found = zs3d("search", "--json", out=tmp_path / "b.csv", **flags).json()
    assert [(row["file"], row["faces"]) for row in table(tmp_path / "b.csv")] == [
        (one["file"], "48") for one in found
    ]
    assert Path(found[0]["thumbnail"]).read_bytes() == Path(rows[2]["thumbnail"]).read_bytes()
    zs3d("search", out=tmp_path / "b.json", **flags)
    assert (
        json.loads((tmp_path / "b.json").read_text()) == found
        and len(list((tmp_path / "best").rglob("*.jpg"))) == 2
    )
    refused(zs3d("search", out=tmp_path / "b.txt", **flags), ".csv or .json")


def test_thumbnails_among_the_shapes_hide_none_and_get_no_rows(folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "copy")
    for _ in range(2):
        assert [row["status"] for row in predict(copy, "--all_files", thumbnails=copy / "nuts").json()] == [
            "ok"
        ] * 3


def test_a_chair_at_a_table_has_both_tags_and_a_washer_needs_no_names(real_pictures):
    model, random = zs3d_jax.pretrained(), np.random.default_rng(0)
    chair, table = (generated.make_shape(name, random, 4096) for name in ("chair", "table"))
    both = np.vstack([chair - chair.min(0) + [np.ptp(table[:, 0]), 0, 0], table - table.min(0)])
    assert set(model.classify(both, "chair", tags="chair,table,guitar,dog", up_axis="z").tags) == {
        "chair",
        "table",
    }
    washer = trimesh.creation.annulus(5, 10, 2, sections=48)
    assert model.classify(Cloud(washer.vertices, faces=washer.faces), units="mm").label == "washer"


def test_a_hint_in_unstated_centimetres_costs_its_name_nothing():
    sides = np.array([[1.2, 0.8, 0.75]])
    hints, usual = np.array([[120, 80, 75], [np.nan] * 3]), np.array([[1.4, 0.8, 0.75], [1.4, 0.7, 0.75]])
    np.testing.assert_allclose(real_size_evidence(sides, hints, usual).scores, 0, atol=0.01)
