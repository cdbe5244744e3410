import jax
import numpy as np
import pytest

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.generated import GEOMETRY_CLASSES, make_scanned_room
from zs3d_jax.features.geometry import (
    WEIGHTS,
    label_patches,
    labelling,
)
from zs3d_jax.features.geometry.graph import build_graph, pad


def labels_of(xyz):
    index, log_probabilities, _ = label_patches(Cloud(xyz))
    return log_probabilities.argmax(1)[index]


@pytest.fixture(scope="module")
def office():
    return make_scanned_room(7, "office", handheld=False, density=2500).cloud


def test_the_shipped_weights_are_small_and_label_new_rooms():
    assert WEIGHTS.stat().st_size < 5e6
    rooms = [
        make_scanned_room(seed, kind).cloud for seed, kind in enumerate(("office", "meeting room", "bedroom"))
    ]
    truth, found = (
        np.concatenate([room.labels for room in rooms]),
        np.concatenate([labels_of(room.xyz) for room in rooms]),
    )
    for name in ("floor", "wall", "chair", "bed"):
        is_true, is_found = truth == GEOMETRY_CLASSES.index(name), found == GEOMETRY_CLASSES.index(name)
        assert (is_true & is_found).sum() > 0.55 * (is_true | is_found).sum(), name


def test_density_heading_and_place_change_few_labels(office):
    index, log_probabilities, features = label_patches(office)
    np.testing.assert_allclose(np.exp(log_probabilities).sum(1), 1, rtol=1e-4)
    assert np.array_equal(np.unique(index), np.arange(len(features)))
    turn = np.array([[0.6, 0.8, 0], [-0.8, 0.6, 0], [0, 0, 1]])
    sparse = labels_of(office.xyz[::8] @ turn + (5e5, 4e6, 0))
    assert np.mean(sparse == log_probabilities.argmax(1)[index[::8]]) > 0.85


def test_a_wide_scan_is_labelled_in_parts_much_as_it_is_whole(office, monkeypatch):
    xyz = np.vstack([office.xyz[::6], [[900, -700, 40]]])
    whole = labels_of(xyz)
    monkeypatch.setattr(labelling, "TILE", 3.5)
    assert np.mean(labels_of(xyz) == whole) > 0.88


@pytest.mark.parametrize("count", [1, 2, 5, 40])
def test_a_few_points_still_get_probabilities(count):
    index, log_probabilities, _ = label_patches(Cloud(np.arange(count)[:, None] * [0.3, 0, 0.2]))
    assert len(index) == count and np.isfinite(log_probabilities).all()


def test_rooms_in_one_padded_graph_do_not_affect_each_other(office):
    one, other = (build_graph(office.xyz[start::40])[0] for start in (0, 1))
    variables, count = labelling.load_weights(WEIGHTS), len(one.areas)
    alone, second = (
        jax.device_get(labelling._apply(variables, pad(graphs, 4096)))[0] for graphs in ([one], [other, one])
    )
    np.testing.assert_allclose(second[len(other.areas) :][:count], alone[:count], atol=1e-3)


def test_walls_face_the_room(office):
    graph, patch = build_graph(office.xyz[::6])
    centres, normals, _ = graph.patches
    walls = np.unique(patch[office.labels[::6] == GEOMETRY_CLASSES.index("wall")])
    walls = walls[np.abs(normals[walls, 2]) < 0.2]
    assert np.mean(((centres.mean(0) - centres[walls]) * normals[walls]).sum(1) > 0) > 0.85
