"""Scans whose files say something of their own labels."""

import laspy
import numpy as np
import pytest

from tests.layouts import put
from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.files import write_labelled
from zs3d_jax.data.layouts.own import read_scans
from zs3d_jax.io.errors import InputError

XYZ = np.eye(3)


def test_labels_with_names_of_their_own_are_matched_by_name(tmp_path, caplog):
    write_labelled(tmp_path / "a.npy", Cloud(XYZ), np.arange(3), np.ones(3), ["Wall", "floor", "other"], XYZ)
    put(tmp_path / "classes.txt", "floor\ndoor\nwall")
    assert read_scans(tmp_path).rooms["a"]().labels.tolist() == [2, 0, -1]
    assert "model-labelled" in caplog.text
    put(tmp_path / "classes.txt", "floor\ndoor\nwindow")
    with pytest.raises(InputError, match=r"'Wall', which classes\.txt lacks"):
        read_scans(tmp_path).rooms["a"]()


def test_class_7_of_a_las_file_is_what_the_list_says_and_not_noise(tmp_path):
    data = laspy.create()
    data.x, data.y, data.z, data.classification, data.withheld = *XYZ, [7, 1, 1], [0, 0, 1]
    data.write(tmp_path / "a.las")
    put(tmp_path / "classes.txt", "1 floor\n7 table")
    room = read_scans(tmp_path).rooms["a"]()
    assert (room.labels.tolist(), room.withheld.tolist()) == ([1, 0, 0], [False, False, True])
