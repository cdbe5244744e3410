"""What the networks of `data/upright` learn from. A seed gives a generated scan, and that gives a few examples."""

import numpy as np
import shapely
from scipy import special
from scipy.spatial.transform import Rotation

from zs3d_jax.data import generated
from zs3d_jax.data.faces import sample_faces
from zs3d_jax.data.generated.buildings import BUILDING_CLASSES, OUTSIDE_CLASSES, ScannedBuilding
from zs3d_jax.data.generated.partial import cut, handed_in, make_any_scan, make_stacked_rooms
from zs3d_jax.data.generated.parts import Dice
from zs3d_jax.data.generated.plain import make_furnished_model, make_plain_model
from zs3d_jax.data.generated_solids import make_solid
from zs3d_jax.data.upright import networks, plans
from zs3d_jax.data.upright.grid import Raster
from zs3d_jax.data.upright.levels import HEADROOM, find_levels
from zs3d_jax.data.upright.pose import probe
from zs3d_jax.data.upright.surfels import survey, voxel_in_any_unit
from zs3d_jax.data.upright.voxels import Voxels, voxel_features, voxelised
from zs3d_jax.geometry.boxes import plan_axes, upright_box
from zs3d_jax.geometry.groups import group_means

Example = dict[str, np.ndarray]
PROBES, VOXELS, CROP, CROPS = 384, 500, 80, 6  # Kept of each scan or level.
FAR_SEED = 10**7  # Added to a seed, it gives a second scan that no other seed does.
DENSE = 500  # Points to the square metre.
FOOT = 0.08  # Metres. So much of a wall counts as floor, so that a floor that was not scanned is still found.
DOORWAY_WEIGHT = 3  # In the loss. A doorway has few pixels, and decides whether two rooms are one.


def pose_examples(seed: int) -> list[Example]:
    """The same scan whole and cut, or something that is no inside. The true axis is the first."""
    dice, rng = Dice(seed + 1), np.random.default_rng(seed)
    if (is_inside := dice.chance(0.84)) and dice.chance(0.13):
        clouds = [make_furnished_model(seed), make_furnished_model(seed + FAR_SEED)]
    elif is_inside:
        scan = make_any_scan(seed)
        clouds = [handed_in(scan, dice, cuts).cloud.xyz for cuts in (0, 1, dice.count(1, 2))]
    elif dice.chance(0.45):
        clouds = [generated.make_outdoor_scan(seed + offset).cloud.xyz for offset in (0, FAR_SEED)]
    elif dice.chance(0.2):  # A line, a plane or a fog.
        sides = [1, dice.pick(0, dice(0.2, 1)), dice.pick(0, dice(0.2, 1))]
        is_even, size = dice.chance(0.5), (dice.count(300, 20_000), 3)
        clouds = [(rng.random(size) if is_even else rng.standard_normal(size)) * sides]
    else:
        solid = sample_faces(make_solid(rng), dice.count(3000, 30_000), rng)
        shape = generated.make_shape(dice.pick(*generated.SHAPE_CLASSES), rng, dice.count(3000, 30_000))
        clouds = [shape.astype(np.float64), *([solid.xyz] if solid else [])]
    examples = []
    for xyz in clouds:
        xyz = xyz * rng.uniform(0.95, 1.05, 3)
        # Coarser voxels are as full as those of a dense scan.
        surfels = survey(xyz, voxel_in_any_unit(xyz) * dice.pick(dice(0.8, 1.2), dice(1, 2.2))).surfels
        # Walls that lie along the file's axes are the hard case, since no tilt then gives a wrong axis away.
        heading = dice.pick(0, 0, dice(-3, 3), dice(0, 90)) - np.degrees(surfels.heading)
        tilt = Rotation.from_rotvec([*rng.normal(0, dice.pick(0, 0, 0.5, 1, 7), 2), 0], degrees=True)
        surfels = surfels.moved((tilt * Rotation.from_euler("z", heading, degrees=True)).as_matrix())
        probes = np.stack([probe(surfels, axis, PROBES) for axis in "zyx"]).astype(np.float16)
        examples.append(
            {"probes": probes, "spacing": np.array(surfels.spacing), "inside": np.array(is_inside)}
        )
    return examples


