import json

import h5py
import numpy as np
import pytest
from scipy.spatial import KDTree

from tests.layouts import (
    CUBE,
    box_off,
    lines,
    ply,
    put,
    rows,
    write_hdf5,
    write_modelnet_hdf5,
    write_shape_folders,
    write_shrec,
)
from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.datasets import open_dataset, summary
from zs3d_jax.data.layouts.catalogue import MODELNET10
from zs3d_jax.data.splits import class_table, load_split, scored_shapes
from zs3d_jax.io.errors import InputError

TALL_IN_Y = np.random.default_rng(0).random((6, 64, 3)) * (1, 9, 3)


def longest_axes(shapes):
    return set(np.ptp(shapes.points, axis=1).argmax(axis=1))


def names(shapes):
    return [shapes.classes[label] for label in shapes.labels]


@pytest.fixture
def hdf5(tmp_path):
    return write_modelnet_hdf5(tmp_path / "mine", ["b", "a"], TALL_IN_Y, np.arange(6) % 2, np.arange(6) > 3)


def test_modelnet_meshes_with_glued_headers_are_named_as_a_subset(tmp_path):
    for name in MODELNET10:
        put(tmp_path / f"ModelNet10/{name}/train/{name}_0001.off", box_off())
        put(tmp_path / f"ModelNet10/{name}/test/{name}_0002.off", box_off(header="OFF"))
        put(tmp_path / f"__MACOSX/ModelNet10/{name}/._x.off", "junk")
    put(tmp_path / "ModelNet10/README.txt", "notes")
    shapes = open_dataset(tmp_path)
    assert (shapes.name, shapes.default_split) == ("ModelNet10 subset (20 of 4,899 shapes)", "modelnet10")
    assert shapes.classes == MODELNET10
    assert shapes.is_test.tolist() == ["/test/" in name for name in shapes.ids]
    assert shapes.points.shape == (20, 2048, 3) and longest_axes(shapes) == {2}
    np.testing.assert_array_equal(shapes.points[0], shapes.points[1])


def test_hdf5_lists_lose_their_stale_folder_and_y_becomes_z(hdf5):
    shapes = open_dataset(hdf5)
    assert (shapes.name, shapes.default_split) == ("mine", None)
    assert names(shapes) == list("bababa") and shapes.is_test.tolist() == [False] * 4 + [True] * 2
    assert longest_axes(shapes) == {2} and longest_axes(open_dataset(hdf5, up_axis="z")) == {1}
    np.testing.assert_allclose(np.linalg.norm(shapes.points, axis=2).max(axis=1), 1, atol=1e-6)
    assert summary(shapes).splitlines()[2].split() == ["b", "2", "1"]


def test_a_prefix_of_ordered_points_covers_the_shape(tmp_path):
    line = np.linspace(0, 1, 3000)[None, :, None] * np.ones((2, 1, 3))
    shapes = open_dataset(write_modelnet_hdf5(tmp_path, "ab", line, np.arange(2), np.arange(2) > 0))
    assert np.ptp(shapes.points[0, :64, 0]) > 0.9 * np.ptp(shapes.points[0, :, 0])


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("ply_data_test0.h5", "cut", "ply_data_test0.h5"),
        ("test_files.txt", "x/ply_data_test7.h5", "not beside it: ply_data_test7.h5"),
        ("shape_names.txt", "a", r"without a class name: \[1\]"),
        ("ply_data_test_0_id2file.json", json.dumps(["one.ply"]), "does not list the 2 shapes"),
    ],
)
def test_a_damaged_hdf5_folder_names_the_fault(hdf5, file, content, message):
    put(hdf5 / file, content)
    with pytest.raises(InputError, match=message):
        open_dataset(hdf5)


