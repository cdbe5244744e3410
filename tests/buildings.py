"""Generated buildings, and what goes wrong with scans of them."""

import numpy as np
from scipy.spatial.transform import Rotation

from zs3d_jax.data.axes import to_z_up
from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.generated import GEOMETRY_CLASSES, ROOM_CLASSES, Scene, make_room, shell
from zs3d_jax.data.generated.furnishing import furnish
from zs3d_jax.data.generated.parts import Dice
from zs3d_jax.data.generated.plan import Plan
from zs3d_jax.data.generated.scenes import TrueStorey, scan_room
from zs3d_jax.geometry.groups import renumber
from zs3d_jax.semantics.catalogue import catalogue


def furnished(seed, spacing=0.08):
    random = np.random.default_rng(seed)
    return make_room(random, random.uniform((4.6, 3.8, 2.4), (6, 4.6, 3)), spacing)


def sheet(corner, side, other_side, spacing):
    """A parallelogram of slightly noisy points."""
    steps = [max(2, round(np.linalg.norm(edge) / spacing)) for edge in (side, other_side)]
    u, v = (grid.reshape(-1, 1) for grid in np.meshgrid(*((np.arange(n) + 0.5) / n for n in steps)))
    return corner + u * side + v * other_side + np.random.default_rng(0).normal(0, 0.003, (len(u), 3))


def box(low, high, spacing, without=()):
    """The faces of a box, less those named as in `-z`."""
    low, edges, faces = np.array(low, float), np.diag(np.subtract(high, low)), []
    for axis, name in enumerate("xyz"):
        for sign, corner in (("-", low), ("+", low + edges[axis])):
            if sign + name not in without:
                faces.append(sheet(corner, edges[axis - 1], edges[axis - 2], spacing))
    return np.vstack(faces)


def warehouse(size, shelves=(), crates=(), spacing=0.25):
    """A hall with rows of racks that have shelves at these heights, or of crates with these heights."""
    parts = [box((0, 0, 0), size, spacing)]
    for y in np.arange(2.5, size[1] - 3, 4):
        parts += [sheet((2, y, z), (size[0] - 4, 0, 0), (0, 1.2, 0), spacing) for z in shelves]
        for x, top in zip(
            np.arange(2, size[0] - 3, 3), np.resize(crates, 99) if crates else (), strict=False
        ):
            parts.append(box((x, y, 0), (x + 1.5, y + 1.5, top), spacing, ["-z"]))
    return np.vstack(parts)


def ramp(rise, landing=0.0, spacing=0.1):
    """A room 3 m wide whose floor climbs over 8 m between two landings, and the number of floor points."""
    length = 8 + 2 * landing
    floor = sheet((0, 0, 0), (length, 0, 0), (0, 3, 0), spacing)
    xyz = np.vstack([floor, box((0, 0, 0), (length, 3, 2.6 + rise), spacing, ["-z"])])
    ground = np.interp(xyz[:, 0], [landing, landing + 8], [0, rise])
    xyz[: len(floor), 2] += ground[: len(floor)]
    return xyz[xyz[:, 2] > ground - 0.03], len(floor)


def outdoors(spacing=0.3):
    """Rolling ground with trees and a house."""
    random = np.random.default_rng(0)
    ground = sheet((0, 0, 0), (40, 0, 0), (0, 30, 0), spacing)
    ground[:, 2] += 0.5 * np.sin(ground[:, 0] / 7) + 0.02 * ground[:, 1]
    ground = ground[
        ((ground[:, :2] < (30, 5)) | (ground[:, :2] > (38, 14))).any(1)
    ]  # None shows in the house.
    trees = [random.normal((*random.uniform(3, 27, 2), 6), 1.1, (600, 3)) for _ in range(6)]
    return np.vstack([ground, *trees, box((30, 5, 0), (38, 14, 7), spacing, ["-z"])])


