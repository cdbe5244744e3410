import os
from pathlib import Path

import pytest
from filelock import FileLock

# Tests compile far more than they compute. Set before JAX is imported, here or in a child process.
os.environ["JAX_DISABLE_MOST_OPTIMIZATIONS"] = "1"
# The older emitters compile in a third of the time. The wheel check and one test of devices use the usual ones.
os.environ["XLA_FLAGS"] = "--xla_cpu_use_fusion_emitters=false --xla_cpu_parallel_codegen_split_count=1"
# Else the count would depend on whether a test trains before any other computes.
os.environ["JAX_NUM_CPU_DEVICES"] = "1"

import jax

from tests import tiny, tiny_siglip
from tests.browsers import browser, visit  # noqa: F401
from tests.models import downloaded
from zs3d_jax.data import generated
from zs3d_jax.features import siglip
from zs3d_jax.io.progress import log

SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"
WORDS = (*generated.SHAPE_CLASSES, *generated.ROOM_CLASSES, "couch", "mug", "script", "alert", "1", "piano")


@pytest.fixture(scope="session")
def shared_data():
    """Third-party data that is not part of the project."""
    if not SHARED.is_dir():
        pytest.skip("needs the development data in ../shared/data")
    return SHARED


@pytest.fixture(scope="session")
def common_folder(tmp_path_factory):
    base = tmp_path_factory.getbasetemp()
    return base.parent if "PYTEST_XDIST_WORKER" in os.environ else base


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory, common_folder):
    os.environ["ZS3D_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    # Workers and their child processes share what any of them has compiled.
    compiled = os.environ.get("JAX_COMPILATION_CACHE_DIR", common_folder / "compiled")
    for option, value in (
        ("compilation_cache_dir", str(compiled)),
        ("persistent_cache_min_compile_time_secs", 0.02),
    ):
        os.environ[f"JAX_{option.upper()}"] = str(value)
        jax.config.update(f"jax_{option}", value)


@pytest.fixture(scope="session", autouse=True)
def tiny_pictures(tmp_path_factory):
    """Every test, and every process that it starts, gets a tiny random image-text model."""
    os.environ[siglip.FOLDER_VARIABLE] = str(tiny_siglip.write(tmp_path_factory.mktemp("siglip")))
    return siglip.load_siglip()


@pytest.fixture
def real_pictures(monkeypatch):
    """The published image-text model in place of the tiny one."""
    monkeypatch.delenv(siglip.FOLDER_VARIABLE)
    assert downloaded(lambda: siglip.load_siglip().image_config).image_size == 224
    return siglip.load_siglip()


@pytest.fixture(autouse=True)
def plain_logger():
    """The command line takes the logger over, which would hide later tests' records from `caplog`."""
    log.handlers, log.propagate = [], True
    log.setLevel(0)


@pytest.fixture(scope="session")
def once(common_folder):
    """`once(name, write)` gives a path that one worker has written for all of them."""

    def made(name, write):
        with FileLock(common_folder / f"{name}.lock"):
            if not (done := common_folder / f"{name}.done").exists():
                write(common_folder / name)
                done.touch()
        return common_folder / name

    return made


@pytest.fixture(scope="session")
def words(once):
    names = [*dict.fromkeys(WORDS), "=1+1", "<script>alert(1)</script>"]
    return once("words.txt", lambda path: tiny.write_words(path, names))


@pytest.fixture(scope="session")
def shapes_file(once):
    return once("shapes.h5", lambda path: generated.write_shapes(path, per_class=24, points=128))


@pytest.fixture(scope="session")
def rooms_file(once):
    return once("rooms.h5", lambda path: generated.write_rooms(path, count=4, spacing=0.12))


def trained(once, name, *given, **flags):
    recipe = tiny.Recipe(tuple(tiny.arguments(*given, **flags)), None)
    return recipe._replace(path=once(name, lambda path: recipe.train(path).json()))


@pytest.fixture(scope="session")
def shape_run(once, shapes_file, words):
    return trained(once, "shape_run", *tiny.SHAPES, data=shapes_file, vectors=words, epochs=12)


@pytest.fixture(scope="session")
def conse_run(once, shapes_file, words):
    return trained(once, "conse_run", *tiny.SHAPES, flagfile="objects_cpu", data=shapes_file, vectors=words)


@pytest.fixture(scope="session")
def room_run(once, rooms_file, words):
    return trained(once, "room_run", *tiny.ROOMS, data=rooms_file, vectors=words, max_steps=200)


@pytest.fixture(scope="session")
def pfnet_run(once, rooms_file, words):
    flags = {"flagfile": "scenes_cpu", "data": rooms_file, "vectors": words, "max_steps": 200}
    return trained(once, "pfnet_run", *tiny.ROOMS, **flags)
