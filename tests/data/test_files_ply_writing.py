import numpy as np
import pytest

from tests.meshes import area, columns, ply, read
from zs3d_jax.data.files import ply_writing, read_cloud, write_labelled
from zs3d_jax.data.files.columns import records
from zs3d_jax.data.files.ply_elements import read_header, read_tables

LADDER = np.array([[x, y, 0] for x in range(4) for y in (0, 1)], np.float32)
ELEMENTS = {
    "camera": {"focal": ("f8", [35.5])},
    "vertex": columns("x y z", LADDER) | {"views": ("u2", [list(range(i * 40)) for i in range(8)])},
    "face": {
        "segment": ("i2", [7, 8, 9]),
        "vertex_indices": ("u4", [[0, 2, 3, 1], [2, 4, 3], [4, 6, 7, 5]]),
        "texcoord": ("f4", [[0.5] * 8, [0.25] * 6, []]),
    },
    "edge": columns("vertex1 vertex2", [[0, 1], [6, 7]], "i4"),
    "range_grid": {"vertex_indices": ("i4", [[0], [], [7]])},
}


def rows(path):
    with open(path, "rb") as file:
        tables = read_tables(file, read_header(file))
    return {
        element: {name: table.scalars[name].tolist() for name in table.names}
        | {
            name: [row.tolist() for row in np.split(values, np.cumsum(sizes)[:-1])]
            for name, (sizes, values) in table.lists.items()
        }
        for element, table in tables.items()
    }


def rewritten(folder, keep, faces=None, classes=("a",)):
    vertices = records(dict(zip("xyz", LADDER.T, strict=True)), 8)[keep]
    ply_writing.write_ply(
        folder / "out.ply", vertices, faces, classes, {}, read_cloud(folder / "in.ply").stored, keep
    )
    return folder / "out.ply"


@pytest.mark.parametrize("encoding", ["ascii", "binary_little_endian", "binary_big_endian"])
def test_every_element_is_kept_and_follows_a_subset(tmp_path, monkeypatch, encoding):
    monkeypatch.setattr(ply_writing, "BLOCK_ROWS", 2)
    read(tmp_path, "in.ply", ply(ELEMENTS, encoding))
    given = {
        name: {key: list(values) for key, (_, values) in table.items()} for name, table in ELEMENTS.items()
    }
    assert rows(rewritten(tmp_path, np.ones(8, bool))) == given
    subset = rows(rewritten(tmp_path, np.arange(8) > 0))
    assert subset["vertex"] == {name: values[1:] for name, values in given["vertex"].items()}
    assert subset["face"] == {
        "segment": [8, 9],
        "vertex_indices": [[1, 3, 2], [3, 5, 6, 4]],
        "texcoord": [[0.25] * 6, []],
    }
    assert subset["edge"] == {"vertex1": [5], "vertex2": [6]}
    assert (subset["range_grid"], subset["camera"]) == ({"vertex_indices": [[], [], [6]]}, given["camera"])


def test_strips_are_kept_whole_or_become_the_triangles_that_are_left(tmp_path):
    read(
        tmp_path,
        "in.ply",
        ply({"vertex": ELEMENTS["vertex"], "tristrips": {"vertex_indices": ("i4", [range(8)])}}),
    )
    assert rows(rewritten(tmp_path, np.ones(8, bool)))["tristrips"] == {"vertex_indices": [list(range(8))]}
    assert area(read_cloud(rewritten(tmp_path, np.arange(8) < 3, np.array([[0, 1, 2]])))) == 0.5


def test_class_names_come_back_whole_and_old_comments_stay(tmp_path):
    comments = ["comment scanned in Zürich", "obj_info epsg 2056", "comment label 0 old"]
    cloud = read(tmp_path, "in.ply", ply({"vertex": columns("x y z", LADDER)}, comments=comments))
    assert (cloud.classes, cloud.model_labelled) == (("old",), False)
    classes = ("wall\nend_header\n", "Tür 椅子" * 50, "100%")
    cloud = read_cloud(path := rewritten(tmp_path, np.ones(8, bool), classes=classes))
    assert (cloud.classes, cloud.model_labelled) == (classes, True)
    header = path.read_bytes().partition(b"end_header")[0].decode().splitlines()
    assert {*comments[:2], "comment original_label 0 old"} <= set(header)


@pytest.mark.parametrize("encoding", ["ascii", "binary_big_endian"])
def test_labelling_a_ply_loses_no_column(tmp_path, encoding):
    own = columns("nx ny nz intensity confidence", np.arange(40).reshape(8, 5) / 4) | {
        "label": ("i2", [9] * 8)
    }
    white = columns("red green blue", np.full((8, 3), 255), "u1")
    elements = {"vertex": columns("x y z", LADDER) | own | white, "face": ELEMENTS["face"]}
    cloud, labels, out = (
        read(tmp_path, "in.ply", ply(elements, encoding)),
        np.arange(8) % 2,
        tmp_path / "out.ply",
    )
    write_labelled(out, cloud, labels, np.ones(8), ["a", "b"], np.eye(2, 3))
    np.testing.assert_array_equal(read_cloud(out).labels, labels)
    written = rows(out)
    assert written["face"] == rows(tmp_path / "in.ply")["face"]
    for name, (_, values) in (own | white).items():
        assert written["vertex"].get(f"original_{name}", written["vertex"][name]) == list(values)
