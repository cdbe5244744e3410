"""Clicks, on a predictor that knows only floor from wall."""

import numpy as np
import pytest

from tests.made_rooms import middle_of, on, panel_room
from zs3d_jax.api.rooms import RoomModel
from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.upright import Building, Frame, Room, Storey
from zs3d_jax.io.errors import InputError
from zs3d_jax.methods.method import Predictor
from zs3d_jax.methods.predictors import for_task
from zs3d_jax.semantics.clicks import Click
from zs3d_jax.semantics.vocabulary import Naming

NEXT_DOOR = (8, 0, 0)


class FloorOrWall(Predictor):
    def __init__(self):
        self.described = 0

    def describe(self, items):
        self.described += 1
        return {"features": items.xyz}

    def score(self, description, vocabulary):
        is_floor = description["features"][:, 2:] < 0.01
        return np.where(is_floor == [name == "floor" for name in vocabulary.labels], 4.0, 0)


@pytest.fixture(scope="module")
def room():
    return panel_room()


@pytest.fixture(scope="module")
def building(room):
    """Two rooms alike, in a file of millimetres."""
    xyz = np.vstack([room.xyz, room.xyz + NEXT_DOOR])
    rooms = [Room(Cloud(room.xyz, room.rgb), 0, np.array(offset, float)) for offset in ((0, 0, 0), NEXT_DOOR)]
    return Building(Cloud(1000 * xyz), Frame("z", "mm"), [Storey(0, None)], rooms, np.arange(len(xyz)))


def click(panel, name, spread=True, shift=(0, 0, 0)):
    return Click(*1000 * middle_of(panel, shift), name, spread)


def label(building, *clicks):
    """The names of each room's points, and the whole answer."""
    model = RoomModel(for_task(FloorOrWall(), "scenes"), Naming("scenes"))
    found = model.label(building, model.vocabulary("floor,wall"), clicks)
    return *np.split(np.array(found.classes)[found.labels], 2), found


def test_a_class_of_clicks_alone_spreads_to_like_surfaces_in_every_room(room, building):
    here, there, found = label(building, click("shelf", "Blue shelf"))
    assert (
        found.classes == ["floor", "wall", "Blue shelf"]
        and ((found.confidence > 0) & (found.confidence <= 1)).all()
    )
    shelves, before = on(room, "shelf") | on(room, "twin"), label(building)[0]
    for names in (here, there):
        assert (names[shelves] == "Blue shelf").mean() > 0.9
        assert (names == before)[~shelves].mean() > 0.99  # The names with no click are still there.


def test_a_click_that_does_not_spread_changes_only_its_surface(room, building):
    here, there, _ = label(building, click("poster", "floors", spread=False))
    before = label(building)[0]
    assert (here[on(room, "poster")] == "floor").mean() > 0.9
    assert (here == before)[~on(room, "poster")].mean() > 0.99 and (there == before).all()


@pytest.mark.parametrize("seed", range(4))
def test_a_click_gives_no_class_but_its_own(building, seed):
    random, clicks = np.random.default_rng(seed), []
    before = np.concatenate(label(building)[:2])
    for row, name in zip(
        random.choice(len(before), 3), random.permutation(["floor", "a", "other"]), strict=True
    ):
        clicks.append(Click(*building.source.xyz[row], str(name)))
        after = np.concatenate(label(building, *clicks)[:2])
        assert set(after[after != before]) <= {name} and after[row] == name
        before = after


def test_a_click_holds_back_a_like_one(room, building):
    here, _, found = label(building, click("shelf", "other"), click("twin", "WALL"))
    assert found.classes == ["floor", "wall", "other"]
    assert (here[on(room, "shelf")] == "other").mean() > 0.9 and (
        here[on(room, "twin")] == "wall"
    ).mean() > 0.9


def test_every_clicked_point_takes_its_last_name_however_the_clicks_disagree(building):
    random = np.random.default_rng(0)
    rows, names = random.choice(len(building.index), 300), random.choice(["floor", "wall", "a", "other"], 300)
    rows[-20:] = rows[:20]
    clicks = [
        Click(*building.source.xyz[r], n, random.random() < 0.7) for r, n in zip(rows, names, strict=True)
    ]
    found = label(building, *clicks)[2]
    last = dict(zip(rows, names, strict=True))
    assert [found.classes[found.labels[row]] for row in last] == list(last.values())
    assert (found.confidence[rows] == 1).all()


def test_described_rooms_give_the_same_labels_with_no_more_work(building):
    model, clicks = (
        RoomModel(for_task(FloorOrWall(), "scenes"), Naming("scenes")),
        [click("twin", "shelf", shift=NEXT_DOOR)],
    )
    described, vocabulary = list(model.describe(building)), model.vocabulary("floor,wall")
    for _ in range(2):
        found = model.label(building, vocabulary, clicks, described)
        np.testing.assert_array_equal(found.labels, label(building, *clicks)[2].labels)
    assert model.predictor.inner.described == 2


def test_a_click_off_the_scan_is_refused_before_the_slow_work(building):
    model = RoomModel(for_task(FloorOrWall(), "scenes"), Naming("scenes"))
    with pytest.raises(InputError, match=r"'lamp' at 1500, 1250, 1600 .* unit of its file"):
        model.label(
            building, model.vocabulary("floor"), [click("floor", "rug"), Click(1500, 1250, 1600, "lamp")]
        )
    assert model.predictor.inner.described == 0
