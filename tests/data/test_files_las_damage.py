"""Kinds of LAS and LAZ that fuzzing found."""

import io
import struct

import laspy
import numpy as np
import pytest

from tests.meshes import read
from zs3d_jax.data.files import read_cloud, write_labelled
from zs3d_jax.io.errors import InputError


def content(point_format, extra=0, compress=False):
    data = laspy.create(point_format=point_format, file_version="1.4")
    data.add_extra_dims([laspy.ExtraBytesParams(f"b{index}", "u1") for index in range(extra)])
    data.x, data.y, data.z = np.random.default_rng(0).uniform(0, 50, (3, 25))
    for index in range(extra):
        data[f"b{index}"] = np.arange(25) + index
    data.write(file := io.BytesIO(), do_compress=compress)
    return bytearray(file.getvalue())


@pytest.mark.parametrize(("point_format", "extra", "layer"), [(6, 0, 0), (7, 0, 9), (10, 2, 13)])
def test_a_layer_that_claims_gigabytes_is_refused(tmp_path, point_format, extra, layer):
    laz = content(point_format, extra, compress=True)
    assert len(read(tmp_path, "a.laz", laz).xyz) == 25
    start, size = struct.unpack_from("<I5xH", laz, 96)
    struct.pack_into("<I", laz, start + 8 + size + 4 + 4 * layer, 2**31)
    with pytest.raises(InputError, match="not as long as they say"):
        read(tmp_path, "a.laz", laz)


@pytest.mark.parametrize("width", [5, 8, 10, 21])
def test_undescribed_extra_bytes_are_written_so_that_they_open(tmp_path, width):
    cloud = read(tmp_path, "a.las", content(6, width).replace(b"LASF_Spec", b"unrelated"))
    labels = np.arange(25) % 2
    write_labelled(out := tmp_path / "b.las", cloud, labels, labels / 2, ["a", "b"], np.eye(2, 3))
    kept = [values for name, values in read_cloud(out).attributes.items() if name.startswith("ExtraBytes")]
    np.testing.assert_array_equal(np.column_stack(kept), np.arange(25)[:, None] + np.arange(width))
