import dataclasses

import numpy as np
import pytest
from scipy import special

import zs3d_jax
from tests.made_rooms import regions_of
from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.generated import GEOMETRY_CLASSES, make_scanned_room
from zs3d_jax.evidence import room_pictures
from zs3d_jax.evidence.room_names import room_names
from zs3d_jax.features.descriptions import RoomDescription
from zs3d_jax.features.meanings import meanings
from zs3d_jax.features.scans import cameras
from zs3d_jax.methods.method import Predictor
from zs3d_jax.methods.pretrained import rooms, rooms_with_run
from zs3d_jax.semantics.catalogue import catalogue, names_in

ODD_WORDS = (
    "piano",
    "harp",
    "television",
    "couch",
    "microwave",
    "glass door",
    "door handle",
)
WORDS = list(dict.fromkeys([*room_pictures.CLASS_WORDS, *names_in("background"), *ODD_WORDS]))


@pytest.fixture
def plain_words(monkeypatch):
    """Each of WORDS has an axis of its own. No picture shows any other word."""
    monkeypatch.setattr(
        room_pictures, "_embedded", lambda _, words: np.equal.outer(words, WORDS).astype(float)
    )


def described(*regions, heights=1.0):
    """Each region is (what the network says, what it looks like or None)."""
    image_features = [0.04 * np.equal(WORDS, look or "") for _, look in regions]
    found = regions_of([known for known, _ in regions], image_features, heights)
    return RoomDescription(features=found.image_features, index=found.of_point, regions=found)


def vocabulary_of(classes, hints=None):
    naming = rooms.load()[1]
    return naming.vocabulary(naming.typed(classes), hints)


def names(description, classes, hints=None, predictor=None, seen=()):
    vocabulary = vocabulary_of(classes, hints)
    seen_index = np.array([seen.index(name) if name in seen else -1 for name in vocabulary.labels])
    scores = (predictor or rooms.PretrainedRooms()).score(
        description, dataclasses.replace(vocabulary, seen_index=seen_index)
    )[:]
    np.testing.assert_allclose(np.exp(scores).sum(1), 1, atol=1e-4)
    return [[*vocabulary.labels, "other"][label] for label in scores.argmax(1)]


def test_a_name_takes_the_class_that_it_means_and_the_rest_is_other(plain_words):
    room = described(("sofa", None), ("desk", None), ("chair", None), ("clutter", None), ("board", None))
    assert names(room, "Couches,table,board") == ["Couches", "table", "other", "other", "board"]
    assert names(room, "table,desk") == ["other", "desk", "other", "other", "other"]


@pytest.mark.parametrize(
    "typed",
    [
        "interior wall,desk chair,the floor,glass door,office table",
        "Walls,a chair,floor slab,IfcDoor,table_01",
        "Wall - Exterior,task chairs,Floor (level 2),doors and windows,tabletop",
    ],
)
def test_another_wording_takes_just_what_the_plain_word_does(plain_words, typed):
    room = described(*[(name, None) for name in ("wall", "chair", "floor", "door", "desk", "column", "bed")])
    wall, chair, floor, door, table = typed.split(",")
    assert names(room, typed) == [wall, chair, floor, door, table, wall, "other"]


def test_a_name_goes_by_its_head_noun_and_not_by_its_modifier(plain_words):
    room = described(("lamp", None), ("table", None), ("door", None), ("clutter", "door handle"))
    assert names(room, "table lamp,door handle") == ["table lamp", "other", "other", "door handle"]


def test_a_narrower_name_must_be_seen_to_beat_the_plain_one(plain_words):
    room = described(("door", None), ("door", "glass door"), ("floor", None))
    assert names(room, "glass door,door,marble floor,floor") == ["door", "glass door", "floor"]


def test_a_broad_name_takes_its_kinds_but_those_that_were_asked_for(plain_words):
    known = [(name, None) for name in ("desk", "sofa", "chair", "refrigerator", "wall")]
    room = described(*known, ("clutter", "microwave"))
    expected = ["furniture", "furniture", "chair", "appliances", "other", "appliances"]
    assert names(room, "furniture,chair,appliances") == expected


def test_a_name_does_not_compete_with_its_own_things_in_the_background(tiny_pictures):
    background = room_names(meanings(tiny_pictures, ("cardboard boxes", "electronics"))).background
    assert set(names_in("background")) - set(background) == {"box", "computer", "printer"}


