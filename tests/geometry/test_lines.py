import warnings

import numpy as np
import shapely

from zs3d_jax.geometry.lines import mitred


def test_a_mitred_area_keeps_its_corners():
    assert mitred(shapely.box(0, 0, 2, 1), 0.5).equals(shapely.box(-0.5, -0.5, 2.5, 1.5))


def test_hairs_are_grown_with_no_warning():
    rng = np.random.default_rng(0)
    for corners in rng.uniform(-9, 9, (300, 3, 2)):
        hair = shapely.Polygon([*corners, *np.nextafter(corners[1::-1], rng.uniform(-9, 9, (2, 2)))])
        with warnings.catch_warnings(action="error"):
            assert mitred(hair, 1e-3).area < 2e-3 * hair.length
