"""The check against the committed figures, and each protocol on data whose scores are known."""

import numpy as np
import pytest

import zs3d_jax
from tests.tiny import ROOT, refused, zs3d
from zs3d_jax.api.shapes import ShapeModel
from zs3d_jax.data import generated, store
from zs3d_jax.data.splits import ClassName
from zs3d_jax.experiments import development
from zs3d_jax.experiments.development import Development
from zs3d_jax.experiments.scores import groups, room_scores, shape_scores, tables
from zs3d_jax.experiments.scores.groups import GROUPS, Group
from zs3d_jax.experiments.scores.tables import Row
from zs3d_jax.features.descriptions import ShapeDescription
from zs3d_jax.io.weights import fitted
from zs3d_jax.methods.predictors import ShapePredictor
from zs3d_jax.semantics.vocabulary import Naming

ROW = Row("made up", "development", "its 2", "pictures")
FIGURES = {"top-1": 80.0, "error ↓": 5.0}
PAGE = "# Scores\n\n<!-- scores: development -->\n\nProse.\n\n<!-- scores: generated -->\n\n<!-- scores: test -->\n"


@pytest.fixture
def computed(monkeypatch):
    """What each of three groups, named after their kinds, will compute."""
    results = {kind: {ROW: dict(FIGURES)} for kind in ("development", "generated", "test")}
    monkeypatch.setattr(
        groups, "GROUPS", {kind: Group(kind, lambda *_, kind=kind: results[kind]) for kind in results}
    )
    return results


@pytest.fixture
def page(tmp_path, computed):
    (path := tmp_path / "scores.md").write_text(PAGE)
    assert zs3d("scores", "--quick", "--final", "--write", data=tmp_path, table=path).status == 0
    return path


@pytest.mark.parametrize(
    ("kind", "figures", "status"),
    [
        ("development", {"top-1": 79.0, "error ↓": 6.0}, 0),
        ("development", {"top-1": 99.0, "error ↓": 0.0}, 0),
        ("development", FIGURES | {"top-1": 78.9}, 1),
        ("development", FIGURES | {"error ↓": 6.1}, 1),
        ("development", FIGURES | {"top-1": np.nan}, 1),
        ("development", {"top-1": 80.0}, 1),
        ("development", FIGURES | {"new": 1.0}, 1),
        ("generated", FIGURES | {"top-1": 75.0}, 0),
        ("generated", FIGURES | {"top-1": 74.9}, 1),
        ("test", {"top-1": 0.0}, 0),
    ],
)
def test_a_figure_that_is_too_much_worse_or_cannot_be_compared_fails(page, computed, kind, figures, status):
    before, computed[kind][ROW] = page.read_bytes(), figures
    reply = zs3d("scores", "--quick", "--final", data=page.parent, table=page)
    assert reply.status == status and ("made up" in reply.err) == bool(status) and page.read_bytes() == before


def test_writing_replaces_only_the_chosen_tables(page, computed):
    before = page.read_text(encoding="utf-8")
    for table in computed.values():
        table[ROW]["top-1"] = 50
    reply = zs3d("scores", "--write", data=page.parent, table=page)
    assert reply.status == 0 and "top-1 went from 80.0 to 50.0" in reply.out
    assert (
        page.read_text(encoding="utf-8") == before.replace("80.0", "50.0", 1) and "\n\nProse.\n\n" in before
    )


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: ("\ufeff" + text.replace("\n", "\r\n")).encode(),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace(" | ", "   |  ").replace("\n", "  \n").encode(),
        lambda text: text.replace("-->\n\n", "-->\n").rstrip().encode(),
        lambda text: text.replace("\n\n", "\n\n\n").encode(),
    ],
)
def test_a_page_that_an_editor_saved_has_the_same_figures(page, saved):
    page.write_bytes(saved(page.read_text(encoding="utf-8")))
    for flags in ((), ("--write",)):
        reply = zs3d("scores", "--quick", "--final", *flags, data=page.parent, table=page)
        assert reply.status == 0 and "went from" not in reply.out
    assert page.read_text(encoding="utf-8").count("made up") == 3


def test_bad_flags_and_pages_are_refused(page):
    refused(zs3d("scores", table=page), "--data is missing")
    refused(zs3d("scores", "--quick", "--final", table=page), "--data is missing")
    refused(zs3d("scores", data=page.parent, table=page, groups="test"), "--final")
    refused(zs3d("scores", data=page.parent, table=page, groups="generate"), "generated")
    refused(zs3d("scores", "--quick", table=page.parent / "none.md"), "--table")
    text = page.read_text(encoding="utf-8")
    for old, new, words in (
        ("80.0", "80,0", "no number"),
        ("| 80.0 ", "", "too few"),
        ("<!--", "", "no line"),
    ):
        page.write_text(text.replace(old, new), encoding="utf-8")
        refused(zs3d("scores", "--quick", table=page), words)


def test_the_manual_has_figures_for_every_group_that_is_checked():
    page = (ROOT / "docs/scores.md").read_text(encoding="utf-8")
    assert all(tables.read_table(page, name) or group.kind == "test" for name, group in GROUPS.items())


NAMES = generated.SHAPE_CLASSES


def shape(seen_as):
    return np.random.default_rng(0).uniform(-1, 1, (40, 3)).clip(-0.5, 0.5) * 2 * (1 + seen_as)


class Reader(ShapePredictor):
    """It reads off a shape's size which of `NAMES` the shape looks like."""

    def sample(self, cloud, up_axis):
        return cloud.xyz

    def describe(self, items):
        return ShapeDescription(
            np.eye(len(NAMES))[np.abs(items).max((1, 2)).round().astype(int) - 1], items[:, 0]
        )

    def score(self, description, vocabulary):
        return 10.0 * (np.array(NAMES)[description.features.argmax(1), None] == vocabulary.words)

    def fit_probabilities(self, description, vocabulary, negatives):
        return np.where(self.score(description, vocabulary).any(1), 0.99, 0.01)

    def comparable(self, description):
        return description.features, fitted()["picture_examples"]


