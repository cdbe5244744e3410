import ast
import importlib.util
import shutil

import pytest

from zs3d_jax.io import code_digest
from zs3d_jax.io.weights import fitted

PACKAGE = code_digest.ROOT / "zs3d_jax"
SHAPES, ROOMS, DATASETS = MAKERS = (
    "zs3d_jax.features.shape_pictures",
    "zs3d_jax.features.scans.describing",
    "zs3d_jax.data.datasets",
)


@pytest.fixture
def package(tmp_path):
    return shutil.copytree(PACKAGE, tmp_path / "zs3d_jax", ignore=shutil.ignore_patterns("__pycache__"))


def changed(package, **replaced):
    """The makers whose digest in a copy of the package, by a new process, is not the original's."""
    spec = importlib.util.spec_from_file_location(code_digest.__name__, package / "io/code_digest.py")
    spec.loader.exec_module(copy := importlib.util.module_from_spec(spec))
    vars(copy).update(replaced)
    return {maker for maker in MAKERS if copy.code_digest(maker) != code_digest.code_digest(maker)}


@pytest.mark.parametrize(
    ("file", "makers"),
    [
        ("features/shape_pictures.py", {SHAPES}),
        ("features/drawing/raster.py", {SHAPES}),
        ("features/picture_reference.npz", {SHAPES}),
        ("features/geometry/weights.safetensors", {ROOMS}),
        ("nn/siglip.py", {SHAPES, ROOMS}),
        ("data/layouts/s3dis.py", {DATASETS}),
        ("data/cloud.py", set(MAKERS)),
        ("evidence/fusion.py", set()),
        ("cli/main.py", set()),
    ],
)
def test_an_edit_changes_the_keys_of_what_it_helps_to_make_and_no_others(package, file, makers):
    (package / file).write_bytes((package / file).read_bytes() + b"\nEDITED = True\n")
    assert changed(package) == makers


def test_the_place_and_windows_line_endings_change_no_key(package):
    for path in [*package.rglob("*.py"), *package.rglob("*.csv")]:
        path.write_bytes(path.read_bytes().replace(b"\r\n", b"\n").replace(b"\n", b"\r\n"))
    assert changed(package) == set()


def test_only_the_weights_that_made_an_entry_change_its_key(package):
    def refitted(*sections):
        return lambda: fitted() | {name: {"weight": 1.0} for name in sections}

    assert changed(package, fitted=refitted("up_signs")) == {SHAPES}
    assert changed(package, fitted=refitted("picture_examples", "run_examples", "new")) == set()


def test_a_new_version_of_a_library_changes_the_keys_of_its_users(package):
    def upgraded(library):
        return lambda name: "99" if name == library else code_digest._version(name)

    assert changed(package, _version=upgraded("scipy")) == set(MAKERS)
    assert changed(package, _version=upgraded("jax")) == {SHAPES, ROOMS}


def test_every_import_that_python_sees_is_found():
    paths = code_digest._paths()
    for module, path in paths.items():
        names = set()
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                names |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, f"{module} has a relative import"
                names |= {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)}
        assert names & paths.keys() <= code_digest._imports(module) | {code_digest.__name__}, module


def test_makers_find_their_modules_and_data_files_only_in_the_ways_that_are_followed():
    paths = code_digest._paths()
    sources = {module: path.read_text("utf-8") for module, path in paths.items()}
    makers = [module for module, source in sources.items() if "code_digest(__name__" in source]
    assert set(makers) > set(MAKERS)
    for module in code_digest.imported(*makers) & paths.keys():
        assert "import_module" not in sources[module], module
        if module not in ("zs3d_jax.io.weights", "zs3d_jax.io.locations"):
            assert sources[module].count("__file__") == len(code_digest.DATA_FILE.findall(sources[module]))