def test_resampled_modelnet_keeps_underscores_in_class_names(tmp_path):
    ids = ["night_stand_0001", "tv_stand_0001", "night_stand_0002"]
    for name, points in zip(ids, TALL_IN_Y, strict=False):
        put(tmp_path / name[:-5] / f"{name}.txt", rows(np.c_[points, np.tile([0, 1, 0], (64, 1))], ","))
    put(tmp_path / "modelnet40_train.txt", lines(ids[:2]))
    put(tmp_path / "modelnet40_test.txt", ids[2])
    put(tmp_path / "modelnet10_train.txt", ids[0])
    shapes = open_dataset(tmp_path)
    assert names(shapes) == ["night_stand", "tv_stand", "night_stand"]
    assert shapes.is_test.tolist() == [False, False, True] and longest_axes(shapes) == {2}


@pytest.mark.parametrize(
    "groups", [("", ""), ("articulated", "nonArticulated"), ("all/articulated", "all/rigid")]
)
def test_mcgill_has_singular_names_and_tests_on_the_numerically_last_third(tmp_path, groups):
    for folder in ("ants", "fishes", "four", "pliers", "spectacles"):
        place = tmp_path / groups[folder.startswith("f")] / folder
        put(place / f"{folder}Im/b1.im.gz", "voxels")
        for name in ("b9.ply", "b9.ply.gz", "b10.ply.gz", "b2.ply"):
            put(place / f"{folder}Ply" / name, ply(Cloud(CUBE)))
    shapes = open_dataset(tmp_path)
    assert shapes.classes == ("ant", "fish", "pliers", "quadruped", "spectacle")
    assert (shapes.name, shapes.default_split) == ("McGill subset (15 of 457 shapes)", "mcgill")
    assert shapes.is_test.tolist() == [name.endswith("b10") for name in shapes.ids]


def test_shrec2015_classes_come_from_the_cla_file_and_match_the_split(tmp_path):
    classes = (
        "ants bird1 bird2 camel cat dinosaur dog1 dog2 glasses gorilla hand horse paper octopus pliers "
        "rabbit myScissor shark snake spiders flamingo Aligator Bull deer Elephant frog giraffe kangaroo "
        "mouse ring robot tortoise"
    )
    shapes = open_dataset(write_shrec(tmp_path, classes.split(), 4))
    assert shapes.name == "SHREC2015 subset (128 of 1,200 shapes)"
    assert names(shapes) == [classes.split()[int(name[1:]) % 32] for name in shapes.ids]
    split = load_split("", shapes)
    table = dict(zip(shapes.classes, class_table(split, shapes), strict=True))
    assert split.unseen[table["Aligator"] - 30].words == "alligator"
    assert table["bird2"] == table["dog2"] == -1
    scored = scored_shapes(split, shapes)
    assert len(set(shapes.labels[scored])) == scored.sum() == 30


def test_a_short_cla_file_or_a_missing_mesh_is_an_error(tmp_path):
    write_shrec(tmp_path, ["ants", "cat"], 2)
    (tmp_path / "T3.off").unlink()
    with pytest.raises(InputError, match=r"T3\.off"):
        open_dataset(tmp_path)
    put(tmp_path / "test.cla", "PSB 1\n2 4\nants 0 2\n0\n")
    with pytest.raises(InputError, match=r"test\.cla is cut short"):
        open_dataset(tmp_path)


def test_scanobjectnn_is_normalised_and_read_from_one_variant(tmp_path):
    for side in ("training", "test"):
        for variant, count in (("", 3), ("_augmentedrot_scale75", 6)):
            arrays = {
                "data": TALL_IN_Y[:count] + 7,
                "label": np.resize([6, 8, 14], count),
                "mask": np.ones((count, 64)),
            }
            write_hdf5(tmp_path / f"main_split/{side}_objectdataset{variant}.h5", **arrays)
    shapes = open_dataset(tmp_path)
    assert names(shapes) == ["display", "shelf", "toilet"] * 2 and shapes.is_test.sum() == 3
    assert shapes.name == "ScanObjectNN (main_split/objectdataset, 6 shapes)"
    assert np.abs(shapes.points).max() <= 1 and longest_axes(shapes) == {2}


