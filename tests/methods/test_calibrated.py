"""A new name must earn its win."""

import dataclasses

import numpy as np
from jax.tree_util import Partial

import zs3d_jax
from zs3d_jax.data.generated import make_room, make_shape
from zs3d_jax.evidence.words import centred_in_room, word_evidence
from zs3d_jax.methods.calibrated.rooms import REACH


def test_a_lone_new_name_beats_a_seen_one_only_where_its_words_fit(shape_run):
    shapes = zs3d_jax.load(shape_run.path).shapes
    predictor, seen = shapes.predictor, shapes.question(None).vocabulary.seen
    found = predictor.describe(
        np.stack([make_shape("bed", np.random.default_rng(seed)) for seed in range(8)])
    )
    # As if the gate were undecided, as it is for a varied class.
    found = found.replace(novelty={name: 0 * measure for name, measure in found.novelty.items()})
    gate = predictor.calibration.gate | {"bias": 0.3}
    predictor = dataclasses.replace(predictor, calibration=predictor.calibration._replace(gate=gate))
    names, bed = shapes.question("bed,piano").vocabulary, seen.vectors[seen.labels.index("bed")]
    for vector, wins in ((bed, True), (2 * seen.vectors.mean(0) - bed, False)):
        offered = dataclasses.replace(names, vectors=np.stack([bed, vector]))
        assert (predictor.score(found, offered).argmax(1) == wins).all()


def test_a_name_unlike_every_class_takes_no_point_of_a_room_unless_it_has_a_hint(room_run, caplog):
    rooms = zs3d_jax.load(room_run.path).rooms
    found = rooms.predictor.describe(make_room(np.random.default_rng(5), (5, 4, 2.6), 0.1))

    def share(hints, **changes):
        names = rooms.vocabulary(["piano"], hints)
        vectors = np.vstack([names.seen.vectors, -names.seen.vectors.mean(0)])
        names = dataclasses.replace(names, vectors=vectors, **changes)
        return np.mean(rooms.predictor.score(found, names)[:].argmax(1) == len(names) - 1)

    assert share(None) == 0 and "'piano' is unlike" in caplog.text
    assert share({"piano": (0.2, 1.2, None)}) > 0.01 and share(None, expected=np.ones(10, bool)) > 0.01


def test_a_name_that_lies_the_way_of_all_new_things_does_not_take_them_all():
    seen, gram = np.eye(4), np.eye(4) - 1 / 4
    # Two kinds of thing, which both look most like the first seen class. So does the first name.
    products, new = (
        np.array([[0.5, -0.1, -0.2, -0.2], [0.4, 0.0, -0.2, -0.2]]),
        np.array([seen[0], seen[0] + seen[1]]),
    )
    named = [
        word_evidence(centred_in_room(products, np.ones(2), gram, share), gram, seen, new)
        .scores.argmax(1)
        .tolist()
        for share in (0, 1)
    ]
    assert named == [[0, 0], [0, 1]]


def test_a_near_synonym_of_a_seen_class_takes_only_what_is_very_like_that_class():
    seen, gram = np.eye(6)[:4], np.eye(4) - 1 / 4
    # The first name is the first class again. The second is a little like the first two classes.
    new = seen.mean(0) + np.array([seen[0] - seen.mean(0), [0.2, 0.1, -0.15, -0.15, 1, 0]])
    products = np.array([0.9, 0.3])[:, None] * gram[0]
    named = [
        word_evidence(products, gram, seen, new, reach).scores.argmax(1).tolist() for reach in (0, REACH)
    ]
    assert named == [[0, 0], [0, 1]]


def test_a_room_gives_a_name_like_the_ceiling_to_higher_things_than_one_like_the_floor(room_run):
    rooms = zs3d_jax.load(room_run.path).rooms
    predictor, names = rooms.predictor, rooms.vocabulary(["piano", "lamp"], None)
    # With the backbone's part taken out, the height is all that is left.
    blind = predictor.seen.space._replace(means=1e-4 * predictor.seen.space.means)
    seen = predictor.seen._replace(space=blind)
    backbone = dataclasses.replace(predictor.backbone, head=Partial(predictor.backbone.head.func, seen))
    predictor = dataclasses.replace(predictor, backbone=backbone, seen=seen)
    found = predictor.describe(make_room(np.random.default_rng(5), (5, 4, 2.6), 0.1))
    vectors = names.seen.vectors[[names.seen.labels.index(name) for name in ("floor", "ceiling")]]
    named = predictor.score(found, dataclasses.replace(names.new, vectors=vectors))[:].argmax(1)
    heights = found.room.scan.xyz[:, 2]
    assert heights[named == 1].mean() > heights[named == 0].mean() + 1
