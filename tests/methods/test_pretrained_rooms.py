import dataclasses

import numpy as np
import pytest
from scipy import special

import zs3d_jax
from tests.buildings import labels_among
from tests.made_rooms import regions_of
from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.generated import GEOMETRY_CLASSES, make_scanned_room
from zs3d_jax.evidence import geometry, room_pictures
from zs3d_jax.features.descriptions import RoomDescription
from zs3d_jax.features.geometry import labelling
from zs3d_jax.features.meanings import meanings
from zs3d_jax.features.scans import cameras
from zs3d_jax.methods.method import Predictor
from zs3d_jax.methods.pretrained import rooms, rooms_with_run
from zs3d_jax.regions.plausibility import usual_boxes
from zs3d_jax.semantics.catalogue import catalogue, names_in

ODD_WORDS = ("harp", "cello", "couch", "glass door", "door handle", "food mixer", "table", "chair", "tent")
WORDS = list(dict.fromkeys([*GEOMETRY_CLASSES, *ODD_WORDS]))


@pytest.fixture
def plain_words(monkeypatch):
    """Each of WORDS has an axis of its own in the pictures, and each class one in the network."""
    monkeypatch.setattr(room_pictures, "_directions", lambda _, words: 100 * np.equal.outer(words, WORDS))
    monkeypatch.setattr(labelling, "_variables", lambda _: {"classes": np.eye(len(GEOMETRY_CLASSES))})
    monkeypatch.setattr(geometry, "_new_names", geometry._new_names.__wrapped__)


def described(*regions, **more):
    """Each region is (what the network says, what it looks like or None)."""
    image_features = [0.06 * np.equal(WORDS, look or "") for _, look in regions]
    found = regions_of([known for known, _ in regions], image_features, **more)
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
    room = described(
        ("sofa", None), ("desk", None), ("dining chair", None), ("clutter", None), ("whiteboard", None)
    )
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
    room = described(
        *[(name, None) for name in ("wall", "dining chair", "floor", "door", "desk", "column", "bed")]
    )
    wall, chair, floor, door, table = typed.split(",")
    assert names(room, typed) == [wall, chair, floor, door, table, wall, "other"]


def test_a_name_goes_by_its_head_noun_and_not_by_its_modifier(plain_words):
    room = described(("table lamp", None), ("dining table", None), ("door", None), ("clutter", "door handle"))
    assert names(room, "table lamp,door handle") == ["table lamp", "other", "other", "door handle"]


def test_a_narrower_name_must_be_seen_to_beat_the_plain_one(plain_words):
    room = described(("door", None), ("door", "glass door"), ("floor", None))
    assert names(room, "glass door,door,marble floor,floor") == ["door", "glass door", "floor"]


def test_a_broad_name_takes_its_kinds_but_those_that_were_asked_for(plain_words):
    known = [(name, None) for name in ("desk", "sofa", "armchair", "refrigerator", "counter")]
    room = described(*known, ("clutter", "food mixer"))
    expected = ["furniture", "furniture", "chair", "appliances", "other", "appliances"]
    assert names(room, "furniture,chair,appliances") == expected


def test_no_class_outside_a_broad_name_is_outvoted_by_its_many_kinds(plain_words):
    built_in = [name for name in GEOMETRY_CLASSES if catalogue()[name].built_in]
    assert {"counter", "stairs"} <= set(built_in)
    assert set(names(described(*[(name, None) for name in built_in]), "furniture")) == {"other"}


def test_what_was_not_asked_for_passes_for_its_host(plain_words):
    room = described(("pillow", None), ("book", None), ("book", None), hosts=["bed", "bookshelf", "clutter"])
    assert names(room, "bed,bookcase") == ["bed", "bookcase", "other"]
    assert names(room, "bed,bookcase,pillow,book") == ["pillow", "book", "book"]


def test_a_kind_takes_its_like_siblings_but_not_those_of_another_size(plain_words):
    room = described(("dining chair", None), ("wardrobe", None), ("nightstand", None))
    assert names(room, "office chair,nightstand") == ["office chair", "other", "nightstand"]


def test_an_everyday_name_that_is_asked_alone_takes_no_thing_of_another_family(plain_words):
    room = described(*[(name, None) for name in GEOMETRY_CLASSES])
    things, usual = [catalogue()[name] for name in GEOMETRY_CLASSES], names_in("rooms")
    for name in usual:
        taken = [thing for thing, label in zip(things, names(room, name), strict=True) if label == name]
        family = catalogue()[name].family
        assert [one.name for one in taken if one.family is not family and not one.part_of] == [], name
        assert taken, name


