"""All that is known of a room's regions before any name is given. It is slow, so it is cached by content."""

from typing import NamedTuple

import numpy as np

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.scans import tick_voxels, to_ticks
from zs3d_jax.features.geometry import label_patches
from zs3d_jax.features.scans.cameras import choose_cameras
from zs3d_jax.features.scans.image_features import embed_regions
from zs3d_jax.features.siglip import load_siglip
from zs3d_jax.features.space import unit
from zs3d_jax.geometry.grid import tiles
from zs3d_jax.geometry.groups import first_rows, membership
from zs3d_jax.io.cache import cached_arrays, content_key
from zs3d_jax.io.code_digest import code_digest
from zs3d_jax.regions.regions import Points
from zs3d_jax.regions.surfaces import cut_regions, find_surfaces, smooth_regions

GRAIN = 0.015  # Metres: about a pixel. Pictures show the mean of the points in each such cell.
VOXEL = 2 * GRAIN  # Regions are cut on this coarser grid.
TILE, MARGIN = 12.0, 1.5  # Metres. A wider room is described in parts, each with some of its surroundings.
GEOMETRY_SMOOTHING = 1.0  # Metres; see `smooth_regions`.
HEIGHT_SAMPLES = (-1.22, 0, 1.22)  # In standard deviations: three heights with a region's mean and spread.


class RegionFeatures(NamedTuple):
    """R regions of a room's N points."""

    of_point: np.ndarray  # (N,) each point's region
    surface: np.ndarray  # (R,) the larger surface that each is part of
    centres: np.ndarray  # (R, 3)
    heights: np.ndarray  # (R, 3): a low, a middle and a high one
    slope: np.ndarray  # (R,) the mean square of the normals' z: 0 for a wall, and 1 for a floor
    colours: np.ndarray  # (R, 3)
    classes: np.ndarray  # (R, C): the geometry network's probabilities
    classes_around: np.ndarray  # (R, C): the same, smoothed over like neighbours
    network_features: np.ndarray  # (R, F): that network's last layer, of unit length
    image_features: np.ndarray  # (R, D) from the pictures; D is 0 without them


def describe_regions(cloud: Cloud, pictures: bool) -> RegionFeatures:
    """For one room in metres, with its floor at z = 0."""
    models = (code_digest(__name__), load_siglip().identity if pictures else None)
    key = content_key(*models, cloud.xyz, cloud.rgb)
    return RegionFeatures(**cached_arrays("regions", key, lambda: _describe_room(cloud, pictures)._asdict()))


def _describe_room(cloud: Cloud, pictures: bool) -> RegionFeatures:
    index, parts, regions, surfaces = np.empty(len(cloud.xyz), np.int32), [], 0, 0
    for rows, is_own in tiles(cloud.xyz, TILE, MARGIN):
        tile = _describe_tile(
            cloud.xyz[rows], None if cloud.rgb is None else cloud.rgb[rows], is_own, pictures
        )
        used = np.bincount(tile.of_point[is_own], minlength=len(tile.surface)) > 0
        index[rows[is_own]] = regions + (used.cumsum() - 1)[tile.of_point[is_own]]
        parts.append([array[used] for array in tile._replace(surface=tile.surface + surfaces)[1:]])
        regions, surfaces = regions + used.sum(), surfaces + tile.surface.max() + 1
    return RegionFeatures(index, *map(np.concatenate, zip(*parts, strict=True)))


def _describe_tile(
    xyz: np.ndarray, rgb: np.ndarray | None, is_own: np.ndarray, pictures: bool
) -> RegionFeatures:
    ticks = to_ticks(xyz)
    grain = tick_voxels(ticks, GRAIN)
    first = first_rows(grain)
    voxel = tick_voxels(ticks[first], VOXEL)
    grains = _cell_means(grain, xyz, rgb)
    points = Points.of(*_cell_means(voxel, *grains))
    regions = cut_regions(points)
    patch, log_classes, network_features = label_patches(Cloud(points.xyz))
    classes = regions.means(np.exp(log_classes)[patch])
    around = smooth_regions(regions, classes, regions.areas, GEOMETRY_SMOOTHING)
    image_features = np.zeros((len(classes), 0))
    if pictures:
        cameras = choose_cameras(points, np.bincount(voxel, is_own[first]) > 0)
        image_features = embed_regions(_finer(points, voxel, *grains), regions.index[voxel], regions, cameras)
    mean, square = regions.means(points.xyz[:, 2:].astype(np.float64) ** (1, 2)).T
    return RegionFeatures(
        of_point=regions.index[voxel][grain],
        surface=find_surfaces(regions, classes),
        centres=regions.centres,
        heights=mean[:, None] + np.sqrt((square - mean**2).clip(0))[:, None] * HEIGHT_SAMPLES,
        slope=regions.slopes[:, 2, 2],
        colours=regions.colours,
        classes=classes,
        classes_around=around.clip(0).astype(np.float32),
        network_features=unit(regions.means(network_features[patch])).astype(np.float16),
        image_features=image_features.astype(np.float16),
    )


def _cell_means(
    cell: np.ndarray, xyz: np.ndarray, rgb: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray | None]:
    """`voxel_means`, with float32 shares. Rounded any other way, about 1% of a scan's labels change."""
    mean = membership(cell, (1 / np.bincount(cell)).astype(np.float32)[cell])
    return (mean @ xyz).astype(np.float32), None if rgb is None else np.rint(mean @ rgb).astype(np.uint8)


def _finer(points: Points, voxel: np.ndarray, xyz: np.ndarray, rgb: np.ndarray | None) -> Points:
    """The finer points, as discs to draw. Each has its voxel's normal, and a share of its area."""
    counts = np.bincount(voxel)
    usual = (counts + counts[points.near].sum(1)) / (1 + points.near.shape[1])
    spacing = np.maximum(points.spacing / np.sqrt(usual), GRAIN).astype(np.float32)
    return Points(xyz, rgb, points.normals[voxel], spacing[voxel], np.empty((len(xyz), 0), np.int32))
