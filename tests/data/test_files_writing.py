import gzip
import json

import laspy
import numpy as np
import pytest
import trimesh

from tests.faults import files_limited_to
from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.files import check_cloud_output, las, read_cloud, write_labelled
from zs3d_jax.io.errors import InputError

RANDOM = np.random.default_rng(0)
SURVEY = (RANDOM.uniform(0, 50, (25, 3)) + np.array([665187, 5648349, 241])).round(4)
RGB = RANDOM.integers(0, 256, (25, 3), np.uint8)
LABELS = np.arange(25) % 3
CONFIDENCE = RANDOM.random(25, np.float32)
CLASSES = ["wall\nend_header\n", "Tür 椅子", "x" * 5000]
COLOURS = np.array([[200, 0, 0], [0, 200, 0], [0, 0, 200]], np.uint8)
ENDINGS = [".ply", ".las", ".LAZ", ".e57", ".npy", ".NPY"]


@pytest.fixture(autouse=True)
def several_chunks(monkeypatch):
    monkeypatch.setattr(las, "CHUNK_POINTS", 10)


def write(path, cloud, labels=LABELS):
    write_labelled(path, cloud, labels, CONFIDENCE, CLASSES, COLOURS)
    return path


@pytest.mark.parametrize("ending", ENDINGS)
def test_points_colours_and_labels_come_back_in_order(tmp_path, ending):
    cloud = read_cloud(write(tmp_path / f"out{ending}", Cloud(SURVEY, RGB)))
    np.testing.assert_allclose(cloud.xyz, SURVEY, rtol=0, atol=2e-9)
    np.testing.assert_array_equal(cloud.rgb, RGB)
    np.testing.assert_array_equal(cloud.labels, LABELS)
    assert [path.name for path in tmp_path.iterdir()] == [f"out{ending}"]


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_non_finite_point_keeps_its_row_without_a_label(tmp_path, ending):
    xyz = SURVEY.copy()
    xyz[3, 1] = np.nan
    cloud = read_cloud(write(tmp_path / f"out{ending}", Cloud(xyz), labels=np.zeros(25, int)))
    assert cloud.labels.tolist() == [0, 0, 0, -1] + [0] * 21
    np.testing.assert_allclose(cloud.xyz[4:], SURVEY[4:], rtol=0, atol=2e-9)


def test_another_reader_sees_the_ply_coloured_by_class(tmp_path):
    faces = np.array([[0, 1, 2], [2, 3, 4]])
    path = write(tmp_path / "out.ply", Cloud(SURVEY, RGB, faces=faces))
    mesh = trimesh.load(path, process=False)
    vertices = mesh.metadata["_ply_raw"]["vertex"]["data"]
    np.testing.assert_array_equal(mesh.vertices, SURVEY)
    np.testing.assert_array_equal(mesh.faces, faces)
    np.testing.assert_array_equal(mesh.visual.vertex_colors[:, :3], COLOURS[LABELS])
    for prefix in "", "scalar_":
        np.testing.assert_array_equal(vertices[prefix + "label"], LABELS)
        np.testing.assert_array_equal(vertices[prefix + "confidence"], CONFIDENCE)
    header = path.read_bytes().partition(b"end_header")[0].decode("ascii").splitlines()
    assert {"property int label", "element face 2"} <= set(header)
    assert max(map(len, header)) < 256


