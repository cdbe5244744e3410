import numpy as np
import pytest

import zs3d_jax
from tests import buildings
from zs3d_jax.data.generated import SHAPE_CLASSES, make_shape
from zs3d_jax.data.upright.task import looks_like_rooms

ROOM = buildings.furnished(0, 0.12)


def test_the_pretrained_model_gives_a_row_for_each_point_of_a_scan_and_one_for_a_shape(
    tiny_pictures, tmp_path
):
    model, width = zs3d_jax.pretrained(), tiny_pictures.image_config.hidden_size
    chair = make_shape("chair", np.random.default_rng(0), 1024)
    of_points = model.features(ROOM)
    assert of_points.shape == (len(ROOM.xyz), width) and len(np.unique(of_points, axis=0)) > 20
    np.save(tmp_path / "room.npy", np.hstack([ROOM.xyz, ROOM.rgb]))
    np.testing.assert_array_equal(model.features(tmp_path / "room.npy"), of_points)
    assert model.features(chair).shape == model.features(ROOM, task="objects").shape == (width,)
    assert model.features([chair, chair]).shape == (2, width)
    assert model.features(chair, task="scenes").shape == (1024, width)
    with pytest.raises(zs3d_jax.InputError, match="`scenes` for a scan"):
        model.features(chair, task="rooms")


def test_a_room_in_any_axis_and_unit_is_told_from_dense_furniture_and_parts():
    def is_room(xyz):
        return looks_like_rooms(zs3d_jax.Cloud(xyz), None, None)

    assert is_room(buildings.stored_as(ROOM.xyz, "y") * 1000)
    assert not is_room(buildings.box((0, 0, 0), (30, 50, 50), 1.5))
    assert not any(is_room(make_shape(name, np.random.default_rng(0), 3000)) for name in SHAPE_CLASSES[::3])
