import numpy as np
import pytest
from scipy.spatial import KDTree

from zs3d_jax.data.datasets import open_dataset, scored_rooms
from zs3d_jax.data.generated import (
    ROOM_CLASSES,
    SHAPE_CLASSES,
    make_room,
    make_shape,
    write_rooms,
    write_shapes,
)
from zs3d_jax.data.splits import class_table, load_split


def test_shapes_cover_the_demo_split_on_both_sides(tmp_path):
    write_shapes(tmp_path / "shapes.h5", 4, points=64)
    shapes = open_dataset(tmp_path / "shapes.h5")
    split = load_split("", shapes)
    assert shapes.generated and (split.name, len(split.seen), len(split.unseen)) == ("demo_shapes", 12, 4)
    assert shapes.points.shape == (64, 64, 3) and shapes.points.dtype == np.float32
    assert sorted(shapes.labels[shapes.is_test]) == sorted(class_table(split, shapes)) == list(range(16))
    np.testing.assert_allclose(np.linalg.norm(shapes.points, axis=2).max(axis=1), 1, atol=1e-6)


def test_rooms_cover_the_demo_split_and_mark_their_test_rooms(tmp_path):
    write_rooms(tmp_path / "rooms.h5", 4, size=(2.5, 2, 1.3))
    rooms = open_dataset(tmp_path / "rooms.h5")
    assert rooms.generated and rooms.has_colour and rooms.class_counts.all()
    assert sorted(class_table(load_split("", rooms), rooms)) == list(range(-1, 11))
    assert scored_rooms(rooms, None, 5).tolist() == [False, False, False, True]


@pytest.mark.parametrize("write", [write_shapes, write_rooms])
def test_the_seed_decides_the_data(tmp_path, write):
    for name, seed in (("a", 0), ("b", 0), ("c", 1)):
        write(tmp_path / name, 2, seed)
    a, b, c = (open_dataset(tmp_path / name).fingerprint for name in "abc")
    assert a == b != c


def test_shapes_of_a_class_differ_and_stand_upright():
    rng = np.random.default_rng(0)
    extents = {name: np.ptp([make_shape(name, rng) for _ in range(3)], axis=1) for name in SHAPE_CLASSES}
    assert all(np.ptp(extent, axis=0).max() > 0.01 for extent in extents.values())
    assert set(extents["bottle"].argmax(axis=1)) == set(extents["door"].argmax(axis=1)) == {2}
    assert set(extents["bed"].argmax(axis=1)) == set(extents["monitor"].argmin(axis=1)) == {1}
    assert set(extents["bowl"].argmin(axis=1)) == {2}


def test_a_bowl_has_a_bottom_and_no_lid():
    bowl = make_shape("bowl", np.random.default_rng(0), 2000)
    middle = bowl[np.hypot(*bowl[:, :2].T) < 0.2, 2]
    assert len(middle) > 10 and middle.max() == pytest.approx(bowl[:, 2].min())


def test_a_room_has_its_size_its_spacing_and_furniture_on_the_floor():
    room = make_room(np.random.default_rng(0), (5, 4, 2.6))
    np.testing.assert_allclose(np.ptp(room.xyz, axis=0), (5, 4, 2.6), atol=0.04)
    assert 0.03 < np.median(KDTree(room.xyz).query(room.xyz[::50], 2)[0][:, 1]) < 0.045
    lowest = {name: room.xyz[room.labels == label, 2].min() for label, name in enumerate(ROOM_CLASSES)}
    assert [name for name, height in lowest.items() if height > 0.1] == ["ceiling", "window"]
