import functools
import json

import jax
import numpy as np

from tests.tiny import refused, zs3d
from zs3d_jax.data.generated import make_scanned_room
from zs3d_jax.experiments.fitting import geometry, room_examples
from zs3d_jax.features.geometry import labelling, network
from zs3d_jax.regions.regions import Points
from zs3d_jax.regions.surfaces import cut_regions


def test_the_command_trains_weights_that_label_a_new_room(tmp_path, monkeypatch):
    def bathroom(seed, worn=True):
        return make_scanned_room(seed, "bathroom", handheld=False, density=300, worn=worn)

    monkeypatch.setattr(room_examples, "make_scanned_room", bathroom)
    monkeypatch.setattr(room_examples, "PACK", 512)
    monkeypatch.setattr(
        geometry, "generated_examples", lambda _, __, make, first, count: make(range(first, first + count))
    )
    for name in ("GeometryNetwork", "NameWeights", "ObjectNetwork"):
        monkeypatch.setattr(geometry, name, functools.partial(getattr(network, name), width=16))
    reply = zs3d("train_geometry", workdir=tmp_path, rooms=5, steps=200)
    assert reply.out.strip() == str(tmp_path / "weights.safetensors"), reply.err
    regions, objects, short = (
        [row["loss"] for row in json.loads((tmp_path / "history" / f"{stage}.json").read_text())]
        for stage in ("regions", "objects", "short_regions")
    )
    assert regions[-1] < regions[0] and objects[-1] < objects[0] and regions[-1] < short[-1]

    monkeypatch.setattr(labelling, "_of_regions", jax.jit(geometry.GeometryNetwork().apply))
    monkeypatch.setattr(labelling, "_of_groups", jax.jit(geometry.ObjectNetwork().apply))
    room, path = bathroom(0).cloud, tmp_path / "weights.safetensors"
    points = Points.of(room.xyz.astype(np.float32), room.rgb)
    regions = cut_regions(points)
    features, classes = (
        labelling.read_regions(points, regions, path)[0],
        labelling._variables(path)["classes"],
    )
    assert np.mean((features @ classes.T).argmax(1)[regions.index] == room.labels) > 0.55
    for stored in (classes, labelling.class_weights()):  # No precision is spent on what the classes share.
        assert np.abs(stored.mean(0)).max() < 0.01 * stored.std()
    refused(zs3d("train_geometry", workdir=tmp_path, rooms=4, steps=200), "another --workdir")
    refused(zs3d("train_geometry", workdir=tmp_path, rooms=5, steps=200, hold_out="mug"), "another --workdir")
    refused(zs3d("train_geometry", workdir=tmp_path, hold_out="mug,pilow"), "pillow")


def test_a_building_gives_its_rooms_one_by_one():
    examples = room_examples.room_examples(room_examples.BUILDING_EVERY - 1)
    assert len(examples) > 1
    for graph, truth in examples:
        floor = graph.centres[truth.label == geometry.GEOMETRY_CLASSES.index("floor"), 2]
        assert len(truth.instance) == len(graph.areas) and abs(np.median(floor)) < 0.1


def test_nothing_about_the_labels_of_held_out_things_reaches_the_losses():
    rng, held = np.random.default_rng(0), np.isin(geometry.GEOMETRY_CLASSES, ["towel", "toilet", "sink"])
    examples = room_examples.packs(range(3))
    graph, truth = (
        geometry.widened(jax.tree.map(lambda one: one[0], examples["graph"])),
        examples["truth"][:1],
    )
    rows = rng.choice(np.count_nonzero(graph.areas), 200, replace=False)
    sizes = (len(graph.areas), 8), (len(graph.areas), 8), graph.near.shape, graph.near.shape
    reading, names = network.Reading(*map(rng.standard_normal, sizes)), rng.standard_normal((len(held), 8))

    def slopes(is_held):
        truth[0, :, rows] = np.column_stack(
            [rng.choice(np.flatnonzero(held), 200), *rng.integers(30, size=(2, 200))]
        )
        own, balance = geometry.unlabelled(truth, is_held)[0].astype(np.int32), jax.numpy.float32(~is_held)
        return jax.grad(lambda *given: geometry._losses(*given, graph, own, balance)["loss"], (0, 1))(
            reading, names
        )

    first, second = slopes(held), slopes(held)
    jax.tree.map(np.testing.assert_array_equal, first, second)
    assert not any(np.any(one[rows]) for one in first[0]) and not np.any(first[1][held])
    assert np.any(slopes(held & False)[1][held])
