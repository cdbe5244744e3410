"""A library that crashes or hangs costs one file, and not the run."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.meshes import QUARTERS, SQUARE, area, picture, read
from tests.scenes import USD_TEXTURE, USD_UV, needs_usd, usd_material, usd_mesh, usda
from zs3d_jax.data.files import isolation, read_cloud
from zs3d_jax.data.files.copying import copy_with_companions
from zs3d_jax.data.files.source import FormatError


@pytest.mark.parametrize(
    "code",
    [
        "import os; os._exit(1)",
        f"import time, {isolation.__name__} as i\nwith i.time_limit(0.01): time.sleep(60)",
    ],
)
def test_the_next_file_gets_a_new_process(code):
    before = isolation.isolated(os.getpid)
    assert os.getpid() != before == isolation.isolated(os.getpid)
    with pytest.raises(FormatError, match="stopped the library"):
        isolation.isolated(exec, code)
    assert isolation.isolated(os.getpid) not in (before, os.getpid())


@needs_usd
def test_each_thread_gets_its_own_file(tmp_path):
    def area_at(scale):
        return area(read(tmp_path, f"{scale}.usda", usda(usd_mesh(xyz=scale * SQUARE))))

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(area_at, range(1, 9))) == [scale**2 for scale in range(1, 9)]


@needs_usd
def test_warnings_and_companions_come_back_and_a_changed_file_is_read_again(tmp_path, caplog):
    material = usd_material(".connect = </m/map.outputs:rgb>", USD_TEXTURE.replace("maps/", "../textures/"))
    assert read(tmp_path / "model", "a.usda", usda(usd_mesh(USD_UV, 2 * SQUARE) + material)).rgb is None
    assert "'../textures/a.png', which is missing" in caplog.text.replace("./../", "../")
    read(tmp_path / "model", "a.usda", usda(usd_mesh(USD_UV) + material), {"../textures/a.png": picture()})
    copy = read_cloud(copy_with_companions(tmp_path / "model/a.usda", tmp_path / "copies", 1))
    assert (area(copy), copy.rgb.tolist()) == (1, QUARTERS)
