"""Copies of one shape, in any pose, scale, triangulation or format."""

import csv
import json
import shutil

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

import zs3d_jax
from tests.tiny import refused, snapshot, zs3d
from zs3d_jax import Cloud
from zs3d_jax.data.faces import sample_faces
from zs3d_jax.duplicates import grouping
from zs3d_jax.duplicates.aligning import handedness
from zs3d_jax.duplicates.surface import Surface
from zs3d_jax.experiments.scores.duplicate_scores import disguised, remeshed, turned, write_mesh


def solid(*parts):
    whole = trimesh.util.concatenate(parts)
    return Cloud(whole.vertices, faces=np.array(whole.faces))


def box(size, at=(0, 0, 0)):
    return trimesh.creation.box(size).apply_translation(at)


def ring(sides, height=3.0):
    return trimesh.creation.annulus(3, 5, height, sections=sides)


def scaled(mesh, factors):
    return Cloud(mesh.xyz * factors, faces=mesh.faces)


# It has a left and a right.
HOOK = solid(box((9, 1, 1)), box((1, 4, 1), (4, 2.5, 0)), box((1, 1, 2), (4, 4, 1.5)))
SHAPES = {
    "hook": HOOK,
    "cube": solid(box((1, 1, 1))),
    "nut": solid(ring(6)),
    "washer": solid(ring(48, 0.4)),
    "ball": solid(trimesh.creation.icosphere(2)),
    "long bar": solid(box((300, 4, 1)), box((300, 1, 3), (0, 1.5, 2))),
    "ring with a key": solid(ring(32), box((0.6, 0.6, 1), (2.7, 0, 0.5))),
    "sheet": Cloud(
        np.array([[0, 0, 0], [3, 0, 0], [3, 1, 0], [0, 2, 0]]), faces=np.array([[0, 1, 2], [0, 2, 3]])
    ),
}


def are_copies(first, second):
    surfaces = [Surface.of(first), Surface.of(second)]
    signatures = [
        grouping.Signature(one.invariants, one.centre, one.radius, np.nan, str(number))
        for number, one in enumerate(surfaces)
    ]
    return bool(grouping.groups_of(signatures, surfaces.__getitem__))


def test_the_moments_are_those_of_many_points_on_the_surface():
    points = Cloud(sample_faces(HOOK, 400_000, np.random.default_rng(0)).xyz)
    exact, sampled = Surface.of(HOOK), Surface.of(points)
    np.testing.assert_allclose(exact.invariants, sampled.invariants, atol=0.03)
    np.testing.assert_allclose([*exact.centre, exact.radius], [*sampled.centre, sampled.radius], atol=0.02)
    np.testing.assert_allclose(exact.xyz * exact.radius @ exact.axes.T + exact.centre, HOOK.xyz, atol=1e-9)


def test_offsets_are_from_the_nearest_of_all_faces():
    surface, points = Surface.of(HOOK), np.random.default_rng(0).normal(size=(50, 3))
    triangles = surface.xyz[surface.faces] / surface.yardstick
    for point, offset in zip(points / surface.yardstick, surface.offsets(points, 4096), strict=True):
        every = trimesh.triangles.closest_point(triangles, np.tile(point, (len(triangles), 1)))
        assert np.linalg.norm(offset) == pytest.approx(np.linalg.norm(point - every, axis=1).min())


@pytest.mark.parametrize("name", SHAPES)
def test_a_disguised_copy_is_found_and_one_that_is_2_percent_longer_is_not(name):
    mesh, random = SHAPES[name], np.random.default_rng(1)
    for axis in range(2 if name == "sheet" else 3):
        copy = disguised(mesh, random)
        assert are_copies(mesh, Cloud(copy.xyz.astype(np.float32), faces=copy.faces))
        assert not are_copies(mesh, turned(scaled(mesh, 1 + 0.02 * np.eye(3)[axis]), random))


def test_a_stretch_askew_to_the_principal_axes_is_no_copy():
    mesh = solid(box((3, 2.5, 2)))
    mesh = Cloud(mesh.xyz @ Rotation.align_vectors([[1, 1, 1]], [[1, 0, 0]])[0].as_matrix(), faces=mesh.faces)
    assert not are_copies(mesh, scaled(mesh, [1.02, 1, 1]))


def test_a_circle_may_have_more_sides_but_a_hexagon_is_no_circle():
    random = np.random.default_rng(0)
    assert are_copies(solid(ring(32)), turned(solid(ring(100)), random))
    assert not handedness(Surface.of(solid(ring(6))), Surface.of(solid(ring(100))))


def test_a_small_feature_tells_two_parts_apart():
    plate = box((40, 20, 4))
    assert not are_copies(*(solid(plate, box((1, 1, 1), (x, 3, 2.5))) for x in (5, 8)))


def test_only_a_shape_with_a_left_and_a_right_is_mirrored():
    random = np.random.default_rng(0)
    for name, hand in (("hook", -1), ("nut", 1), ("ring with a key", 1), ("sheet", 1)):
        image = turned(scaled(SHAPES[name], [-1, 1, 1]), random)
        assert handedness(Surface.of(SHAPES[name]), Surface.of(image)) == hand, name


def test_points_have_copies_too_and_so_does_a_line():
    random = np.random.default_rng(0)
    for xyz in (random.normal(size=(300, 3)), np.outer(np.arange(9) ** 2, [1, 0, 0])):
        assert are_copies(Cloud(xyz), turned(Cloud(random.permutation(xyz)), random))
    assert not are_copies(*map(Cloud, random.normal(size=(2, 300, 3))))


