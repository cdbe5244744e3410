import numpy as np
import pytest

import zs3d_jax
from tests import buildings
from zs3d_jax.methods.room_methods import NetworkRoomPredictor


@pytest.fixture
def described(monkeypatch):
    rooms, describe = [], NetworkRoomPredictor.describe
    monkeypatch.setattr(
        NetworkRoomPredictor, "describe", lambda self, room: rooms.append(room) or describe(self, room)
    )
    return rooms


def test_a_scan_is_described_again_only_if_it_has_changed(room_run, described):
    model, room = zs3d_jax.load(room_run.path), buildings.furnished(0, 0.12)
    model.segment(room, ["table"])
    again = model.segment(room, ["couch", "table"])
    assert len(described) == 1
    np.testing.assert_array_equal(
        again.labels, zs3d_jax.load(room_run.path).segment(room, ["couch", "table"]).labels
    )
    for count, array in enumerate((room.xyz, room.rgb), 3):
        array[7, 0] += 1
        model.segment(room)
        assert len(described) == count
    model.segment(room, units="ft")
    assert len(described) == 5
