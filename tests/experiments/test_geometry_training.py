import json

import numpy as np

from tests.tiny import refused, zs3d
from zs3d_jax.data.generated import GEOMETRY_CLASSES, make_scanned_room
from zs3d_jax.experiments import geometry_training
from zs3d_jax.features.geometry import labelling
from zs3d_jax.features.geometry.network import GeometryNetwork


def test_the_command_trains_weights_that_label_a_new_room(tmp_path, monkeypatch):
    def bathroom(seed):
        return make_scanned_room(seed, "bathroom", handheld=False, density=200)

    network = GeometryNetwork(len(GEOMETRY_CLASSES), width=16, block_width=16, block_layers=0)
    for name, value in {"NETWORK": network, "make_scanned_room": bathroom, "BATCH_PATCHES": 1024}.items():
        monkeypatch.setattr(geometry_training, name, value)
    reply = zs3d("train_geometry", workdir=tmp_path, rooms=3, steps=100)
    assert reply.out.strip() == str(tmp_path / "weights.safetensors"), reply.err
    first, last = json.loads((tmp_path / "history" / "geometry.json").read_text())
    assert last["loss"] < first["loss"]

    monkeypatch.setattr(labelling, "_apply", labelling.jax.jit(network.apply))
    room = bathroom(0).cloud
    index, log_probabilities, _ = labelling.label_patches(room, tmp_path / "weights.safetensors")
    assert np.mean(log_probabilities.argmax(1)[index] == room.labels) > 0.6
    refused(zs3d("train_geometry", workdir=tmp_path, rooms=4, steps=100), "another --workdir")
