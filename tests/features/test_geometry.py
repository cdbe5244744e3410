import jax
import numpy as np
import pytest
from scipy import cluster, spatial

from tests.buildings import labels_among
from zs3d_jax.data import generated
from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.generated import Scene, make_scanned_room
from zs3d_jax.evaluation.answers import object_overlaps
from zs3d_jax.features.geometry import candidates, labelling
from zs3d_jax.features.geometry.graph import Graph, build_graph, pack
from zs3d_jax.features.scans import describing
from zs3d_jax.features.scans.close_ups import close_up
from zs3d_jax.geometry.groups import best_division
from zs3d_jax.io.weights import weights_file
from zs3d_jax.regions.regions import Points
from zs3d_jax.regions.surfaces import cut_regions


def labels_of(xyz):
    regions = describing.describe_regions(Cloud(xyz), pictures=False)
    return regions.classes.argmax(1)[regions.of_point]


def graph_of(xyz):
    points = Points.of(xyz.astype(np.float32), None)
    regions = cut_regions(points)
    return build_graph(points, regions), regions.index


@pytest.fixture(scope="module")
def office():
    return make_scanned_room(7, "office", handheld=False, density=2500).cloud


def test_the_shipped_weights_are_small_label_new_rooms_and_find_their_objects():
    assert (
        labelling.WEIGHTS.stat().st_size < 10e6 and labelling.GEOMETRY_CLASSES == generated.GEOMETRY_CLASSES
    )
    names, truth, found, recalled = ("floor", "wall", "chair", "bed"), [], [], []
    for seed, kind in enumerate(("office", "meeting room", "bedroom")):
        room = make_scanned_room(seed + 3, kind)
        regions = describing.describe_regions(room.cloud, pictures=False)
        truth.append(labels_among(room, names))
        labelled = Cloud(room.cloud.xyz, labels=regions.classes.argmax(1)[regions.of_point])
        found.append(labels_among(Scene(labelled, *[None] * 3), names))
        instances = (room.instances + 1) * (room.cloud.labels > 2)
        overlaps = object_overlaps(instances, 1 + regions.objects.chosen[regions.of_point]).max(1)
        recalled += list(overlaps[1:][np.bincount(instances)[1:] >= 100] > 0.5)
    truth, found = np.concatenate(truth), np.concatenate(found)
    for label, name in enumerate(names):
        assert np.sum((truth == label) & (found == label)) > 0.55 * np.sum(
            (truth == label) | (found == label)
        ), name
    assert len(recalled) > 40 and np.mean(recalled) > 0.65


def test_density_and_heading_change_few_labels(office):
    turn = np.array([[0.6, 0.8, 0], [-0.8, 0.6, 0], [0, 0, 1]])
    assert np.mean(labels_of(office.xyz[::8] @ turn + (30, 40, 0)) == labels_of(office.xyz)[::8]) > 0.85


def test_a_wide_scan_is_described_in_parts_much_as_it_is_whole(office, monkeypatch):
    cloud = Cloud(np.vstack([office.xyz[::6], [[900, -700, 40]]]))
    whole = labels_of(cloud.xyz)
    monkeypatch.setattr(describing, "TILE", 3.5)
    regions = describing.describe_room(cloud, pictures=False)
    assert np.mean(regions.classes.argmax(1)[regions.of_point] == whole) > 0.88
    of_region, chosen, features, *_ = regions.objects
    assert (
        np.array_equal(np.unique(of_region), np.arange(len(features)))
        and (chosen == of_region.T).any(0).all()
    )
    of_objects = labelling.class_probabilities(features).argmax(1)[chosen]
    assert np.mean(of_objects[regions.of_point] == whole) > 0.8


@pytest.mark.parametrize("count", [1, 2, 5, 40])
def test_a_few_points_still_get_probabilities(count):
    regions = describing.describe_regions(Cloud(np.arange(count)[:, None] * [0.3, 0, 0.2]), pictures=False)
    assert (
        len(regions.of_point) == count
        and np.isfinite(regions.classes).all()
        and np.isfinite(regions.objects.quality).all()
    )