def with_ground(room, level, chair=False, spacing=0.08):
    """With unlabelled ground for 3 m around it, and perhaps a copy of its chairs out there."""
    low, high = room.xyz.min(0), room.xyz.max(0)
    ground = sheet((*low[:2] - 3, level), (high[0] - low[0] + 6, 0, 0), (0, high[1] - low[1] + 6, 0), spacing)
    scan = plus(room, ground[((ground[:, :2] < low[:2] - 0.2) | (ground[:, :2] > high[:2] + 0.2)).any(1)])
    if not chair:
        return scan
    rows = room.labels == ROOM_CLASSES.index("chair")
    xyz = room.xyz[rows] - room.xyz[rows][0] * (1, 1, 0)
    near = np.hypot(*xyz.T[:2]) < 0.6
    return joined(scan, Cloud(xyz[near] + (-2, -2, level), room.rgb[rows][near], room.labels[rows][near]))


def moved(cloud, xyz):
    return Cloud(xyz, cloud.rgb, cloud.labels)


def joined(*clouds):
    return Cloud(*(np.concatenate([getattr(c, field) for c in clouds]) for field in ("xyz", "rgb", "labels")))


def plus(cloud, xyz):
    """With grey, unlabelled points after its own."""
    return joined(cloud, Cloud(xyz, np.full((len(xyz), 3), 128, np.uint8), np.full(len(xyz), -1)))


def stored_as(xyz, up_axis="z", metres=1.0, tilt=0.0, heading=0.0):
    """Upright points in metres, as a file with this axis, unit and pose would hold them."""
    pose = Rotation.from_euler("zxz", [heading - 70, tilt, 70], degrees=True).as_matrix()
    return xyz @ pose.T @ to_z_up(np.eye(3), up_axis).T / metres


def sphere(random, count, radius):
    directions = random.normal(size=(count, 3))
    return radius * directions / np.linalg.norm(directions, axis=1, keepdims=True)


def heights(building):
    """(N,): each point's height above its room's floor, or NaN."""
    return building.gather([room.cloud.xyz[:, 2] for room in building.rooms], np.nan)


def two_storeys(seed, density):
    """A corridor on each, with two rooms off it downstairs and one upstairs."""
    dice, (depth, corridor, height, wall) = Dice(seed), (4.2, 1.8, 2.8, 0.14)
    width, xyz, scenes, storeys = dice(3.8, 5.4), [], [], []
    for storey, kinds in enumerate((("office", "meeting room"), ("office",))):
        level, hall, placed = storey * (height + 0.3), Plan(dice, width, corridor, height), []
        # A room on the near side is turned half round, so that every door is on the corridor.
        for kind, (sign, x, y) in zip(kinds, ((-1, width, -wall), (1, 0, corridor + wall)), strict=False):
            plan, door = Plan(dice, width, depth, height), dice.pick(0.8, width - 0.8)
            shell.add_door(plan, (plan.walls[0], door), "open")
            shell.add_window(plan, 0, plan.walls[2])
            shell.add_door(hall, (hall.walls[1 + sign], width - door), "away")
            placed.append((plan, kind, sign, x, y))
        for plan, kind, sign, x, y in [*placed, (hall, "corridor", 1, 0, 0)]:
            scenes.append(scan_room(plan, furnish(plan, kind), False, density))
            xyz.append(scenes[-1].cloud.xyz * (sign, sign, 1) + (x, y, level))
        storeys.append(TrueStorey(level, level + height, width * (corridor + len(kinds) * (depth + wall))))
    instances = np.concatenate([scene.instances + 10_000 * number for number, scene in enumerate(scenes)])
    rgb, labels = (
        np.concatenate([getattr(scene.cloud, field) for scene in scenes]) for field in ("rgb", "labels")
    )
    hosts = np.concatenate([scene.hosts for scene in scenes])
    return Scene(Cloud(np.concatenate(xyz), rgb, labels), renumber(instances), hosts, tuple(storeys))


def labels_among(scene, names):
    """Each point's place in `names`, where a kind counts as its broader one; past their end for the rest."""
    things = [catalogue()[name] for name in GEOMETRY_CLASSES]
    return np.array([[*map(thing.is_a, names), True].index(True) for thing in things])[scene.cloud.labels]