def surface_examples(seed: int) -> list[Example]:
    dice = Dice(seed + 1)
    if dice.chance(0.04):
        scans = [generated.make_outdoor_scan(seed)]
    else:
        whole = make_any_scan(seed)
        scans = [handed_in(whole, dice, cuts) for cuts in (0, dice.count(1, 2))]
        scans += [cut(whole, "floor", dice)] * (len(whole.floors) > 1 and dice.chance(0.5))
    return _voxel_examples(scans, dice)


def stacked_surface_examples(seed: int) -> list[Example]:
    """Whole buildings have too few thin floors for the network to learn them reliably."""
    return _voxel_examples([make_stacked_rooms(seed)] * 2, Dice(seed + 1))


def _voxel_examples(scans: list[ScannedBuilding], dice: Dice) -> list[Example]:
    examples = []
    for scan in scans:
        xyz = scan.cloud.xyz @ _turn(scan, dice) + dice.arrays.random(3)
        xyz[:, 2] += _slope(xyz, dice)
        labels, wall = np.asarray(scan.cloud.labels), BUILDING_CLASSES.index("wall")
        labels[labels == BUILDING_CLASSES.index("skirting board")] = wall  # It is then the wall's foot.
        voxels = _true_voxels(scan, xyz)
        # Furniture is what is most easily taken for a floor, and the foot of a wall what is most easily missed.
        is_hard = np.where(labels == wall, scan.heights < FOOT, (labels > wall) & np.isfinite(scan.heights))
        odds = 1 + 2 * group_means(is_hard * np.where(labels == wall, 3, 1), voxels.of_point)
        rows = dice.arrays.choice(len(odds), VOXELS, p=odds / odds.sum())
        found, features = map(
            np.concatenate, zip(*voxel_features(voxels.xyz, np.isin(np.arange(len(odds)), rows)), strict=True)
        )
        order = np.resize(np.arange(len(found)), VOXELS)
        surfaces = voxels.probabilities[found[order]].argmax(1)
        examples.append({"features": features[order].astype(np.float16), "surfaces": surfaces})
    return examples


def plan_examples(seed: int) -> list[Example]:
    dice = Dice(seed + 1)
    if dice.chance(0.02):
        scan = generated.make_outdoor_scan(seed)
    elif dice.chance(0.15):
        scan = make_plain_model(seed)
    else:
        # Real scans are mostly denser than is quick to generate.
        style, density = ("home", DENSE) if dice.count(0, 3) == 3 else (None, None)
        whole = generated.make_scanned_building(seed, style, density=density)
        scan = handed_in(whole, dice, dice.pick(0, 0, 0, 1, 1, 2))
    return _plan_crops(scan, dice)


def parted_plan_examples(seed: int) -> list[Example]:
    """A bare model with a partition or a deck. A building has no wall so thin, and its curtains look like one."""
    scan = make_plain_model(seed)
    return _plan_crops(scan, Dice(seed + 1))[:2] if len(scan.rooms) > 1 else []


