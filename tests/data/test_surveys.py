"""A large file is thinned as it is read, and written in pieces. The limits are made small here."""

import laspy
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import zs3d_jax
from tests import flat
from tests.tiny import zs3d
from zs3d_jax.data.files import read_cloud, read_survey, surveys, write_labelled
from zs3d_jax.geometry.thinning import Thinning
from zs3d_jax.io.errors import InputError

COUNT, CLASSES = 3000, ["a", "b", "c"]


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    for name, value in {"MAX_HELD": 30, "CHUNK_POINTS": 700, "SAMPLE_POINTS": 10}.items():
        monkeypatch.setattr(surveys, name, value)


@pytest.mark.parametrize("seed", range(3))
def test_thinning_keeps_the_first_of_each_voxel_however_the_points_are_divided(seed):
    random = np.random.default_rng(seed)
    xyz, marks = random.normal(size=(2000, 3)) + 10.0 ** (3 * seed), random.integers(2, size=2000)
    xyz[::300] = np.nan
    first, firsts = {}, []
    for row, key in enumerate(np.column_stack([np.nan_to_num(np.floor(xyz / 0.5), nan=0.5), marks])):
        firsts.append(first.setdefault(tuple(key), row))
    thinning, parts = Thinning(0.5), np.array_split(np.arange(2000), 1 + 3 * seed)
    kept = np.concatenate([rows[thinning.add(xyz[rows], marks[rows])] for rows in parts])
    assert kept.tolist() == sorted(first.values()) and kept[thinning.numbers(xyz, marks)].tolist() == firsts
    assert thinning.counts.tolist() == np.bincount(firsts)[kept].tolist()
    assert thinning.numbers(xyz[1:2] + 99, marks[:1]) == -1


def write_las(path, point_format=3, xyz=None, rgb=None):
    """What a writer must know of the whole file shows in single points, late in it."""
    random, las = np.random.default_rng(0), laspy.create(point_format=point_format)
    las.add_extra_dim(laspy.ExtraBytesParams("range", "f8"))
    xyz = random.random((COUNT, 3)) * (0.3, 0.3, 0.01) + (5e5, 4e6, 10) if xyz is None else xyz
    las.header.offsets, las.header.scales = xyz[0].round(), [1e-3] * 3
    las.x, las.y, las.z = xyz.T
    rows = np.arange(len(xyz))
    las.red, las.green, las.blue = (random.integers(256, size=(len(xyz), 3)) if rgb is None else rgb).T * 257
    las["range"] = np.where(rows == 2222, 0.1, rows % 7)
    las.intensity, las.synthetic, las.withheld = 9 * (rows == 2500), rows == 2600, rows == 2700
    las.classification = 2 * (rows % 1000 == 999)
    las.write(path)
    return path


def write_stations(path):
    """Several scans with poses, of which one has no colour."""
    scanners, random = pytest.importorskip("tests.data.test_files_scanners"), np.random.default_rng(0)
    scans = []
    for number in range(70):
        fields = scanners.named("cartesian", "XYZ", random.random((12, 3)) * 0.1)
        fields |= {"cartesianInvalidState": np.arange(12) == number, "intensity": random.random(12)}
        if number != 65:
            fields |= scanners.named("color", ["Red", "Green", "Blue"], random.integers(256, size=(12, 3)))
        scans.append((fields, (Rotation.from_euler("z", number / 50), np.array([5e4, 0, 0])), 255))
    return scanners.write_e57(path, scans)


def labelled_copy(path):
    source = read_cloud(write_las(path.with_name("first.las")))
    write_labelled(path, source, np.arange(COUNT) % 2, np.ones(COUNT), CLASSES, np.eye(3), codes=[64, 65, 66])
    return path


def edited_copy(path):
    las = laspy.read(labelled_copy(path))
    las.classification[2800] = 65
    las.write(path)
    return path


WRITERS = {
    "old.las": write_las,
    "new.laz": lambda path: write_las(path, 7),
    "stations.e57": write_stations,
    "ours.e57": labelled_copy,
    "ours.laz": labelled_copy,
    "edited.las": edited_copy,
}


