import numpy as np
import pytest
import shapely

from zs3d_jax.data.generated import ROOM_KINDS, make_scanned_room
from zs3d_jax.regions.outline import floor_outline


def level_points(polygon, z=0.0):
    x, y = np.mgrid[-1:16:0.04, -1:16:0.04].reshape(2, -1) + 0.02
    inside = shapely.contains_xy(polygon, x, y)
    return np.column_stack([x[inside], y[inside], np.full(inside.sum(), z)])


def test_generated_rooms_are_measured_within_five_percent():
    l_shaped = 0
    for seed, kind in enumerate(ROOM_KINDS):
        room = make_scanned_room(seed, kind, handheld=False, density=250)
        floor, ceiling, area = room.storeys[0]
        outline = floor_outline(room.cloud.xyz + np.array([5e5, 4e6, 0]), floor, ceiling)
        assert outline.area == pytest.approx(area, rel=0.05), kind
        l_shaped += outline.convex_hull.area > 1.05 * outline.area
    assert l_shaped >= 2


def test_hidden_floor_counts_but_a_courtyard_and_a_view_through_a_window_do_not():
    floor, bed = shapely.box(0, 0, 12, 10) - shapely.box(4, 3, 8, 7), shapely.box(0, 0, 2, 2)
    outside = level_points(shapely.box(14, 0, 16, 5), 1.5)
    xyz = np.vstack([level_points(floor - bed), level_points(bed, 0.7), outside])
    assert floor_outline(xyz, 0, None).symmetric_difference(floor).area < 0.03 * floor.area


@pytest.mark.parametrize("xyz", [np.zeros((1, 3)), np.arange(50)[:, None] * [0.1, 0, 0]])
def test_points_that_cover_nothing_have_no_area(xyz):
    assert floor_outline(xyz, 0, None).area == 0