def test_own_shapes_without_test_folders_hold_out_the_same_fifth_anywhere(tmp_path):
    files = {
        f"{name}/{i}": TALL_IN_Y[0]
        for name, count in (("mug", 10), ("Tea pot", 2), ("rare", 1))
        for i in range(count)
    }
    here, there = (open_dataset(write_shape_folders(tmp_path / name, files)) for name in ("here", "there"))
    assert here.classes == ("Tea pot", "mug", "rare")
    assert np.bincount(here.labels[here.is_test], minlength=3).tolist() == [1, 2, 0]
    assert here.fingerprint == there.fingerprint


@pytest.mark.parametrize("pattern", ["{name}/{side}/1", "{side}/{name}/1"])
def test_own_test_folders_may_be_inside_or_around_the_classes(tmp_path, pattern):
    files = {
        pattern.format(name=name, side=side): TALL_IN_Y[0] for name in "ab" for side in ("train", "Test")
    }
    shapes = open_dataset(write_shape_folders(tmp_path, files | {"c/1": CUBE, "c/2": CUBE}))
    assert shapes.classes == ("a", "b", "c") and shapes.default_split is None
    assert np.bincount(shapes.labels[shapes.is_test]).tolist() == [1, 1, 1]
    assert not any("train" in name for name in np.array(shapes.ids)[shapes.is_test])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("cut.off", box_off()[:40]),
        ("empty.off", ""),
        ("equal.xyz", "1 1 1\n" * 9),
        ("nan.xyz", "nan 1 1\n" * 9),
    ],
)
def test_a_shape_that_cannot_be_used_is_named(tmp_path, name, content):
    put(tmp_path / "a/good.off", box_off())
    put(tmp_path / "b" / name, content)
    with pytest.raises(InputError, match=name):
        open_dataset(tmp_path)


def test_two_spellings_of_one_class_folder_are_an_error(tmp_path):
    write_shape_folders(tmp_path, {"night_stand/1": CUBE, "Night Stand/1": CUBE})
    with pytest.raises(InputError, match="twice"):
        open_dataset(tmp_path)


def test_real_meshes_land_on_their_hdf5_twins(shared_data, tmp_path):
    twins = {}
    for part in range(5):
        listed = json.loads((shared_data / f"modelnet40/ply_data_train_{part}_id2file.json").read_text())
        for name in ("bathtub_0001", "bed_0001", "bed_0003"):
            if (entry := f"{name[:-5]}/train/{name}.npy") in listed:
                with h5py.File(shared_data / f"modelnet40/ply_data_train{part}.h5") as file:
                    twins[name] = file["data"][listed.index(entry)]
                put(
                    tmp_path / f"off/{name}/1.off",
                    (shared_data / f"files/modelnet40_{name}.off").read_bytes(),
                )
    order = sorted(twins)
    points = np.stack([twins[name] for name in order])
    sampled = open_dataset(
        write_modelnet_hdf5(tmp_path / "h5", order, points, np.arange(3), np.arange(3) > 1)
    )
    for mesh, twin in zip(open_dataset(tmp_path / "off").points, sampled.points, strict=True):
        headings = [twin, twin * (-1, -1, 1), twin[:, [1, 0, 2]] * (-1, 1, 1), twin * (1, -1, -1)]
        distances = [KDTree(mesh).query(turned)[0].mean() for turned in headings]
        assert distances[0] == min(distances) < 0.05


@pytest.mark.parametrize(
    ("folder", "name", "scored"), [("mcgill", "McGill", 116), ("shrec11", "SHREC2011", 76)]
)
def test_other_sets_in_modelnets_layout_are_known_by_their_classes(shared_data, folder, name, scored):
    shapes = open_dataset(shared_data / folder)
    assert (shapes.name, shapes.default_split) == (name, folder)
    assert scored_shapes(load_split("", shapes), shapes).sum() == scored