class PreparedFiles(Development):
    def path(self, name):
        kind = {"modelnet40": "shapes", "mcgill": "shapes", "s3dis_rooms": "rooms", "scannet": "rooms"}.get(
            name
        )
        return self.root / f"{kind}.h5" if kind else super().path(name)


@pytest.fixture
def reader(monkeypatch):
    monkeypatch.setattr(shape_scores, "DRAWS", 3)
    monkeypatch.setattr(shape_scores, "EXAMPLE_DRAWS", 3)
    return ShapeModel(Reader(), Naming("objects", usual=(ClassName("bed", "bed"),)))


def write_folder(folder, looks):
    for name, seen_as in looks.items():
        (folder / name).mkdir(parents=True)
        for number, other in enumerate(seen_as):
            np.save(folder / name / f"{number}.npy", shape(NAMES.index(other)))


def test_folders_of_shapes_that_are_all_seen_rightly_score_full_marks(reader, tmp_path):
    write_folder(tmp_path / "psb", {name: [name] * 4 for name in NAMES[:12]})
    table = shape_scores.psb(reader, Development(tmp_path))
    assert len(table) == 4 and {value for figures in table.values() for value in figures.values()} == {100}
    numbered, other = shape_scores.examples(reader, Development(tmp_path)).values()
    assert list(numbered.values()) == [100, 100, 100, 0] and list(other.values()) == [100, 100]


def test_wrong_and_unlisted_shapes_count_against_a_folder(reader, tmp_path):
    looks = {"bed": ["bed", "bed", "cup", "desk"], "desk": ["desk"] * 4}
    for folder in ("coloured/own", *development.SHAPE_FOLDERS):
        write_folder(tmp_path / folder, looks)
    table = shape_scores.library(reader, Development(tmp_path))
    assert len(table) == 7 and all(list(figures.values())[:2] == [87.5, 75] for figures in table.values())
    (figures,) = shape_scores.broad_names(reader, Development(tmp_path)).values()
    assert figures["furniture"] == 0


def test_a_datasets_development_and_test_shapes_are_kept_apart(reader, tmp_path):
    """Every training shape is seen rightly, and half of each class's test shapes are seen as the next class."""
    labels, numbers = np.divmod(np.arange(len(NAMES) * 16), 16)
    points = [
        shape((label + (number >= 14)) % len(NAMES)) for label, number in zip(labels, numbers, strict=True)
    ]
    about, ids = store.About("made up", "demo_shapes", True, NAMES), list(map(str, range(len(labels))))
    store.save_shapes(tmp_path / "shapes.h5", about, points, labels, numbers >= 12, ids)
    data = PreparedFiles(tmp_path)
    table = shape_scores.modelnet(reader, data)
    assert len(table) == 5 and all(figures == {"top-1": 100} for figures in table.values())
    table = shape_scores.test_shapes(reader, data)
    plain = [figures for row, figures in table.items() if row.side_information == "pictures"]
    assert len(table) == 10 and plain[1:] == [{"mean class accuracy": 50}, {"top-1": 50}]
    assert 50 <= plain[0]["top-1"] < 100  # A shape that looks like no name on offer gets the first.


def test_rooms_score_as_evaluate_has_it_and_each_setting_changes_the_labels(tmp_path, monkeypatch):
    monkeypatch.setattr(room_scores, "CLICK_DRAWS", 1)
    generated.write_rooms(tmp_path / "rooms.h5", count=2, spacing=0.2)
    table = room_scores.test_rooms(zs3d_jax.pretrained().rooms, PreparedFiles(tmp_path))
    own = [figures for row, figures in table.items() if row.data == "S3DIS subset, 1 room"]
    names, _, parts, network, pictures, hints, _, clicks = (figures["mIoU"] for figures in own)
    assert names == pytest.approx(zs3d_jax.evaluate(data=tmp_path / "rooms.h5")["all"]["miou"])
    assert (
        len({names, parts, network, pictures, hints}) == 5 and clicks > hints and own[1]["points taken ↓"] < 5
    )
    assert {row.split for row in table} == {"test"} and len({row.data for row in table}) == 5


def test_development_rooms_are_never_test_rooms(tmp_path):
    generated.write_rooms(tmp_path / "rooms.h5", count=8, spacing=0.4)
    data, sizes = PreparedFiles(tmp_path), store.load(tmp_path / "rooms.h5").sizes.tolist()
    assert [len(room.truth) for room in data.rooms("scannet")] == sizes[:6]
    assert [len(room.truth) for room in data.rooms("s3dis_rooms")] == sizes[:6:3]
    assert [len(room.truth) for room in data.rooms("scannet", test=True, outside="room_7")] == sizes[7:]


def test_a_named_room_is_asked_about_its_meaningful_names_with_enough_points(tmp_path):
    (tmp_path / "named_rooms").mkdir()
    labels, names = np.repeat([-1, 0, 1, 2, 3], [5, 99, 100, 200, 300]), ["cup", "pillow", "object", "floor"]
    np.savez(tmp_path / "named_rooms/a.npz", xyz=np.zeros((len(labels), 3)), label=labels, names=names)
    (room,) = Development(tmp_path).rooms("named_rooms")
    assert room.names == ["pillow", "floor"] and room.cloud.rgb is None
    assert room.truth.tolist() == np.repeat([-1, 0, -1, 1], [104, 100, 200, 300]).tolist()