def test_rooms_in_one_padded_graph_do_not_affect_each_other(office):
    one, other = (graph_of(office.xyz[start::40])[0] for start in (0, 1))
    variables, count = (
        {"params": labelling._variables(labelling.WEIGHTS)["networks"]["0"]["regions"]},
        len(one.areas),
    )
    alone, second = (
        jax.device_get(labelling._of_regions(variables, pack(graphs, 4096)))
        for graphs in ([one], [other, one])
    )
    for name in ("features", "together"):
        np.testing.assert_allclose(
            getattr(second, name)[len(other.areas) :][:count], getattr(alone, name)[:count], atol=1e-2
        )


def test_the_ensembles_logits_are_the_mean_of_its_members(office, tmp_path):
    points, variables = (
        Points.of(office.xyz[::20].astype(np.float32), None),
        labelling._variables(labelling.WEIGHTS),
    )
    regions, count, alone = cut_regions(points), len(variables["networks"]), []
    for name, classes in zip(
        variables["networks"], np.hsplit(count * variables["classes"], count), strict=True
    ):
        (path := tmp_path / name).write_bytes(weights_file({"networks": {"0": variables["networks"][name]}}))
        alone.append(labelling.read_regions(points, regions, path)[0] @ classes.T)
    together = labelling.read_regions(points, regions)[0] @ labelling.class_weights().T
    np.testing.assert_allclose(together, np.mean(alone, 0), atol=1e-3)
    # Each member reads its own columns, and they are not the same network.
    assert 0.6 < np.mean(alone[0].argmax(1) == alone[1].argmax(1)) < 1


def test_walls_face_the_room(office):
    graph, region = graph_of(office.xyz[::6])
    walls = region[office.labels[::6] == generated.GEOMETRY_CLASSES.index("wall")]
    walls = walls[np.abs(graph.normals[walls, 2]) < 0.2]
    assert np.mean(((graph.centres.mean(0) - graph.centres[walls]) * graph.normals[walls]).sum(1) > 0) > 0.85


def test_groups_are_those_of_average_linkage_where_that_is_clear():
    """Four tight clusters in two pairs, with every region linked to every other."""
    count, place = 12, np.repeat([0, 0.3, 0.9, 1.25], 3)
    together = 0.995 - spatial.distance.cdist(place[:, None], place[:, None]) ** 0.9
    near = np.array([np.delete(np.arange(count), row) for row in range(count)])
    graph = Graph(*[None] * 11)._replace(
        areas=np.arange(1.0, count + 1), near=near, borders=np.ones((*near.shape, 2))
    )
    levels = candidates.group_regions(graph, np.take_along_axis(together, near, 1).clip(0)).of_region.T
    tree = cluster.hierarchy.linkage(
        spatial.distance.squareform(1 - together.clip(0), checks=False), "average"
    )
    for level, threshold in zip(levels, candidates.THRESHOLDS[2::3], strict=True):
        expected = cluster.hierarchy.fcluster(tree, 1 - threshold, "distance")
        assert np.array_equal(level[:, None] == level, expected[:, None] == expected)
    assert {len(set(level)) for level in levels} == {4, 2}


@pytest.mark.parametrize("seed", range(8))
def test_the_best_division_is_that_of_brute_force(seed):
    of_region = np.array([[0, 4, 6], [1, 4, 6], [2, 5, 6], [3, 5, 6], [7, 7, 7]])
    worth = np.random.default_rng(seed).random(8) * [1, 1, 1, 1, 2, 2, 4, 1]
    divisions = [[0, 1, 2, 3, 7], [4, 4, 2, 3, 7], [0, 1, 5, 5, 7], [4, 4, 5, 5, 7], [6, 6, 6, 6, 7]]
    best = max(divisions, key=lambda division: worth[list(set(division))].sum())
    assert best_division(of_region, worth).tolist() == best


def test_a_close_up_shows_its_object_in_the_middle_from_inside_the_room():
    room = make_scanned_room(3, "office", False, 600)
    for instance in np.unique(room.instances[labels_among(room, ["chair", "door"]) < 2])[:4]:
        is_own = room.instances == instance
        rgb = np.where(is_own[:, None], np.uint8([255, 0, 0]), np.uint8([0, 0, 255]))
        picture = close_up(Points.of(room.cloud.xyz.astype(np.float32), rgb), is_own, 64)
        is_red = picture[..., 0] > picture[..., 2]
        assert is_red[16:48, 16:48].mean() > 0.15 and is_red[:2].mean() < 0.2
