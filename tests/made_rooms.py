"""Rooms of flat panels and made-up region features, whose right answers are plain."""

import numpy as np

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.features.geometry.labelling import GEOMETRY_CLASSES, Candidates
from zs3d_jax.features.scans.describing import RegionFeatures
from zs3d_jax.regions.plausibility import usual_boxes
from zs3d_jax.semantics.catalogue import catalogue

GREY, RED, BLUE = (170, 170, 170), (200, 30, 30), (30, 30, 200)
# name: corner, two edges, colour. The poster lies in the wall's plane, so only its colour sets it apart.
PANELS = {
    "floor": ((0, 0, 0), (3, 0, 0), (0, 2.5, 0), GREY),
    "south": ((0, 0, 0), (3, 0, 0), (0, 0, 2.4), GREY),
    "north": ((0, 2.5, 0), (3, 0, 0), (0, 0, 2.4), GREY),
    "west": ((0, 0, 0), (0, 2.5, 0), (0, 0, 2.4), GREY),
    "east": ((3, 0, 0), (0, 1.5, 0), (0, 0, 2.4), GREY),
    "poster": ((3, 1.5, 0), (0, 1, 0), (0, 0, 2.4), RED),
    "shelf": ((0.4, 0.4, 0.7), (0.7, 0, 0), (0, 0.6, 0), BLUE),
    "twin": ((1.8, 1.5, 0.7), (0.7, 0, 0), (0, 0.6, 0), BLUE),
}


def panel_room(spacing=0.06, colour=True, shift=(0, 0, 0)):
    """Random points on each panel. The labels count the panels."""
    random, parts = np.random.default_rng(0), []
    for label, (corner, first, second, rgb) in enumerate(PANELS.values()):
        count = int(np.linalg.norm(np.cross(first, second)) / spacing**2)
        xyz = corner + random.random((count, 2)) @ [first, second] + random.normal(0, 0.002, (count, 3))
        parts.append((xyz + shift, np.tile(np.uint8(rgb), (count, 1)), np.full(count, label)))
    xyz, rgb, labels = map(np.concatenate, zip(*parts, strict=True))
    return Cloud(xyz, rgb if colour else None, labels)


def middle_of(panel, shift=(0, 0, 0)):
    corner, first, second, _ = PANELS[panel]
    return np.add(corner, shift) + np.add(first, second) / 2


def on(cloud, panel):
    return cloud.labels == list(PANELS).index(panel)


def regions_of(classes, image_features, heights=1.0, hosts=None):
    """A point, a region and an object for each of `classes`: a geometry class, or a list of equally likely ones.

    The features are logits, for a network whose class weights are the identity. An object has its class's usual box.
    """
    count, rows = len(classes), np.arange(len(classes))
    sure, host = (
        20.0 * np.array([np.isin(GEOMETRY_CLASSES, name) for name in one])
        for one in (classes, hosts or ["clutter"] * count)
    )
    boxes = usual_boxes([catalogue()[np.ravel(name)[0]] for name in classes])
    return RegionFeatures(
        of_point=rows,
        surface=rows,
        areas=np.ones(count),
        centres=np.zeros((count, 3)),
        heights=np.ones((count, 3)) * np.reshape(heights, (-1, 1)),
        slope=np.zeros(count),
        colours=np.ones((count, 3)),
        network_features=sure,
        host_features=host,
        image_features=np.asarray(image_features),
        close_up=0 * rows,
        close_ups=np.zeros((1, len(image_features[0]))),
        objects=Candidates(rows[:, None], rows, sure, boxes, np.full(count, 2.0)),
    )