@pytest.mark.parametrize(("version", "point_format", "name"), [("1.2", 1, "in.las"), ("1.4", 7, "in.laz")])
def test_a_las_input_keeps_everything_it_had(tmp_path, version, point_format, name):
    original = laspy.create(point_format=point_format, file_version=version)
    original.header.scales, original.header.offsets = [0.001, 0.001, 0.01], [665000, 5648000, 0]
    original.header.vlrs.append(laspy.vlrs.known.WktCoordinateSystemVlr('PROJCS["test"]'))
    original.add_extra_dim(laspy.ExtraBytesParams("range", "f8"))
    original.x, original.y, original.z = SURVEY.T
    original.intensity, original.classification, original["range"] = RGB[:, 0], LABELS + 2, CONFIDENCE
    if version == "1.4":
        original.red = np.arange(25) * 999
        original.evlrs = laspy.vlrs.vlrlist.VLRList([laspy.VLR("survey", 7, "", b"kept")])
    original.write(tmp_path / name)
    source = tmp_path / f"{name}.gz"
    source.write_bytes(gzip.compress((tmp_path / name).read_bytes()))

    first = write(tmp_path / "first.las", read_cloud(source), labels=LABELS[::-1])
    result = laspy.read(write(tmp_path / "again.laz", read_cloud(first)))
    for dimension in original.point_format.dimension_names:
        moved = {"classification": "original_classification", "scan_angle_rank": "scan_angle"}
        np.testing.assert_array_equal(result[moved.get(dimension, dimension)], original[dimension])
    np.testing.assert_array_equal(result.xyz, original.xyz)
    np.testing.assert_array_equal(result["label"], LABELS)
    np.testing.assert_array_equal(result["confidence"], CONFIDENCE)
    assert result.header.vlrs.get("WktCoordinateSystemVlr")[0].string == 'PROJCS["test"]'
    assert [json.loads(record.record_data) for record in result.header.vlrs.get_by_id("zs3d_jax")] == [
        CLASSES
    ]
    assert [record.record_data for record in result.evlrs or ()] == [b"kept"] * (version == "1.4")


def shown_colours(path):
    """What a viewer draws. None if the file has no colours."""
    if path.suffix == ".las":
        table = laspy.read(path).points.array
    else:
        table = (
            np.load(path)
            if path.suffix == ".npy"
            else trimesh.load(path).metadata["_ply_raw"]["vertex"]["data"]
        )
    if "red" not in table.dtype.names or not table["red"].any():
        return None
    return (
        np.c_[table["red"], table["green"], table["blue"]] // (257 if path.suffix == ".las" else 1)
    ).tolist()


@pytest.mark.parametrize("paint", ["", "class", "input"])
@pytest.mark.parametrize("rgb", [RGB, None], ids=["coloured", "colourless"])
@pytest.mark.parametrize("ending", [".ply", ".las", ".npy"])
def test_paint_chooses_the_colours_shown_and_the_inputs_own_are_read_back(tmp_path, ending, rgb, paint):
    cloud = Cloud(SURVEY, rgb)
    for name, labels, chosen in ("first", LABELS, "class"), ("again", 2 - LABELS, paint):
        out = tmp_path / f"{name}{ending}"
        write_labelled(out, cloud, labels, CONFIDENCE, CLASSES, COLOURS, paint=chosen)
        by_default = {".ply": "class", ".las": "class" if rgb is None else "input", ".npy": "input"}[ending]
        expected = COLOURS[labels] if (chosen or by_default) == "class" else rgb
        assert shown_colours(out) == (None if expected is None else expected.tolist())
        np.testing.assert_array_equal((cloud := read_cloud(out)).rgb, rgb)


@pytest.mark.parametrize("change", ["reordered", "deleted"])
@pytest.mark.parametrize("ending", [".ply", ".las", ".laz", ".npy"])
def test_an_output_is_written_from_what_was_read_whatever_becomes_of_the_input(tmp_path, ending, change):
    def saved(order):
        cloud = Cloud(SURVEY[order], RGB[order], faces=np.array([[0, 1, order[5]]]), attributes={"n": order})
        return write(tmp_path / f"in{ending}", cloud)

    cloud = read_cloud(source := saved(np.arange(25)))
    before = write(tmp_path / f"out{ending}", cloud).read_bytes()
    saved(np.arange(25)[::-1]) if change == "reordered" else source.unlink()
    assert write(tmp_path / f"out{ending}", cloud).read_bytes() == before


@pytest.mark.parametrize("ending", [".ply", ".las", ".laz", ".npy"])
@pytest.mark.parametrize("name", ["in.txt", "in.las"])
def test_a_full_disk_is_named_and_leaves_the_old_file(tmp_path, name, ending):
    source, out = write_input(tmp_path / name), tmp_path / f"out{ending}"
    cloud = read_cloud(source)
    size = write(out, cloud).stat().st_size
    out.write_bytes(b"old")
    for limit in 100, size - 200, size - 1:
        with files_limited_to(limit), pytest.raises(InputError, match=r"Cannot write .*out.*no space"):
            write(out, cloud)
        assert (out.read_bytes(), set(tmp_path.iterdir())) == (b"old", {source, out})


def test_the_input_and_unknown_endings_are_refused(tmp_path):
    path = write(tmp_path / "scan.ply", Cloud(SURVEY))
    with pytest.raises(InputError, match="is an input"):
        check_cloud_output(path, source=path)
    with pytest.raises(InputError, match=r"\.ply, \.las"):
        check_cloud_output(tmp_path / "out.ply.gz")


