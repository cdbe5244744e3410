"""Where the files that a mesh names may lie, and copies that take them along."""

import tracemalloc

import pytest

from tests.meshes import QUARTERS, picture, read
from zs3d_jax.data.files import read_cloud
from zs3d_jax.data.files.copying import copy_with_companions

OBJ = "mtllib {}\nv 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\nvt 0 0\nvt 1 0\nvt 1 1\nvt 0 1\nusemtl m\nf 1/1 2/2 3/3 4/4\n"


def textured(tmp_path, name, place, library="a.mtl"):
    """Reads model/meshes/a.obj, which calls its image `name`. The image is at `place` from there."""
    (folder := tmp_path / "model" / "meshes").mkdir(parents=True, exist_ok=True)
    beside = {library.lstrip("/"): f"newmtl m\nmap_Kd {name.format(folder=folder)}", place: picture()}
    return read(folder, "a.obj", OBJ.format(library), beside)


@pytest.mark.parametrize(
    ("name", "place", "library"),
    [
        ("../images/a.png", "../images/a.png", "a.mtl"),
        ("..\\textures\\wood\\a.png", "../Textures/Wood/A.PNG", "a.mtl"),
        ("../materials/textures/a.png", "../materials/textures/a.png", "a.mtl"),
        ("a.png", "../materials/textures/a.png", "a.mtl"),
        ("model://car/materials/textures/a.png", "../materials/textures/a.png", "a.mtl"),
        ("../../model/images/a.png", "../images/a.png", "a.mtl"),
        ("../meshes/maps/a.png", "maps/a.png", "../meshes/m/../a.mtl"),
        ("../../images/a.png", "../images/a.png", "m/a.mtl"),
        ("/maps/a.png", "maps/a.png", "/m/a.mtl"),
        ("{folder}/maps/a.png", "maps/a.png", "a.mtl"),
    ],
)
def test_an_image_is_found_in_the_usual_layouts_and_in_a_copy(tmp_path, name, place, library):
    assert textured(tmp_path, name, place, library).rgb.tolist() == QUARTERS
    before = set(tmp_path.rglob("*"))
    copy = copy_with_companions(tmp_path / "model/meshes/a.obj", tmp_path / "chair", 3)
    written = [file for file in set(tmp_path.rglob("*")) - before if file.is_file()]
    assert len(written) == 3 and all(file.resolve().is_relative_to(tmp_path / "chair/3") for file in written)
    (tmp_path / "model").rename(tmp_path / "moved")
    assert (copy.name, read_cloud(copy).rgb.tolist()) == ("3-a.obj", QUARTERS)


@pytest.mark.parametrize(
    "place", ["../a.png", "../other/a.png", "../materials/a.png", "../images2/a.png", "../../images/a.png"]
)
def test_no_other_folder_is_opened(tmp_path, caplog, place):
    assert textured(tmp_path, place, place).rgb is None
    assert "outside its own folder" in caplog.text


@pytest.mark.parametrize("link", ["images", "images/a.png"])
def test_a_link_out_of_a_folder_of_images_is_not_followed(tmp_path, link):
    (tmp_path / "private/images").mkdir(parents=True)
    (tmp_path / "model" / link).parent.mkdir(parents=True)
    (tmp_path / "model" / link).symlink_to(tmp_path / "private" / link)
    assert textured(tmp_path, "../images/a.png", "../../private/images/a.png").rgb is None


def test_a_material_in_a_folder_of_images_is_neither_read_nor_copied(tmp_path):
    assert textured(tmp_path, "a.png", "../images/a.png", "../images/a.mtl").rgb is None
    copy = copy_with_companions(tmp_path / "model/meshes/a.obj", tmp_path / "chair", 1)
    assert list((tmp_path / "chair").rglob("*")) == [copy] == [tmp_path / "chair/1-a.obj"]


def test_an_image_that_claims_gigabytes_takes_no_memory(tmp_path):
    image = picture()
    length = image.index(b"IDAT") - 4
    beside = {"a.mtl": "newmtl m\nmap_Kd a.png", "a.png": image[:length] + b"\x7f" + image[length + 1 :]}
    tracemalloc.start()
    mesh = read(tmp_path, "a.obj", OBJ.format("a.mtl"), beside)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert mesh.rgb.tolist() == QUARTERS and peak < 2**26