@pytest.mark.parametrize(("shell", "thing"), [("wall", "picture"), ("floor", "rug"), ("ceiling", "beam")])
def test_a_name_takes_no_more_of_the_shell_for_being_asked_alone(plain_words, shell, thing):
    room = described(([shell, thing], None), ([shell, thing], shell))
    # Without the bias of `other` and the share of kin, which apply only to what was not asked for.
    model = rooms.PretrainedRooms(rooms.PretrainedRooms().weights | {"other": 0, "kin": -50})
    alone, beside = (model.score(room, vocabulary_of(asked))[:, 0] for asked in (thing, f"{thing},{shell}"))
    np.testing.assert_allclose(alone, beside, atol=0.01)


def test_an_object_settles_its_regions_if_it_looks_whole(plain_words):
    room = described(("sofa", None), (["bed", "sofa"], "bed"))
    _, _, features, boxes, _ = room.regions.objects

    def with_one_object(quality):
        objects = labelling.Candidates(
            np.zeros((2, 1), int), np.zeros(2, int), features[:1], boxes[:1], np.array([quality])
        )
        return dataclasses.replace(
            room, regions=room.regions._replace(objects=objects, areas=np.array([5, 1.0]))
        )

    assert [names(with_one_object(quality), "sofa,bed")[1] for quality in (5, -5)] == ["sofa", "bed"]


def test_a_close_up_and_the_size_each_tell_two_new_names_apart(plain_words):
    room = described(*[("clutter", None)] * 2)
    clear = (
        0.055 / rooms.PretrainedRooms().weights["close_up_pictures"]
    )  # As telling as the views of `described`.
    assert clear > 0
    seen = room.regions._replace(
        close_up=np.arange(2), close_ups=clear * np.equal.outer(["harp", "cello"], WORDS)
    )
    assert names(dataclasses.replace(room, regions=seen), "harp,cello") == ["harp", "cello"]
    boxes = usual_boxes([catalogue()[name] for name in ("harp", "food mixer")])
    both = 0.06 * np.tile(np.isin(WORDS, ["harp", "food mixer"]), (2, 1))
    sized = room.regions._replace(image_features=both, objects=room.regions.objects._replace(boxes=boxes))
    assert names(dataclasses.replace(room, regions=sized), "harp,food mixer") == ["harp", "food mixer"]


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
        (["monitor", "television"], "television"),
        (["monitor", "television"], "monitor"),
    )
    assert names(room, "wall,door,monitor,television") == ["door", "wall", "television", "monitor"]


def test_pictures_carry_a_name_that_the_network_lacks_and_only_where_it_shows(plain_words):
    room = described(
        ("clutter", "harp"), ("easel", "harp"), ("clutter", "box"), ("clutter", None), ("wall", None)
    )
    assert names(room, "wall,harp,tent") == ["harp", "harp", "other", "other", "wall"]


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
    room = described(
        ("dining table", "dining table"), ("clutter", None), (["wall", "door"], None), ("wall", "wall")
    )
    joined = rooms_with_run.joined(Run("wall", "harp", "door", "table"), None, None)
    found = names(room, "wall,door,harp,table", predictor=joined, seen=("wall", "door", "harp"))
    assert found == ["table", "harp", "door", "wall"]


def test_the_real_model_labels_an_office_and_leaves_out_what_it_lacks(real_pictures, monkeypatch):
    monkeypatch.setattr(cameras, "AREA_PER_PICTURE", 8)  # A few pictures, for speed.
    present, absent = (
        ["ceiling", "floor", "wall", "table", "chair"],
        ["bathtub", "toilet", "bed", "piano", "horse"],
    )
    labels, truth = [], []
    for scene in (make_scanned_room(seed, "office", False, 300) for seed in (5, 6)):
        cloud = Cloud(scene.cloud.xyz, scene.cloud.rgb)
        found = zs3d_jax.pretrained().segment(cloud, [*present, *absent], up_axis="z", units="m")
        assert found.classes == [*present, *absent, "other"] and found.keep(absent).mean() < 0.02
        labels, truth = np.append(labels, found.labels), np.append(truth, labels_among(scene, present))
    assert min((labels[truth == label] == label).mean() for label in range(len(present))) > 0.7


def test_nothing_is_other_when_every_word_is_asked_for(plain_words):
    room = described(("clutter", None), ("clutter", "box"), ("desk", None))
    assert names(room, WORDS) == ["clutter", "box", "desk"]