def _plan_crops(scan: ScannedBuilding, dice: Dice) -> list[Example]:
    """Crops of each level's plan, as `find_levels` draws them once it has the levels above right."""
    turn, examples = _turn(scan, dice), []
    xyz = scan.cloud.xyz @ turn

    def joined(geometries: list[shapely.Geometry]) -> shapely.Geometry:
        return shapely.transform(shapely.union_all(geometries), lambda plan: plan @ turn[:2, :2])

    def read(points: np.ndarray, rise: np.ndarray, plan: Raster, height: float) -> np.ndarray:
        gaps = [
            (room.floor_height if room.is_mezzanine else scan.floors[room.storey]) - height
            for room in scan.rooms
        ]
        nearest = min([HEADROOM, *gaps], key=abs)
        own = [room for room, gap in zip(scan.rooms, gaps, strict=True) if gap == nearest]
        rooms = joined([room.outline for room in own])
        doors = joined([door.line.buffer(0.35) for door in scan.openings if abs(door.z[0] - height) < 0.6])
        x, y = (np.indices(plan.values.shape).T * plans.PIXEL + plan.corner + plans.PIXEL / 2).T
        signs = np.where(shapely.contains_xy(rooms, x, y), 1, -1)
        middles = points[np.abs(rise - 1) < 1.5, :2]
        for _ in range(min(CROPS, 1 + len(own) // 2 + int(rooms.area > 40)) if len(middles) else 0):
            corner = dice.arrays.choice(middles) + dice.arrays.normal(0, 0.7, 2) - CROP * plans.PIXEL / 2
            errors = dice(-0.04, 0.04) + dice.pick(0, 0.03) * dice.arrays.normal(size=len(rise))
            drawn = plans.draw_plan((points[:, :2] - corner) / plans.PIXEL, rise + errors, (CROP, CROP))
            examples.append({"plan": np.rint(127 * drawn).astype(np.int8)} | _targets(corner, rooms, doors))
        return signs * plans.MAX_DEPTH

    find_levels(xyz, _true_voxels(scan, xyz), read=read)
    return examples


def _targets(corner: np.ndarray, rooms: shapely.Geometry, doors: shapely.Geometry) -> Example:
    """Each pixel's depth in a room, and its weight."""
    x, y = (np.indices((CROP, CROP)).T * plans.PIXEL + corner + plans.PIXEL / 2).T
    inside, is_door = (shapely.contains_xy(area, x, y) for area in (rooms, doors))
    depth = np.full(x.shape, plans.MAX_DEPTH)
    if not rooms.is_empty:
        edges = shapely.clip_by_rect(rooms.boundary, *corner - 1, *corner + CROP * plans.PIXEL + 1)
        depth = np.fmin(depth, shapely.distance(shapely.points(x, y), edges))
    maps = np.where(inside, depth, -depth) / plans.MAX_DEPTH, 1 + DOORWAY_WEIGHT * is_door
    return {"targets": np.stack(maps, -1).astype(np.float16)}


def _turn(scan: ScannedBuilding, dice: Dice) -> np.ndarray:
    """(3, 3): lays most walls along the axes, as `lay_out` does, and sometimes misses."""
    turn, lines = np.eye(3), [np.diff(wall.line.coords, axis=0)[0] @ (1, 1j) for wall in scan.walls]
    heading = (
        np.angle(sum(w**4 / abs(w) ** 3 for w in lines)) / 4 if lines else upright_box(scan.cloud.xyz).heading
    )
    turn[:2, :2] = plan_axes(heading + dice.pick(0, 0, 0, dice(-0.03, 0.03), dice(-0.03, 0.03), dice(0, 1.5)))
    return turn


def _slope(xyz: np.ndarray, dice: Dice) -> np.ndarray:
    """(N,): a slight tilt, and in some scans a ramp."""
    start = dice.arrays.choice(xyz[:, 0])
    ramp = dice(0.03, 0.15) * dice.chance(0.15) * (xyz[:, 0] - start).clip(0, dice.pick(dice(2, 10), 40))
    return ramp + xyz[:, :2] @ dice.arrays.normal(0, dice.pick(0, 0.002, 0.01), 2)


def _true_voxels(scan: ScannedBuilding, xyz: np.ndarray) -> Voxels:
    def are(*names: str) -> np.ndarray:
        return np.isin(np.asarray(scan.cloud.labels), list(map(BUILDING_CLASSES.index, names)))

    kinds = are("floor") | (are("wall") & (scan.heights < FOOT)), are("ceiling"), are(*OUTSIDE_CLASSES)
    surface = np.select(kinds, networks.SURFACES[:3], networks.OTHER)
    centres, of_point = voxelised(xyz)
    shares = group_means(np.eye(len(networks.SURFACES), dtype=np.float32)[surface], of_point)
    return Voxels(centres, special.softmax(100 * shares * (2, 1.5, 1, 1), axis=1), of_point)
