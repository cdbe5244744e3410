import dataclasses

import numpy as np
import pytest
from scipy import special

import zs3d_jax
from tests.made_rooms import regions_of
from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.generated import INDOOR_CLASSES, make_scanned_room
from zs3d_jax.evidence import indoor
from zs3d_jax.features.scans import stations
from zs3d_jax.methods.method import Predictor
from zs3d_jax.methods.pretrained import rooms
from zs3d_jax.semantics.indoor import geometry_class

ODD_WORDS = ("piano", "harp", "television", "couch")
WORDS = list(dict.fromkeys([*indoor.CLASS_WORDS, *rooms.BACKGROUND, *ODD_WORDS]))


@pytest.fixture
def plain_words(monkeypatch):
    """Each word has an axis of its own."""
    monkeypatch.setattr(indoor, "_vectors", lambda words: np.eye(len(WORDS))[[WORDS.index(w) for w in words]])


def described(*regions, heights=1.0):
    """Each region is (what the network says, what it looks like or None)."""
    looks = [0.04 * np.equal(WORDS, look or "") for _, look in regions]
    return {"region_features": regions_of([known for known, _ in regions], looks, heights)}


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


def test_every_usual_name_has_a_geometry_class_of_its_own():
    assert len({geometry_class(name) for name in rooms.USUAL_NAMES} - {None}) == len(rooms.USUAL_NAMES)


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
    joined = rooms.joined(Run("wall", "harp", "door", "table"), None, None)
    found = names(room, "wall,door,harp,table", predictor=joined, seen=("wall", "door", "harp"))
    assert found == ["table", "harp", "door", "wall"]


def test_the_real_model_labels_an_office_and_leaves_out_what_it_lacks(real_pictures, monkeypatch):
    monkeypatch.setattr(stations, "AREA_A_PICTURE", 8)  # A few pictures, for speed.
    cloud, absent = (
        make_scanned_room(10**6, "office", False, 300).cloud,
        ["bathtub", "toilet", "bed", "piano", "horse"],
    )
    present = ["ceiling", "floor", "wall", "table", "chair"]
    found = zs3d_jax.pretrained().segment(
        Cloud(cloud.xyz, cloud.rgb), [*present, *absent], up_axis="z", units="m"
    )
    assert found.classes == [*present, *absent, "other"]
    named, truth = np.array(found.classes)[found.labels], np.array(INDOOR_CLASSES)[cloud.labels]
    truth[truth == "desk"] = "table"
    assert min((named[truth == name] == name).mean() for name in present) > 0.7
    assert np.isin(named, absent).mean() < 0.02


def test_nothing_is_other_when_every_word_is_asked_for(plain_words):
    room = described(("clutter", None), ("clutter", "box"), ("desk", None))
    assert names(room, WORDS) == ["clutter", "box", "desk"]
