"""All that is known of a room's regions before any name is given. It is slow, so it is cached by content."""

from typing import NamedTuple

import jax
import numpy as np

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.scans import tick_voxels, to_ticks
from zs3d_jax.features.geometry.labelling import Candidates, bareness, class_probabilities, read_regions
from zs3d_jax.features.scans.cameras import choose_cameras
from zs3d_jax.features.scans.close_ups import embed_close_ups
from zs3d_jax.features.scans.image_features import embed_regions
from zs3d_jax.features.siglip import load_siglip
from zs3d_jax.geometry.grid import tiles
from zs3d_jax.geometry.groups import first_rows, membership
from zs3d_jax.io.cache import cached_arrays, content_key, load_arrays
from zs3d_jax.io.code_digest import code_digest
from zs3d_jax.regions.regions import VOXEL, Points
from zs3d_jax.regions.surfaces import cut_regions, find_surfaces

GRAIN = VOXEL / 2  # About a pixel. Pictures show the mean of the points in each such cell.
TILE, MARGIN = 12.0, 1.5  # Metres. A wider room is described in parts, each with some of its surroundings.
HEIGHT_SAMPLES = (-1.22, 0, 1.22)  # In standard deviations: three heights with a region's mean and spread.


class RegionFeatures(NamedTuple):
    """R regions of a room's N points."""

    of_point: np.ndarray  # (N,) each point's region
    surface: np.ndarray  # (R,) the larger surface that each is part of
    areas: np.ndarray  # (R,)
    centres: np.ndarray  # (R, 3)
    heights: np.ndarray  # (R, 3): a low, a middle and a high one
    slope: np.ndarray  # (R,) the mean square of the normals' z: 0 for a wall, and 1 for a floor
    colours: np.ndarray  # (R, 3)
    network_features: np.ndarray  # (R, W): the geometry network's last layer
    host_features: np.ndarray  # (R, W): the same, for what each passes as a part of
    image_features: np.ndarray  # (R, D) from the pictures; D is 0 without them
    close_up: np.ndarray  # (R,) the row of `close_ups` that shows each one's object
    close_ups: np.ndarray  # (P, D). A row of zeros stands for none.
    objects: Candidates

    @property
    def classes(self) -> np.ndarray:
        """(R, C): the network's probabilities of `GEOMETRY_CLASSES`."""
        return class_probabilities(self.network_features)


def describe_regions(cloud: Cloud, pictures: bool) -> RegionFeatures:
    """For one room in metres, with its floor at z = 0."""

    def arrays() -> dict[str, np.ndarray]:
        *own, objects = describe_room(cloud, pictures)
        return dict(zip(RegionFeatures._fields[:-1], own, strict=True)) | objects._asdict()

    kept = cached_arrays("regions", _key(cloud, pictures), arrays)
    objects = Candidates(*map(kept.pop, Candidates._fields))
    return RegionFeatures(**kept, objects=objects)


def has_pictures(cloud: Cloud) -> bool:
    """Whether the cache holds the room's description with them."""
    return load_arrays("regions", _key(cloud, pictures=True)) is not None


def _key(cloud: Cloud, pictures: bool) -> str:
    return content_key(
        code_digest(__name__), load_siglip().identity if pictures else None, cloud.xyz, cloud.rgb
    )


def describe_room(cloud: Cloud, pictures: bool) -> RegionFeatures:
    """`describe_regions`, without the cache."""
    index, parts = np.empty(len(cloud.xyz), np.int32), list[RegionFeatures]()
    for rows, is_own in tiles(cloud.xyz, TILE, MARGIN):
        tile = _describe_tile(
            cloud.xyz[rows], None if cloud.rgb is None else cloud.rgb[rows], is_own, pictures
        )
        used = np.bincount(tile.of_point[is_own], minlength=len(tile.areas)) > 0
        index[rows[is_own]] = (
            sum(len(part.areas) for part in parts) + (used.cumsum() - 1)[tile.of_point[is_own]]
        )
        parts.append(_after(parts, tile, used))
    return jax.tree.map(lambda *arrays: np.concatenate(arrays), *parts)._replace(of_point=index)


def _after(earlier: list[RegionFeatures], tile: RegionFeatures, used: np.ndarray) -> RegionFeatures:
    """The `used` (R,) regions of a tile and the objects that hold them, numbered on from the earlier tiles'."""
    whole = ("of_point", "close_ups", "objects")
    own = tile._replace(**{name: array[used] for name, array in tile._asdict().items() if name not in whole})
    of_region, chosen, *of_groups = tile.objects
    groups = np.unique(of_region[used])
    first = sum(len(part.objects.quality) for part in earlier)
    numbers = (first + np.searchsorted(groups, one[used]).astype(np.int32) for one in (of_region, chosen))
    return own._replace(
        of_point=own.of_point[:0],
        surface=own.surface + (earlier[-1].surface.max() + 1 if earlier else 0),
        close_up=own.close_up + sum(len(part.close_ups) for part in earlier),
        objects=Candidates(*numbers, *(array[groups] for array in of_groups)),
    )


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
    network_features, host_features, objects = read_regions(points, regions)
    classes = class_probabilities(network_features)
    image_features, close_up, close_ups = (
        np.zeros((len(regions), 0)),
        np.zeros(len(regions), int),
        np.zeros((1, 0)),
    )
    if pictures:
        is_wanted, fine = np.bincount(voxel, is_own[first]) > 0, _finer(points, voxel, *grains)
        cameras = choose_cameras(points, is_wanted, bareness(classes)[regions.index])
        areas = regions.areas * regions.means(is_wanted)
        image_features = embed_regions(fine, regions.index[voxel], regions, cameras)
        close_up, close_ups = embed_close_ups(fine, regions.index[voxel], objects, areas, len(cameras))
    mean, square = regions.means(points.xyz[:, 2:].astype(np.float64) ** (1, 2)).T
    return RegionFeatures(
        of_point=regions.index[voxel][grain],
        surface=find_surfaces(regions, classes),
        areas=regions.areas.astype(np.float32),
        centres=regions.centres,
        heights=mean[:, None] + np.sqrt((square - mean**2).clip(0))[:, None] * HEIGHT_SAMPLES,
        slope=regions.slopes[:, 2, 2],
        colours=regions.colours,
        network_features=network_features.astype(np.float16),
        host_features=host_features.astype(np.float16),
        image_features=image_features.astype(np.float16),
        close_up=close_up,
        close_ups=close_ups.astype(np.float16),
        objects=objects,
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
