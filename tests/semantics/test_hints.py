import hashlib
import json

import numpy as np
import pytest

from zs3d_jax.io.errors import InputError
from zs3d_jax.io.locations import shipped
from zs3d_jax.semantics.hints import Hints, hints_from_mapping, read_hints

KNOWN = ["table", "night_stand", "wall"]
HEADERS = {"scenes": "name,min_height,max_height,level_share\n", "objects": "name,length,width,height\n"}
CLEAN = HEADERS["scenes"] + "table,0.4,0.85,0.7\nnight_stand,,1.5,\n"
EXPECTED = [[0.4, 0.85, 0.7], [np.nan, 1.5, np.nan], [np.nan] * 3]
SAVED = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "utf-16 with tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "decimal commas": "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
    "quoted": '"name","min_height","max_height","level_share"\n"table", "0,4",.85,0.7\nnightstand,,1.5\n',
    "title and gaps": "My hints, v2\n,,\n" + "".join(f",{line},,\n\n" for line in CLEAN.splitlines()),
    "reordered": "Level Share,Max Height,Class,MIN_HEIGHT\n70%,0.85,Table,0.4\nn/a,1.5,Night Stand,-\n",
    "units": "name,min height (cm),max_height_mm,level share [%]\ntable,40,850,70\nnight_stand,,1.5 m,\n",
    "notes": "# mine\n" + CLEAN.replace("share", "share,notes").replace("0.7", "0.7,oak") + "# end\n",
}


def read(tmp_path, content, task="scenes"):
    (tmp_path / "mine.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_hints(tmp_path / "mine.csv", task, iter(KNOWN))


@pytest.mark.parametrize("form", SAVED)
def test_a_spreadsheet_s_file_reads_like_a_clean_one(tmp_path, form):
    np.testing.assert_array_equal(read(tmp_path, SAVED[form]).table(KNOWN), EXPECTED)


def test_a_column_may_be_left_out(tmp_path):
    hints = read(tmp_path, "name,height\nwall,3\n", "objects")
    np.testing.assert_array_equal(hints.table(["Wall"]), [[np.nan, np.nan, 3]])
    assert (hints.name, hints.table([]).shape) == ("mine.csv", (0, 3))


@pytest.mark.parametrize(
    ("task", "row", "cause"),
    [
        ("objects", "tabel,1,1,1", "did you mean 'table'"),
        ("objects", "Wall,1,1,1", "already has a row"),
        ("objects", "table,-1,1,1", "length is -1"),
        ("objects", "table,1,0,1", "width is 0"),
        ("objects", "table,1,1,1e999", "height is inf"),
        ("objects", "table,1,1,tall", "height is 'tall'"),
        ("objects", "table,1,1,70%", "height is '70%'"),
        ("objects", 'table,"1,500",1,1', "thousands"),
        ("objects", "table,1,5,0,9,0,7", "more numbers"),
        ("objects", ",1,1,1", "name is missing"),
        ("scenes", "table,2,1,", "reversed"),
        ("scenes", "table,-1,1,", "min_height is -1"),
        ("scenes", "table,0,1,70", "level_share is 70"),
    ],
)
def test_a_bad_row_is_named(tmp_path, task, row, cause):
    with pytest.raises(InputError, match=rf"mine\.csv, row 4.*{cause}"):
        read(tmp_path, f"{HEADERS[task]}wall,1,1,1\n\n{row}\n", task)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN, "row 1.*a hint for scenes"),
        ("name,hieght\n", "misspelt"),
        ("name,height,Height\n", "second column"),
        ("name,height (cubits)\n", "unknown unit"),
        ("table,1,1,1\n", "no header row"),
    ],
)
def test_a_bad_header_is_explained(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, content, "objects")


