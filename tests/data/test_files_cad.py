"""STEP, IGES and FBX. Open CASCADE 8.0 and Blender 5.0 wrote the files of `cad/`, from shapes made for these tests.

The pegs are a red plate of 40 x 20 x 5 mm with two blue pegs, 25 mm long and 6 mm thick.
The scenes are a green box of 2 x 1 x 0.5 m, and a red cube of 0.5 m whose top is 3 m up.
"""

import gzip
import importlib.util
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.meshes import BLUE, GREEN, RED, area, face_colours, picture, read
from zs3d_jax import InputError, read_cloud
from zs3d_jax.data.figures import figure_of
from zs3d_jax.data.files.copying import copy_with_companions

needs_cad = pytest.mark.skipif(not importlib.util.find_spec("cascadio"), reason="needs the extra `cad`")
needs_fbx = pytest.mark.skipif(not importlib.util.find_spec("assimp_py"), reason="needs the extra `fbx`")
FOLDER = Path(__file__).with_name("cad")
PEGS = ["pegs_mm.step", "pegs_inches.step", "pegs_inches.igs"]


def content(name):
    return gzip.decompress((FOLDER / f"{name}.gz").read_bytes())


@needs_cad
@pytest.mark.parametrize("name", PEGS)
def test_an_assembly_comes_whole_and_in_millimetres(name):
    mesh = read_cloud(FOLDER / f"{name}.gz")
    assert (mesh.units, mesh.up_axis) == ("mm", None)
    np.testing.assert_allclose([mesh.xyz.min(0), mesh.xyz.max(0)], [[0, 0, 0], [40, 20, 30]], atol=1e-4)
    assert area(mesh) == pytest.approx(2 * (800 + 200 + 100) + 2 * np.pi * (150 + 18), rel=0.002)


@needs_cad
def test_each_part_of_a_step_file_has_its_colour_and_one_colour_is_not_drawn(tmp_path):
    mesh = read(tmp_path, "a.STP", content("pegs_mm.step"))
    is_peg = mesh.xyz[mesh.faces, 2].max(axis=1) > 6
    assert np.unique(np.array(face_colours(mesh))[is_peg], axis=0).tolist() == [BLUE]
    assert face_colours(mesh)[0] == RED and figure_of(mesh).paint
    red = read(tmp_path, "b.step", content("pegs_mm.step").replace(b"'blue'", b"'red'"))
    assert np.unique(red.rgb, axis=0).tolist() == [RED]
    assert figure_of(red).paint is None and figure_of(red).rgb is None


@needs_cad
@pytest.mark.parametrize("name", PEGS[1:])
@pytest.mark.parametrize(
    "saved", [lambda text: text.replace(b"\n", b"\r\n"), lambda text: b"\xef\xbb\xbf" + text]
)
def test_windows_text_reads_the_same(tmp_path, name, saved):
    assert (read(tmp_path, name, saved(content(name))).xyz == read_cloud(FOLDER / f"{name}.gz").xyz).all()


@needs_cad
@needs_fbx
@pytest.mark.parametrize("name", [*PEGS[1:], "embedded_metres.fbx"])
@pytest.mark.parametrize("share", [0.02, 0.6, 0.9])
def test_a_file_that_is_cut_short_is_refused_and_the_next_is_read(tmp_path, name, share):
    whole = content(name)
    with pytest.raises(InputError, match=name):
        read(tmp_path, name, whole[: int(share * len(whole))])
    assert len(read(tmp_path, name, whole).faces)


@needs_cad
@pytest.mark.parametrize(
    ("named", "is_read"), [(b"wheel.stp", False), (b"../wheel", False), (b"sheet.PDF", True)]
)
def test_an_assembly_in_several_files_is_refused(tmp_path, named, is_read):
    entity = b"#9001 = DOCUMENT_FILE('%s','',$,#9002,'',$);\n#9002 = DOCUMENT_TYPE('');\n" % named
    text = content("pegs_mm.step").replace(b"DATA;\n", b"DATA;\n" + entity)
    if is_read:
        assert len(read(tmp_path, "a.step", text).faces)
    else:
        with pytest.raises(InputError, match="as one file"):
            read(tmp_path, "a.step", text)


@needs_fbx
@pytest.mark.parametrize("name", ["embedded_metres.fbx", "linked_z_up.fbx"])
def test_a_scene_comes_in_metres_with_y_up_and_its_colours(tmp_path, name):
    beside = {"green.png": picture([[GREEN]])} if name.startswith("linked") else {}
    read(tmp_path / "é", name, content(name), beside)
    mesh = read_cloud(copy_with_companions(tmp_path / "é" / name, tmp_path / "copies", 1))
    assert (mesh.units, mesh.up_axis) == ("m", "y")
    np.testing.assert_allclose([mesh.xyz.min(0), mesh.xyz.max(0)], [[-1, 0, -0.5], [1, 3, 0.5]], atol=1e-5)
    assert face_colours(mesh) == [RED if top > 1 else GREEN for top in mesh.xyz[mesh.faces, 1].max(axis=1)]


@pytest.mark.parametrize(
    ("name", "module", "extra"),
    [("a.step", "cascadio", "cad"), ("a.iges", "cascadio", "cad"), ("a.fbx", "assimp_py", "fbx")],
)
def test_without_its_library_a_format_names_the_extra(tmp_path, monkeypatch, name, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=rf"zs3d_jax\[{extra}\]"):
        read(tmp_path, name, "?")
