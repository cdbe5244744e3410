"""The type in which the image model multiplies: the fastest that the device has."""

import contextlib
import functools
import os
from pathlib import Path

import jax

from zs3d_jax.io.errors import InputError

VARIABLE = "ZS3D_PRECISION"
PRECISIONS = FLOAT32, BFLOAT16 = "float32", "bfloat16"
CPU_FEATURES = Path("/proc/cpuinfo")
FIRST_GPU = 8.0  # The compute capability from which NVIDIA's cards have bfloat16.


def chosen_precision() -> str:
    if (given := os.environ.get(VARIABLE, "").strip().lower()) not in ("", *PRECISIONS):
        raise InputError(f"${VARIABLE} is {given!r}. Unset it, or give {' or '.join(PRECISIONS)}.")
    return given or (BFLOAT16 if _has_bfloat16() else FLOAT32)


@functools.cache
def _has_bfloat16() -> bool:
    """Without instructions for it, bfloat16 is the slower."""
    device = jax.local_devices()[0]
    if device.platform == "cpu":
        with contextlib.suppress(OSError):
            return "avx512_bf16" in CPU_FEATURES.read_text()
    with contextlib.suppress(AttributeError, ValueError):
        return float(device.compute_capability) >= FIRST_GPU
    return device.platform == "tpu"