def test_a_face_with_no_area_changes_nothing_after_rounding():
    line = np.array([[20, 20, 20], [21, 22, 23], [23, 26, 29]])
    mesh = Cloud(np.vstack([HOOK.xyz, line]), faces=np.vstack([HOOK.faces, len(HOOK.xyz) + np.arange(3)]))
    copy = turned(mesh, np.random.default_rng(0))
    assert are_copies(mesh, Cloud(copy.xyz.astype(np.float32), faces=copy.faces))


def test_families_hold_every_pair_that_is_within_the_tolerances():
    scaled = np.random.default_rng(0).random((400, 6)) * 9
    family_of = {
        shape: number for number, family in enumerate(grouping._families(scaled)) for shape in family
    }
    pairs = np.argwhere(np.triu(np.abs(scaled[:, None] - scaled).max(axis=2) <= 1, 1))
    assert len(pairs) > 3 and all(family_of[first] == family_of[second] for first, second in pairs)


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("library"), np.random.default_rng(0)
    (folder / "old").mkdir()
    image = turned(scaled(HOOK, [1, -1, 1]), random)
    files = {
        "=a.stl": HOOK,
        "b.obj": remeshed(HOOK, random),
        "c.glb": scaled(HOOK, 1e-3),
        "d.ply": turned(HOOK, random),
        "e.off": image,
        "f.stl": image,
        "g.stl": scaled(HOOK, 2.5),
        "lone.stl": SHAPES["cube"],
        "nut.stl": SHAPES["nut"],
    }
    for name, mesh in files.items():
        write_mesh(folder / name, mesh)
    shutil.copy(folder / "nut.stl", folder / "old")
    (folder / "notes.txt").write_text("Print at 0.2 mm.")
    return folder


def test_each_copy_is_told_against_the_file_that_it_differs_least_from(library):
    hooks, nuts = zs3d_jax.find_duplicates(sorted(library.rglob("*.[sogp]*")), units="mm")
    name = {str(path): path.stem for path in library.rglob("*")}
    assert [(name[one.file], name[one.of], one.kind, round(one.scale, 3)) for one in hooks.copies] == [
        ("b", "=a", "identical", 1),
        ("c", "=a", "identical", 1),
        ("d", "=a", "moved", 1),
        ("e", "=a", "mirrored", 1),
        ("f", "e", "identical", 1),
        ("g", "=a", "scaled", 2.5),
    ]
    assert (hooks.kind, nuts.kind, len(nuts.files)) == ("scaled", "identical", 2)
    (unknown,) = zs3d_jax.find_duplicates([library / "=a.stl", library / "c.glb"])
    assert unknown.kind == "scaled" and unknown.copies[0].scale == pytest.approx(1e-3)


def test_the_command_writes_what_python_gives_and_changes_no_input(library, tmp_path, monkeypatch):
    before = snapshot(library)
    groups = zs3d(
        "duplicates", "--json", input=library, out=tmp_path / "a.csv", html=tmp_path / "a.html"
    ).json()
    assert [(one["files"], one["kind"]) for one in groups] == [
        (one.files, one.kind) for one in zs3d_jax.find_duplicates(library)
    ]
    rows = list(csv.DictReader((tmp_path / "a.csv").read_text().splitlines()))
    assert [(row["group"], row["file"]) for row in rows] == [
        (str(number), file) for number, one in enumerate(groups, 1) for file in one["files"]
    ]
    assert (tmp_path / "a.html").read_text().count("data:image/jpeg") == len(rows) and snapshot(
        library
    ) == before
    monkeypatch.chdir(library)
    text = zs3d("duplicates", input=".", out=tmp_path / "a.json").out
    assert "g.stl  (scaled by 2.5)" in text and "10 shapes: 7 copies in 2 groups" in text
    assert json.loads((tmp_path / "a.json").read_text())[0]["files"][0] == "=a.stl"
    zs3d("duplicates", input=".", out=tmp_path / "a.csv")
    assert "1,scaled,'=a.stl" in (tmp_path / "a.csv").read_text()


def test_a_bad_file_costs_only_itself_and_bad_flags_are_refused(library, tmp_path):
    folder = shutil.copytree(library, tmp_path / "copy")
    (folder / "cut.stl").write_bytes((folder / "nut.stl").read_bytes()[:300])
    (folder / "point.xyz").write_text("1 1 1\n" * 5)
    reply = zs3d("duplicates", "--json", input=folder)
    assert reply.status == 2 and len(json.loads(reply.out)) == 2
    assert "cut.stl" in reply.err and "point.xyz: The shape has no size" in reply.err
    refused(zs3d("duplicates", input=folder / "nut.stl"), "one file")
    refused(zs3d("duplicates", input=folder, out=tmp_path / "a.txt"), ".csv or .json")


def test_the_page_shows_each_group(library, tmp_path, visit):
    zs3d("duplicates", input=library, html=tmp_path / "a.html")
    page = visit((tmp_path / "a.html").as_uri())
    assert page.locator("section.group h2").all_inner_texts() == ["1. scaled7", "2. identical2"]
    page.locator(".card", has_text="g.stl").click()
    assert "It is scaled by 2.5." in page.locator("dialog").inner_text()