def test_only_a_shipped_file_may_have_other_classes(tmp_path):
    original = (shipped("hints") / "s3dis.csv").read_text()
    hints = read_hints("s3dis", "scenes", KNOWN)
    assert hints.table(["door"]).tolist() == [[0, 2.1, 0.02]]
    assert read(tmp_path, original.replace("\n", "\r\n")).rows == hints.rows
    with pytest.raises(InputError, match="'ceiling'"):
        read(tmp_path, original.replace("0.97", "0.9"))
    with pytest.raises(InputError, match="a hint for objects"):
        read_hints("modelnet40", "scenes", KNOWN)
    with pytest.raises(InputError, match="did you mean 'modelnet40'"):
        read_hints("modelnet", "objects", KNOWN)


def test_the_shipped_files_are_frozen():
    content = b"".join((shipped("hints") / name).read_bytes() for name in ("modelnet40.csv", "s3dis.csv"))
    assert hashlib.sha256(content.replace(b"\r", b"")).hexdigest().startswith("11c404a6d303ebb8")


def test_a_mapping_merges_by_whole_rows_and_survives_json(tmp_path):
    typed = {"Table": {"level_share": 1}, "wall": np.array([0, 3, np.nan])}
    hints = read(tmp_path, CLEAN).merged(hints_from_mapping(typed, "scenes", KNOWN))
    np.testing.assert_array_equal(hints.table(KNOWN), [[np.nan, np.nan, 1], EXPECTED[1], [0, 3, np.nan]])
    assert Hints.from_json(json.loads(json.dumps(hints.to_json(), allow_nan=False))) == hints


@pytest.mark.parametrize(
    "mapping", [{"table": (1, 2)}, {"table": {"depth": 1}}, {"table": (1, None, -1)}, {"tabel": (1, 1, 1)}]
)
def test_a_mapping_is_checked_like_a_file(mapping):
    with pytest.raises(InputError, match=r"hints\['tab"):
        hints_from_mapping(mapping, "objects", KNOWN)


@pytest.mark.parametrize(
    "content",
    [
        "name,min_height,max_height\ntable,40 cm,85 centimetres\n",
        "name,Minimum height in cm,max height (Millimeters)\ntable,40,850\n",
        "name;min_height;max_height;unit\ntable;40;85;cm\n",
    ],
)
def test_a_unit_may_stand_in_a_cell_a_heading_or_a_column(tmp_path, content):
    assert read(tmp_path, content).rows == {"table": (0.4, 0.85, None)}


def test_centimetres_without_a_unit_are_refused_wherever_they_would_matter(tmp_path):
    for task, row in ("scenes", "table,40,85,"), ("objects", "table,120,80,75 cm"):
        with pytest.raises(InputError, match="unlikely in metres"):
            read(tmp_path, HEADERS[task] + row, task)
    assert hints_from_mapping({"wall": (0, "30 m", None)}, "scenes", KNOWN).rows["wall"][1] == 30
    assert hints_from_mapping({"table": (120, 80, 75)}, "objects", KNOWN).rows["table"] == (120, 80, 75)


@pytest.mark.parametrize("pair", [("table", "Tables"), ("bench", "benches"), ("book shelf", "bookshelves")])
def test_a_hint_serves_the_singular_and_the_plural(pair):
    for hinted, asked in pair, pair[::-1]:
        hints = hints_from_mapping({hinted: (1, 2, 3)}, "objects", [asked])
        assert hints.table([asked]).tolist() == [[1, 2, 3]]
        later = hints_from_mapping({asked: (4, 5, 6)}, "objects", [asked])
        assert hints.merged(later).table([hinted]).tolist() == [[4, 5, 6]]


def test_shipped_hints_serve_plurals_but_spectacles_are_not_a_glass():
    assert read_hints("s3dis", "scenes", ["tables"]).table(["tables"]).tolist() == [[0.4, 0.85, 0.7]]
    assert np.isnan(hints_from_mapping({"glass": (1, 1, 2)}, "objects", ["glass"]).table(["glasses"])).all()