@pytest.mark.parametrize("ending", [".laz", ".e57", ".ply"])
@pytest.mark.parametrize("name", WRITERS)
def test_a_file_written_in_pieces_is_the_same_as_one_written_whole(tmp_path, name, ending):
    if ".e57" in name + ending:
        pytest.importorskip("pye57")
    source = WRITERS[name](tmp_path / name)
    thinned, whole = read_survey(source), read_cloud(source)
    ((_, numbers),) = thinned.survey.pieces(whole=True)
    assert len(thinned.xyz) <= 30 < len(whole.xyz) == thinned.survey.counts.sum()
    assert np.nanmax(np.abs(thinned.xyz[numbers] - whole.xyz)) < thinned.survey.thinning.cell
    labels, written = np.arange(len(thinned.xyz)) % 3, []
    for cloud, rows in ((thinned, np.arange(len(labels))), (whole, numbers)):
        more = {"extra": {"instance": 1000 * rows}, "keep": rows % 5 > 0, "codes": [64, 65, 66]}
        write_labelled(
            out := tmp_path / f"{len(rows)}{ending}",
            cloud,
            labels[rows],
            rows / 99,
            CLASSES,
            np.eye(3),
            **more,
        )
        written.append(read_cloud(out))
    ours, plain = written
    np.testing.assert_allclose(ours.xyz, plain.xyz, rtol=0, atol=1e-8)
    np.testing.assert_equal(*((one.rgb, one.labels, one.withheld, one.attributes) for one in written))


def test_labels_never_go_onto_a_file_that_has_changed(tmp_path):
    thinned = read_survey(source := write_las(tmp_path / "a.laz"))
    xyz, labels = read_cloud(source).xyz, np.zeros(len(thinned.xyz), int)
    for changed in (xyz + (np.arange(COUNT) == 2999)[:, None], xyz[:-1]):
        write_las(source, xyz=changed)
        with pytest.raises(InputError, match="has changed"):
            write_labelled(tmp_path / "out.laz", thinned, labels, labels, CLASSES, np.eye(3))
        assert [path.name for path in tmp_path.iterdir()] == ["a.laz"]


@pytest.mark.parametrize("metres", [1, 0.001])
def test_a_survey_is_labelled_at_a_few_centimetres_whatever_its_unit_and_size(tmp_path, monkeypatch, metres):
    room = flat.flat()
    monkeypatch.setattr(surveys, "MAX_HELD", 10_000 if metres == 1 else len(room.xyz) * 2)
    monkeypatch.setattr(surveys, "CHUNK_POINTS", 50_000)
    xyz = np.concatenate([room.xyz + step for step in (0, 0.001, 0.002)]) / metres
    source = write_las(tmp_path / "a.las", xyz=xyz, rgb=np.tile(room.rgb.astype(int), (3, 1)))
    found = flat.colour_model().segment(zs3d_jax.read_survey(source), flat.CLASSES)
    zs3d_jax.write_points(tmp_path / "out.las", found)
    assert found.building.source.survey.thinning.cell * metres <= surveys.MAX_CELL
    assert np.mean(read_cloud(tmp_path / "out.las").labels == np.tile(room.rgb[:, 0] - 128, 3)) > 0.97


def test_predict_counts_and_writes_every_point_of_a_survey(tmp_path, monkeypatch, room_run, rooms_file):
    room = zs3d_jax.load_dataset(rooms_file).read(0)
    monkeypatch.setattr(surveys, "MAX_HELD", len(room.xyz))
    source = write_las(
        tmp_path / "a.laz", xyz=np.tile(room.xyz, (2, 1)), rgb=np.tile(room.rgb.astype(int), (2, 1))
    )
    reply = zs3d("predict", "--json", workdir=room_run.path, input=source, out=tmp_path / "out.laz")
    labels, summary = read_cloud(tmp_path / "out.laz").labels, reply.json()
    assert summary["points"] == len(labels) == 2 * len(room.xyz) and "by way of" in reply.err
    assert list(summary["counts"].values()) == np.bincount(labels, minlength=len(summary["classes"])).tolist()