def test_unusual_names_are_explained_in_one_line():
    explained = rooms.PretrainedRooms().explain(vocabulary_of("Walls,desk chair,4711,opening"))
    kinds = len(catalogue()["opening"].members)
    assert explained == (
        f"Read 'desk chair' as office chair, 'opening' as {kinds} kinds of opening. Not in the catalogue: '4711'."
    )
    assert not rooms.PretrainedRooms().explain(vocabulary_of(None))


def test_a_name_that_the_catalogue_lacks_finds_its_row_by_its_text_vector(real_pictures):
    found = meanings(real_pictures, ("celing", "door stopper", "flux capacitance", "4711"))
    assert [[thing.name for thing in one.things] for one in found] == [["ceiling"], [], [], []]


def test_pictures_settle_what_geometry_leaves_open(plain_words):
    room = described(
        (["wall", "door"], "door"),
        (["wall", "door"], "wall"),
        ("screen", "television"),
        ("screen", "monitor"),
    )
    assert names(room, "wall,door,monitor,television") == ["door", "wall", "television", "monitor"]


def test_pictures_carry_a_name_that_the_network_lacks_and_only_where_it_shows(plain_words):
    room = described(
        ("clutter", "piano"), ("cabinet", "piano"), ("clutter", "box"), ("clutter", None), ("wall", None)
    )
    assert names(room, "wall,piano,harp") == ["piano", "piano", "other", "other", "wall"]


def test_hints_settle_what_the_others_leave_open(plain_words):
    room = described(*[(["door", "window"], None)] * 2, heights=[0.3, 2.3])
    assert names(room, "door,window", {"door": (0, 2, None), "window": (0.8, 2.4, None)}) == [
        "door",
        "window",
    ]


def test_the_order_of_the_names_changes_nothing(plain_words):
    random, classes = np.random.default_rng(0), ["piano", "sofa", "couch", "wall", "harp", "table"]
    room = described(
        *[(random.choice(["sofa", "desk", "clutter", "column"], 2), random.choice(WORDS)) for _ in range(40)]
    )
    forward, backward = (
        rooms.PretrainedRooms().score(room, vocabulary_of(c)) for c in (classes, classes[::-1])
    )
    np.testing.assert_allclose(forward[:, :-1], backward[:, -2::-1], atol=1e-4)


class Run(Predictor):
    """Sure of the given name for each point."""

    def __init__(self, *answers):
        self.answers = np.array(answers)

    def describe(self, items):
        raise AssertionError

    def score(self, description, vocabulary):
        return special.log_softmax(6.0 * (self.answers[:, None] == vocabulary.labels), axis=1)


def test_a_run_keeps_its_own_classes_and_gains_the_new_ones(plain_words):
    room = described(("table", "table"), ("clutter", None), (["wall", "door"], None), ("wall", "wall"))
    joined = rooms_with_run.joined(Run("wall", "harp", "door", "table"), None, None)
    found = names(room, "wall,door,harp,table", predictor=joined, seen=("wall", "door", "harp"))
    assert found == ["table", "harp", "door", "wall"]


def test_the_real_model_labels_an_office_and_leaves_out_what_it_lacks(real_pictures, monkeypatch):
    monkeypatch.setattr(cameras, "AREA_PER_PICTURE", 8)  # A few pictures, for speed.
    cloud, absent = (
        make_scanned_room(10**6, "office", False, 300).cloud,
        ["bathtub", "toilet", "bed", "piano", "horse"],
    )
    present = ["ceiling", "floor", "wall", "table", "chair"]
    found = zs3d_jax.pretrained().segment(
        Cloud(cloud.xyz, cloud.rgb), [*present, *absent], up_axis="z", units="m"
    )
    assert found.classes == [*present, *absent, "other"]
    named, truth = np.array(found.classes)[found.labels], np.array(GEOMETRY_CLASSES)[cloud.labels]
    truth[truth == "desk"] = "table"
    assert min((named[truth == name] == name).mean() for name in present) > 0.7
    assert np.isin(named, absent).mean() < 0.02


def test_nothing_is_other_when_every_word_is_asked_for(plain_words):
    room = described(("clutter", None), ("clutter", "box"), ("desk", None))
    assert names(room, WORDS) == ["clutter", "box", "desk"]
