import numpy as np
import pytest

from zs3d_jax.data.files import read_cloud, read_table, table
from zs3d_jax.io import textfiles
from zs3d_jax.io.errors import InputError

RANDOM = np.random.default_rng(0)
XYZ = RANDOM.uniform(-5, 5, (300, 3)).round(3)
RGB = RANDOM.integers(0, 256, (300, 3))
LABELS = RANDOM.integers(0, 13, 300)
NORMALS = np.abs(XYZ) / np.linalg.norm(XYZ, axis=1, keepdims=True)
SIGNED, BYTE, WORD = (RANDOM.integers(*bounds, 300) for bounds in [(-2048, 2048), (0, 256), (0, 4096)])
FRACTION = RANDOM.random(300)


def rows(*columns, form=None, delimiter=" "):
    cells = [[f"{value:.12g}" for value in row] for row in np.column_stack(columns)]
    return "".join((form.format(*row) if form else delimiter.join(row)) + "\n" for row in cells)


CLEAN = rows(XYZ, RGB, LABELS)
COMMAS = CLEAN.replace(" ", ",")


@pytest.fixture
def save(tmp_path):
    def write(text, name="scan.txt"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return write


SAME_AS_CLEAN = {
    "clean": CLEAN,
    "commas": COMMAS,
    "commas and spaces": CLEAN.replace(" ", ", "),
    "semicolons": CLEAN.replace(" ", ";"),
    "tabs": CLEAN.replace(" ", "\t"),
    "aligned": CLEAN.replace(" ", "  \t ").replace("\n", " \n  "),
    "trailing delimiter": COMMAS.replace("\n", ",\n"),
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "UTF-16": CLEAN.replace(" ", "\t").encode("utf-16"),
    "legacy title": "Büro\n".encode("cp1252") + CLEAN.encode(),
    "header": "x y z r g b label\n" + CLEAN,
    "numpy header": "# x y z r g b label\n" + COMMAS,
    "CloudCompare": "//X,Y,Z,R,G,B,scalar_Label\n300\n" + COMMAS,
    "units": "X (m) Y (m) Z (m) Red Green Blue Class\n" + CLEAN,
    "numbered header": "0,1,2,3,4,5,6\n" + COMMAS,
    "title and count": "Office scan, floor 2\n\n300\n" + CLEAN,
    "spreadsheet": "sep=,\nScan,,,,,,\n,,,,,,\nx,y,z,r,g,b,label\n" + COMMAS + ",,,,,,\n",
    "comments": "# 1 2 3\n" + CLEAN.replace("\n", " # first\n\n// note\n", 1),
    "decimal commas, semicolons": CLEAN.replace(" ", ";").replace(".", ","),
    "decimal commas, spaces": CLEAN.replace(".", ","),
    "decimal commas, quoted": rows(XYZ, RGB, LABELS, form=",".join(['"{}"'] * 7)).replace(".", ","),
    "quotes": '"x","y","z","r","g","b","label"\n' + rows(XYZ, RGB, LABELS, form=",".join(['"{}"'] * 7)),
    "other order": "id,label,b,g,r,z,y,x\n"
    + rows(range(300), LABELS, RGB[:, ::-1], XYZ[:, ::-1], delimiter=","),
    "extra words": "x,y,z,r,g,b,label,note\n" + COMMAS.replace("\n", ',"a, b"\n'),
    "point names": rows(XYZ, RGB, LABELS, form="P1" + " {}" * 7),
    "named intensity": "x y z intensity r g b label\n" + rows(XYZ, BYTE, RGB, LABELS),
    "signed intensity first": rows(XYZ, SIGNED, RGB, LABELS),
    "fractional intensity first": rows(XYZ, FRACTION, RGB, LABELS),
    "wide intensity first": rows(XYZ, WORD, RGB, LABELS),
    "normals first": rows(XYZ, NORMALS, RGB, LABELS),
    "alpha and normals": rows(XYZ, RGB, np.full(300, 255), LABELS, NORMALS),
    "colours in 0-1": rows(XYZ, RGB / 255, LABELS),
    "colours times 257": rows(XYZ, RGB * 257, LABELS),
    "colours times 256": rows(XYZ, RGB * 256, LABELS),
}


@pytest.mark.parametrize("variant", SAME_AS_CLEAN)
def test_a_variant_reads_as_the_clean_file(save, caplog, variant):
    cloud = read_cloud(save(SAME_AS_CLEAN[variant]))
    np.testing.assert_array_equal(cloud.xyz, XYZ)
    np.testing.assert_array_equal(cloud.rgb, RGB)
    np.testing.assert_array_equal(cloud.labels, LABELS)
    assert not caplog.text


@pytest.mark.parametrize(
    "extra",
    [
        (),
        (NORMALS,),
        (-NORMALS,),
        (BYTE,),
        (FRACTION,),
        (NORMALS, WORD),
        (BYTE, LABELS % 3 + 1, LABELS % 4 + 1),
    ],
)
def test_normals_and_intensity_are_neither_colours_nor_labels(save, extra):
    cloud = read_cloud(save(rows(XYZ, *extra)))
    assert (cloud.rgb, cloud.labels, cloud.faces) == (None, None, None)


def test_pts_has_a_count_and_an_intensity_before_the_colours(save):
    cloud = read_cloud(save("300\n" + rows(XYZ, BYTE, RGB), "scan.pts"))
    np.testing.assert_array_equal(cloud.rgb, RGB)
    assert cloud.labels is None
    with pytest.raises(InputError, match=r"scan\.pts is cut short"):
        read_cloud(save("900\n" + rows(XYZ), "scan.pts"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (rows(XYZ, BYTE, RGB), "colours could be columns 4-6 or 5-7"),
        (rows(XYZ, delimiter=",").replace(".", ","), "commas may also mark decimals"),
        ("x,y,z\n" + rows(XYZ, delimiter=",").replace(".", ","), "names 3 columns"),
        (rows(range(300), XYZ), "first column counts the rows"),
        ("time,u,v,w\n" + rows(FRACTION, XYZ, delimiter=","), "no x, y and z"),
        ("1,234.5;2,345.5;1.5\n" * 9, "line 1: '1,234.5' is not a plain number"),
        (rows(XYZ) + rows(XYZ[:50], RGB[:50]), "line 301: 6 columns"),
        (rows(XYZ[:, :2]), "no rows of three or more numbers"),
        ("x y z\n", "no rows of three or more numbers"),
        ("1 " * 100_000, "line far too long"),
    ],
    ids=range(10),
)
def test_an_ambiguous_file_gives_the_cause(save, text, cause):
    with pytest.raises(InputError, match=r"scan\.txt.*" + cause):
        read_cloud(save(text))


@pytest.mark.parametrize("line", [1, 2, 250, 300])
@pytest.mark.parametrize(
    "row", [b"1.5 2.\x105 3.5 9 9 9", b"1.5 2.5\x1a3.5 9 9 9", b"1.5 \xff 3.5 9 9 9", b"1.5 2"]
)
def test_a_corrupt_row_is_skipped_and_reported(save, caplog, monkeypatch, line, row):
    monkeypatch.setattr(textfiles, "BLOCK_BYTES", 2048)
    monkeypatch.setattr(table, "SMALL_BLOCK_CHARACTERS", 256)
    lines = rows(XYZ, RGB).encode().splitlines()
    lines[line - 1] = row
    values = read_table(save(b"\r\n".join(lines)))
    np.testing.assert_array_equal(values, np.delete(np.hstack([XYZ, RGB]), line - 1, axis=0))
    assert f"scan.txt, line {line}: skipped" in caplog.text


def test_a_spreadsheet_error_is_a_corrupt_row_not_a_comment(save, caplog):
    np.testing.assert_array_equal(read_cloud(save("#DIV/0!,1,1,9,9,9,0\n" + COMMAS)).xyz, XYZ)
    assert "line 1: skipped" in caplog.text


def test_missing_values_keep_their_rows(save):
    cloud = read_cloud(save("x,y,z,label\n,,,2\n1,2,3,\nnan,1,1,0\n4,5,6,1\n7,8,9\n"))
    assert np.isfinite(cloud.xyz).all(axis=1).tolist() == [False, True, False, True, True]
    assert cloud.labels.tolist() == [2, -1, 0, 1, -1]


def test_labels_that_are_words_are_reported_and_the_points_kept(save, caplog):
    cloud = read_cloud(save("x,y,z,label\n1,2,3,wall\n4,5,6,floor\n"))
    assert (len(cloud.xyz), cloud.labels) == (2, None)
    assert "labels are words" in caplog.text


def test_a_single_point(save):
    assert read_cloud(save("665187.522077 5648349.895035 1e-3")).xyz.tolist() == [
        [665187.522077, 5648349.895035, 0.001]
    ]


def test_raw_s3dis_matches_numpy(shared_data):
    path = next((shared_data / "s3dis_raw").rglob("column_1.txt"))
    np.testing.assert_array_equal(read_table(path), np.loadtxt(path))
    np.testing.assert_array_equal(read_cloud(path).rgb, np.loadtxt(path)[:, 3:])


GRID = np.indices((15, 20)).reshape(2, -1).T
GAPPED_IDS = 1001 + np.cumsum(RANDOM.integers(1, 9, 300))


@pytest.mark.parametrize(
    "columns",
    [
        (GAPPED_IDS, XYZ),
        (GAPPED_IDS, (XYZ * 1000).round(), RGB),
        (RANDOM.permutation(GAPPED_IDS), XYZ, RGB),
        (GAPPED_IDS[:5], XYZ[:5]),
        (GRID, XYZ),
        (GRID[:, ::-1] + 40, XYZ + 100, RGB),
        (LABELS % 2, GRID, XYZ),
    ],
    ids=range(7),
)
def test_ids_rows_and_columns_are_never_taken_for_coordinates(save, tmp_path, columns):
    np.save(tmp_path / "scan.npy", np.column_stack(columns))
    for path in save(rows(*columns)), tmp_path / "scan.npy":
        with pytest.raises(InputError, match=r"is ambiguous.*Name every column"):
            read_cloud(path)


@pytest.mark.parametrize("extra", [(), (RGB,), (RGB / 255,), (NORMALS,), (FRACTION,)], ids=range(5))
def test_heights_on_a_grid_of_whole_numbers_are_coordinates(save, extra):
    np.testing.assert_array_equal(read_cloud(save(rows(GRID, XYZ[:, 2], *extra))).xyz[:, :2], GRID)


@pytest.mark.parametrize(
    ("header", "units"),
    [
        ("x y z", None),
        ("X (ft) Y (ft) Z (ft)", "ft"),
        ("Easting [US survey ft] Northing [US survey ft] Elevation [ftUS]", "ft"),
        ("x_mm y_mm z_mm", "mm"),
        ("X Y Z(Metres)", "m"),
        ("x(km) y(km) z(km)", 1000),
        ("x(east) y(north) z(up)", None),
    ],
)
def test_a_heading_states_the_unit_and_the_points_stay_as_stored(save, header, units):
    cloud = read_cloud(save(f"{header}\n{rows(XYZ)}"))
    assert cloud.units == units
    np.testing.assert_array_equal(cloud.xyz, XYZ)


@pytest.mark.parametrize(
    ("header", "cause"),
    [
        ("x(ft) y(m) z(m)", "x in ft and y in m"),
        ("x(deg) y(deg) z(m)", "projected CRS"),
        ("ncols 3\nnrows 300", "Esri grid"),
    ],
)
def test_axes_that_share_no_unit_are_refused(save, header, cause):
    with pytest.raises(InputError, match=cause):
        read_cloud(save(f"{header}\n{rows(XYZ)}", "scan.asc"))


@pytest.mark.parametrize(
    ("name", "columns", "attributes"),
    [
        ("a.asc", (XYZ, RGB), []),
        ("a.xyzrgb", (XYZ, RGB / 255), []),
        ("a.xyzirgb", (XYZ, BYTE, RGB), ["intensity"]),
        ("a.xyzrgbn", (XYZ, RGB, NORMALS), ["nx", "ny", "nz"]),
        ("a.xyzi", (XYZ, LABELS), ["intensity"]),
    ],
)
def test_an_ending_can_name_the_columns(save, name, columns, attributes):
    cloud = read_cloud(save(rows(*columns), name))
    assert (list(cloud.attributes), cloud.labels) == (attributes, None)
    np.testing.assert_array_equal(cloud.rgb, None if name == "a.xyzi" else RGB)


def test_pts_may_hold_several_scans(save, caplog):
    lines = rows(XYZ, SIGNED, RGB).splitlines(keepends=True)
    text = "".join(
        f"{len(part)}\n" + "".join(part) for part in (lines[:3], lines[3:8], lines[8:250], lines[250:])
    )
    cloud = read_cloud(save(text, "scans.pts"))
    np.testing.assert_array_equal(np.c_[cloud.xyz, cloud.attributes["intensity"]], np.c_[XYZ, SIGNED])
    assert not caplog.text
    with pytest.raises(InputError, match="cut short"):
        read_cloud(save(text.removesuffix("".join(lines[-20:])), "scans.pts"))


def test_empty_cells_never_take_the_slow_way(save, monkeypatch):
    monkeypatch.delattr(table._Parser, "_rows")
    cloud = read_cloud(save("x,y,z,label,note\n" + "1.5,2,3,,\n1.5,,3,NA,a\n1.5,2,3,4,\n" * 99))
    assert cloud.labels.tolist() == [-1, -1, 4] * 99


@pytest.mark.parametrize("seed", range(30))
def test_any_dialect_and_order_of_named_columns_gives_back_every_value(save, monkeypatch, seed):
    random = np.random.default_rng(seed)
    monkeypatch.setattr(textfiles, "BLOCK_BYTES", int(random.integers(500, 20_000)))
    count, delimiter = random.integers(1, 300), str(random.choice([",", ";", "\t", "|", " ", "  ", ", "]))
    xyz = random.normal(size=(count, 3)) * 10.0 ** random.integers(-3, 7)
    values = dict(zip("xyz", xyz.T, strict=True)) | {"label": LABELS[:count], "range": FRACTION[:count]}
    mark = "," if "," not in delimiter and random.random() < 0.4 else "."
    cells = {name: [repr(value).replace(".", mark) for value in values[name].tolist()] for name in values}
    cells["tag"] = [f'"P {index}"' for index in range(count)]
    names = list(random.permutation(list(cells)))
    lines = [delimiter.join(row) for row in [names, *zip(*(cells[name] for name in names), strict=True)]]
    lines.insert(random.integers(len(lines)), str(random.choice(["", "# note"])))
    text = str(random.choice(["\n", "\r\n", "\r"])).join(lines)
    cloud = read_cloud(save(text.encode(random.choice(["utf-8", "utf-8-sig", "utf-16"]))))
    np.testing.assert_array_equal(np.c_[cloud.xyz, cloud.labels], np.c_[xyz, LABELS[:count]])
    np.testing.assert_array_equal(cloud.attributes["range"], FRACTION[:count])
    assert cloud.attributes["tag"].tolist() == [f"P {index}" for index in range(count)]
