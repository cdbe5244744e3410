"""The one path from a building to its labels, and its bound on memory."""

import threading
import time
import weakref

import numpy as np
import pytest

from tests.made_rooms import middle_of, panel_room
from zs3d_jax.api.rooms import RoomModel
from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.upright import Building, Frame, Room, Storey
from zs3d_jax.features.descriptions import RoomDescription
from zs3d_jax.methods import clicking, labelling
from zs3d_jax.methods.predictors import RoomPredictor
from zs3d_jax.runtime import threads
from zs3d_jax.semantics.clicks import Click
from zs3d_jax.semantics.vocabulary import Naming

ROOM = panel_room(0.15)
OFFSETS = [np.array([8.0 * number, 0, 0]) for number in range(8)]


class Counting(RoomPredictor):
    """Notes the most descriptions that were alive at once."""

    def __init__(self):
        self.alive, self.most, self.lock = weakref.WeakSet(), 0, threading.Lock()

    def describe(self, items):
        description = RoomDescription(features=items.xyz, index=np.arange(len(items.xyz)))
        with self.lock:
            self.alive.add(description)
            self.most = max(self.most, len(self.alive))
        time.sleep(0.05)  # So that the other threads start theirs, if they may.
        return description

    def score(self, description, vocabulary):
        return np.zeros((len(description.features), len(vocabulary)))


@pytest.mark.parametrize(
    ("rooms_at_once", "has_clicks", "allowed"),
    [(0.5, False, [1]), (4, False, [2, 3, 4]), (0.5, True, [2, 3])],
)
def test_only_so_many_points_are_described_at_once(rooms_at_once, has_clicks, allowed, monkeypatch):
    budget = threads.Budget(int(rooms_at_once * len(ROOM.xyz)))
    for module in (labelling, clicking):
        monkeypatch.setattr(module, "POINTS_AT_ONCE", budget)
    monkeypatch.setattr(threads, "MAX_THREADS", 8)
    monkeypatch.setattr(threads, "usable_cores", lambda: 8)
    xyz, rooms = (
        np.vstack([ROOM.xyz + at for at in OFFSETS]),
        [Room(Cloud(ROOM.xyz), 0, at) for at in OFFSETS],
    )
    building = Building(Cloud(xyz), Frame("z", "m"), [Storey(0, None)], rooms, np.arange(len(xyz)))
    model = RoomModel(Counting(), Naming("scenes"))
    clicks = [Click(*middle_of("shelf", at), "wall") for at in OFFSETS if has_clicks]
    assert len(model.label(building, model.vocabulary("floor,wall"), clicks).labels) == len(xyz)
    assert model.predictor.most in allowed
