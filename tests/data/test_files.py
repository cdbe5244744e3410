import csv
import gzip
import io
import json
import struct
import tracemalloc

import laspy
import numpy as np
import pypcd4
import pytest
import trimesh

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.files import is_cloud_file, read_cloud, source
from zs3d_jax.io.errors import InputError

SPHERE = trimesh.creation.icosphere(1)
XYZ = SPHERE.vertices.round(3)
RGB = np.random.default_rng(0).integers(0, 256, (42, 3), np.uint8)
LABELS = np.arange(42) % 5
PLY_START = b"element vertex 5\nproperty float x\nproperty float y\nproperty float z\n"
PYRAMID = [[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0], [0, 0, 1]]
PYRAMID_ROWS = b"0 0 0\n1 0 0\n1 1 0\n0 1 0\n0 0 1\n"
PYRAMID_FACES = b"element face 2\nproperty uchar flag\nproperty list uchar int vertex_index\nend_header\n"


def saved(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


def npy(array):
    return saved(lambda file: np.save(file, array))


def pcd(encoding):
    columns = [*XYZ.T, pypcd4.PointCloud.encode_rgb(RGB), LABELS, np.zeros(42)]
    cloud = pypcd4.PointCloud.from_points(
        columns, ["x", "y", "z", "rgb", "label", "intensity"], [np.float32] * 6
    )
    return saved(lambda file: cloud.save(file, pypcd4.Encoding(encoding)))


def las(compress):
    data = laspy.create(point_format=3)
    data.header.scales = [0.001] * 3
    data.x, data.y, data.z = XYZ.T
    data.red, data.green, data.blue = RGB.T.astype(np.uint16) * 256
    data.classification = LABELS
    return saved(lambda file: data.write(file, do_compress=compress))


def glb(edit):
    content = MESHES["a.glb"]
    end = 20 + int.from_bytes(content[12:16], "little")
    tree = json.loads(content[20:end])
    edit(tree)
    text = json.dumps(tree).encode()
    sizes = struct.pack("<II", 20 + len(text) + len(content[end:]), len(text))
    return content[:8] + sizes + b"JSON" + text + content[end:]


def patched(content, offset, value):
    return content[:offset] + struct.pack("<I", value) + content[offset + 4 :]


MESHES = {
    "a.off": SPHERE.export(file_type="off").encode(),
    "a.obj": SPHERE.export(file_type="obj").encode(),
    "a.ply": SPHERE.export(file_type="ply"),
    "text.ply": SPHERE.export(file_type="ply", encoding="ascii"),
    "a.stl": SPHERE.export(file_type="stl"),
    "text.stl": SPHERE.export(file_type="stl_ascii").encode(),
    "a.glb": SPHERE.export(file_type="glb"),
}
SCANS = {
    "a.npy": npy(np.column_stack([XYZ, RGB, LABELS]).astype(np.float32)),
    "a.pcd": pcd("binary"),
    "packed.pcd": pcd("binary_compressed"),
    "a.las": las(False),
    "a.laz": las(True),
}


@pytest.fixture
def read(tmp_path):
    def write_and_read(name, content):
        (tmp_path / name).write_bytes(content)
        return read_cloud(tmp_path / name)

    return write_and_read


def test_real_files_give_their_counts_and_areas(shared_data):
    with open(shared_data / "files" / "COUNTS.tsv") as file:
        expected = list(csv.DictReader(file, delimiter="\t"))
    assert len(expected) == 30
    for row in expected:
        path = shared_data / "files" / row["file"]
        if row["vertices"] == "0":
            with pytest.raises(InputError, match=f"{path.name} is empty"):
                read_cloud(path)
            continue
        cloud = read_cloud(path)
        assert len(cloud.xyz) == int(row["vertices"]), path
        if row["fan_triangles"] == "0":
            assert cloud.faces is None, path
        else:
            assert len(cloud.faces) == int(row["fan_triangles"]), path
            assert trimesh.triangles.area(cloud.xyz[cloud.faces]).sum() == pytest.approx(
                float(row["area"]), 1e-4
            )


@pytest.mark.parametrize("name", MESHES)
def test_every_mesh_format_gives_the_triangles_gzipped_or_not(read, name):
    for cloud in read(name, MESHES[name]), read(name.upper() + ".GZ", gzip.compress(MESHES[name])):
        np.testing.assert_allclose(cloud.xyz[cloud.faces], SPHERE.triangles, atol=1e-6)
        assert (cloud.xyz.dtype, cloud.rgb, cloud.labels) == (np.float64, None, None)


@pytest.mark.parametrize("name", SCANS)
def test_every_scan_format_gives_colours_and_labels_gzipped_or_not(read, name):
    for cloud in read(name, SCANS[name]), read(name + ".gz", gzip.compress(SCANS[name])):
        np.testing.assert_allclose(cloud.xyz, XYZ, atol=1e-6)
        np.testing.assert_array_equal(cloud.rgb, RGB)
        np.testing.assert_array_equal(cloud.labels, LABELS)
        assert cloud.faces is None


QUIRKS = {
    "mac.off": b"OFF\r5 2 0\r" + PYRAMID_ROWS.replace(b"\n", b"\r") + b"4 0 1 2 3\r3 0 1 4\r",
    "glued.off": b"OFF5 2 0\n" + PYRAMID_ROWS + b"4 0 1 2 3\n3 0 1 4\n",
    "windows.off": b"\xef\xbb\xbf# by me\r\nOFF\r\n\r\n5 2 0 # n\r\n"
    + PYRAMID_ROWS
    + b"4 0 1 2 3 7\n\n3 0 1 4",
    "coloured.off": b"COFF\n5 2 0\n"
    + PYRAMID_ROWS.replace(b"\n", b" 1.0 0.2 0 1\n")
    + b"4 0 1 2 3\n3 0 1 4\n",
    "relative.obj": b"mtllib no.mtl\nv 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\nusemtl a\nf -4 -3 \\\n-2 -1\n"
    b"v 0 0 1\r\nvt 0 0\nusemtl b\nf 1/1 2//1 -1/1/1 # top\n",
    "text.ply": b"ply\r\nformat ascii 1.0\r\n"
    + PLY_START
    + PYRAMID_FACES
    + PYRAMID_ROWS
    + b"\n9 4 0 1 2 3\n9 3 0 1 4",
    "mixed.ply": b"ply\nformat binary_big_endian 1.0\n"
    + PLY_START
    + PYRAMID_FACES
    + np.array(PYRAMID, ">f4").tobytes()
    + struct.pack(">BB4iBB3i", 9, 4, 0, 1, 2, 3, 9, 3, 0, 1, 4),
}


@pytest.mark.parametrize("name", QUIRKS)
def test_quirks_give_the_clean_mesh(read, name):
    cloud = read(name, QUIRKS[name])
    assert cloud.xyz.tolist() == PYRAMID
    assert cloud.faces.tolist() == [[0, 1, 2], [0, 2, 3], [0, 1, 4]]
    assert cloud.rgb.tolist() == [[255, 51, 0]] * 5 if name == "coloured.off" else cloud.rgb is None


def test_text_ply_keeps_survey_digits_and_finds_cloudcompare_labels(read):
    header = PLY_START.replace(b"5", b"1") + b"property float nx\nproperty float scalar_Label\nend_header\n"
    cloud = read("a.ply", b"ply\nformat ascii 1.0\n" + header + b"665187.522 5648349.895 241.7 0.25 3.000\n")
    assert (cloud.xyz.tolist(), cloud.labels.tolist()) == ([[665187.522, 5648349.895, 241.7]], [3])


@pytest.mark.parametrize("colour", [b"4.2108e+06", b"1245724672"])
def test_text_pcd_has_packed_colours_and_keeps_nan_rows(read, colour):
    header = b"VERSION .7\nFIELDS x y z rgb\nSIZE 4 4 4 4\nTYPE F F F F\nCOUNT 1 1 1 1\nWIDTH 2\nPOINTS 2\n"
    cloud = read("a.pcd", header + b"DATA ascii\nnan nan nan 0\n5648349.895 2 3 " + colour + b" \n")
    np.testing.assert_array_equal(cloud.xyz, [[np.nan] * 3, [5648349.895, 2, 3]])
    bits = int(colour) if colour.isdigit() else int(np.float32(colour).view(np.uint32))
    assert cloud.rgb[1].tolist() == list(bits.to_bytes(4)[1:])


def test_glb_parts_are_placed_where_the_scene_puts_them(read):
    scene = trimesh.Scene()
    for shift in 0, 5:
        part = trimesh.Trimesh(SPHERE.vertices, SPHERE.faces, vertex_colors=RGB)
        scene.add_geometry(part, transform=trimesh.transformations.translation_matrix([shift, 0, 0]))
    cloud = read("a.glb", scene.export(file_type="glb"))
    assert cloud.xyz[cloud.faces].mean(axis=(0, 1)) == pytest.approx([2.5, 0, 0], abs=1e-6)
    np.testing.assert_array_equal(cloud.rgb, np.tile(RGB, (2, 1)))


def test_a_fourth_array_column_is_a_label_only_if_it_looks_like_one(read):
    np.testing.assert_array_equal(read("a.npy", npy(np.column_stack([XYZ, LABELS]))).labels, LABELS)
    assert read("a.npy", npy(np.column_stack([XYZ, LABELS / 7]))).labels is None


@pytest.mark.parametrize("colours", [RGB / 255, RGB * 1.0, RGB * np.uint16(256), RGB * np.uint16(257)])
def test_every_colour_range_gives_the_same_bytes(colours):
    np.testing.assert_array_equal(Cloud(XYZ, colours).rgb, RGB, strict=True)


# OBJ has no counts, so only a cut inside a line shows.
CUT = {name: content[: len(content) * 4 // 5] for name, content in (MESHES | SCANS).items()} | {
    "a.obj": MESHES["a.obj"] + b"\nf 1 2",
    "last.off": QUIRKS["glued.off"][:-3],
    "mixed.ply": QUIRKS["mixed.ply"][:-3],
    "header.ply": MESHES["a.ply"][:50],
    "text.pcd": pcd("ascii").rsplit(b"\n", 5)[0],
    "a.off.gz": gzip.compress(MESHES["a.off"])[:-20],
}


@pytest.mark.parametrize("name", CUT)
def test_a_truncated_or_empty_file_is_an_error_naming_it(read, name):
    with pytest.raises(InputError, match=f"{name} .*cut short"):
        read(name, CUT[name])
    with pytest.raises(InputError, match=f"{name} is empty"):
        read(name, b"")


def overpromising(count):
    digits = str(count).encode()
    return {
        "a.off": MESHES["a.off"].replace(b"42 80", digits + b" 80"),
        "faces.off": MESHES["a.off"].replace(b"42 80", b"42 " + digits),
        "a.ply": MESHES["a.ply"].replace(b"vertex 42", b"vertex " + digits),
        "faces.ply": MESHES["a.ply"].replace(b"face 80", b"face " + digits),
        "text.ply": MESHES["text.ply"].replace(b"vertex 42", b"vertex " + digits),
        "a.stl": patched(MESHES["a.stl"], 80, count),
        "a.glb": glb(
            lambda tree: tree["accessors"].__setitem__(
                1, {"count": count, "componentType": 5126, "type": "VEC3"}
            )
        ),
        "a.npy": SCANS["a.npy"].replace(b"(42, 7), }" + b" " * 10, (b"(%d, 7), }" % count).ljust(20)),
        "a.pcd": SCANS["a.pcd"].replace(b"POINTS 42", b"POINTS " + digits),
        "packed.pcd": SCANS["packed.pcd"].replace(b"POINTS 42", b"POINTS " + digits),
        "text.pcd": pcd("ascii").replace(b"POINTS 42", b"POINTS " + digits),
        "a.las": patched(SCANS["a.las"], 107, count),
        "a.laz": patched(SCANS["a.laz"], 107, count),
        "records.las": patched(SCANS["a.las"], 100, count),
        "a.pts": digits + b"\n1 2 3\n",
    }


@pytest.mark.parametrize("count", [150_000_000, 4_000_000_000])
def test_a_header_that_overpromises_is_refused_without_allocating(read, count):
    tracemalloc.start()
    try:
        for name, content in overpromising(count).items():
            with pytest.raises(InputError, match=f"{name} .*(cut short|limit)"):
                read(name, content)
            assert tracemalloc.get_traced_memory()[1] < 100e6, name
    finally:
        tracemalloc.stop()


def test_the_limits_on_points_and_decompressed_size(read, monkeypatch):
    monkeypatch.setattr(source, "MAX_POINTS", 10)
    monkeypatch.setattr(source, "ALWAYS_DECOMPRESSED_BYTES", 1000)
    with pytest.raises(InputError, match="limit is 10"):
        read("a.xyz", b"1 2 3\n" * 11)
    with pytest.raises(InputError, match="decompresses to over"):
        read("a.xyz.gz", gzip.compress(bytes(10**6)))


REFUSED = {
    "objects.npy": (npy(np.array([{"xyz": XYZ}])), "pickled objects, which are never loaded"),
    "wide.npy": (npy(np.zeros((3, 100))), "one point a row"),
    "index.off": (QUIRKS["glued.off"].replace(b"1 4", b"1 5"), "not among its 5 vertices"),
    "index.obj": (b"v 0 0 0\nv 1 0 0\nv 0 1 0\nf 0 1 2\n", "not among its 3 vertices"),
    "linked.glb": (glb(lambda tree: tree["buffers"][0].update(uri="other.bin")), "other.bin.*missing"),
    "needs.glb": (glb(lambda tree: tree.update(extensionsRequired=["ACME_splines"])), "ACME_splines"),
    "page.ply": (b"<html>Not found</html>", "does not start with `ply`"),
    "a.rcp": (b"ASTM", "not in a known format"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_what_cannot_be_read_gives_the_cause(read, name):
    content, cause = REFUSED[name]
    with pytest.raises(InputError, match=f"{name} .*{cause}"):
        read(name, content)


def test_a_missing_file_and_a_folder(tmp_path):
    with pytest.raises(InputError, match=r"gone\.ply: No such file"):
        read_cloud(tmp_path / "gone.ply")
    with pytest.raises(InputError, match="is a folder"):
        read_cloud(tmp_path)


def test_cloud_files_are_known_by_name():
    assert all(map(is_cloud_file, ["a.ply", "b.PLY.GZ", "c.v2.Laz"]))
    assert not any(map(is_cloud_file, ["._a.ply", ".DS_Store", "Icon", "a.gz", "a.mtl", "ply"]))


def test_an_npy_header_that_claims_gigabytes_takes_no_memory(tmp_path):
    (tmp_path / "a.npy").write_bytes(b"\x93NUMPY\2\0\xff\xff\xff\x7f{}")
    tracemalloc.start()
    with pytest.raises(InputError, match="damaged"):
        read_cloud(tmp_path / "a.npy")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**24