ATTRIBUTES = {
    "nx": RANDOM.normal(size=25).astype(np.float32),
    "intensity": RANDOM.integers(0, 4096, 25),
    "gps_time": RANDOM.uniform(1e8, 2e8, 25),
    "label": np.arange(25) + 100,
    "confidence": np.arange(25) / 32,
}


def write_input(path):
    columns = dict(zip("xyz", SURVEY.round(2).T, strict=True)) | ATTRIBUTES
    records = np.rec.fromarrays(list(columns.values()), names=list(columns))
    if path.suffix == ".npy":
        np.save(path, records)
    elif path.suffix == ".las":
        data = laspy.create(point_format=1)
        data.header.offsets = SURVEY[0].round()
        data.add_extra_dims([laspy.ExtraBytesParams(name, "f4") for name in ("nx", "label", "confidence")])
        for name, values in columns.items():
            setattr(data, name, values)
        data.write(path)
    else:
        header = (
            " ".join(columns)
            if path.suffix == ".txt"
            else f"FIELDS {' '.join(columns)}\nPOINTS 25\nDATA ascii"
        )
        np.savetxt(path, records, "%.17g", header=header, comments="")
    return path


@pytest.mark.parametrize("ending", [".ply", ".laz", ".npy"])
@pytest.mark.parametrize("name", ["in.txt", "in.pcd", "in.npy", "in.las"])
def test_every_attribute_survives_in_any_format_for_the_points_kept(tmp_path, name, ending):
    source, out, keep = write_input(tmp_path / name), tmp_path / f"out{ending}", LABELS != 1
    cloud, extra = read_cloud(source), {"instance": np.arange(25)}
    write_labelled(out, cloud, LABELS, CONFIDENCE, CLASSES, COLOURS, extra=extra, keep=keep)
    result = read_cloud(out)
    renamed = {f"original_{n}" if n in ("label", "confidence") else n: v for n, v in ATTRIBUTES.items()}
    for attribute, values in (renamed | extra | {"confidence": CONFIDENCE}).items():
        np.testing.assert_array_equal(result.attributes[attribute], values[keep], attribute)
    np.testing.assert_allclose(result.xyz, cloud.xyz[keep], rtol=0, atol=2e-9)
    np.testing.assert_array_equal(result.labels, LABELS[keep])


@pytest.mark.parametrize("ending", [".ply", ".las", ".npy"])
def test_an_output_names_its_classes_and_says_that_a_model_labelled_it(tmp_path, ending):
    classes = (*CLASSES, *(f"{index:0100}" for index in range(997)))
    write_labelled(tmp_path / f"a{ending}", Cloud(SURVEY), LABELS, CONFIDENCE, classes, np.ones((1000, 3)))
    cloud, plain = read_cloud(tmp_path / f"a{ending}"), read_cloud(write_input(tmp_path / "b.las"))
    assert (cloud.classes, cloud.model_labelled, plain.classes, plain.model_labelled) == (
        classes,
        True,
        None,
        False,
    )


@pytest.mark.parametrize("ending", [".ply", ".las", ".npy"])
def test_awkward_attributes_are_kept_or_named_and_labelling_again_loses_none(tmp_path, caplog, ending):
    awkward = [
        "Température (°C)",
        "温度",
        "湿度",
        "n" * 40,
        "n" * 41,
        "X",
        "user_data",
        "bit_fields",
        "scalar_Label",
    ]
    attributes = {name: np.full(25, 1000.5 + index) for index, name in enumerate(awkward)}
    attributes |= {"pair": np.full((25, 2), 7), "note": np.full(25, "é", object)}
    first = write(tmp_path / f"first{ending}", Cloud(SURVEY, attributes=attributes))
    again = read_cloud(write(tmp_path / f"again{ending}", read_cloud(first), LABELS[::-1] // 2))
    kept = {values.flat[0] for values in again.attributes.values()}
    assert kept >= {7, *(1000.5 + np.arange(len(awkward)))}
    assert "é" in kept if ending == ".npy" else "the text of 'note'" in caplog.text
    np.testing.assert_array_equal(np.c_[again.xyz.round(4), again.labels], np.c_[SURVEY, LABELS[::-1] // 2])
