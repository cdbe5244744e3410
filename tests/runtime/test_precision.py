from types import SimpleNamespace

import jax
import pytest

from zs3d_jax.runtime import precision


@pytest.mark.parametrize(
    ("device", "flags", "expected"),
    [
        ({"platform": "cpu"}, "avx2 avx512f avx512_bf16", True),
        ({"platform": "cpu"}, "avx2 avx512f", False),
        ({"platform": "cpu"}, None, False),
        ({"platform": "gpu", "compute_capability": "9.0"}, "avx2", True),
        ({"platform": "gpu", "compute_capability": "7.5"}, "avx512_bf16", False),
        ({"platform": "gpu", "compute_capability": "gfx90a"}, "avx512_bf16", False),
        ({"platform": "tpu"}, "avx2", True),
    ],
)
def test_bfloat16_is_only_for_devices_that_have_it(device, flags, expected, monkeypatch, tmp_path):
    monkeypatch.setattr(jax, "local_devices", lambda: [SimpleNamespace(**device)])
    monkeypatch.setattr(precision, "CPU_FEATURES", tmp_path / "cpuinfo")
    if flags:
        precision.CPU_FEATURES.write_text(f"flags : {flags}")
    assert precision._has_bfloat16.__wrapped__() == expected
