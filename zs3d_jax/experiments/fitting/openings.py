"""Trains the network of `building/elevations.py`, on generated buildings alone."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
import optax
import shapely
from jax import Array

from zs3d_jax.building import elevations
from zs3d_jax.building.faces import Face, SlicedPoints, faces_of
from zs3d_jax.data.generated.buildings import ScannedBuilding, make_scanned_building
from zs3d_jax.data.generated.lookalikes import with_lookalikes
from zs3d_jax.data.generated.partial import cut
from zs3d_jax.data.generated.parts import Dice
from zs3d_jax.data.upright.building import Space
from zs3d_jax.experiments.fitting.building_examples import Example
from zs3d_jax.experiments.fitting.buildings import Recipe, depth_loss, fit_buildings
from zs3d_jax.geometry.lines import Line, as_places, as_rows
from zs3d_jax.runtime.loop import Metrics, Stages

COLUMNS, ROWS, ROOMS = 96, 64, 5  # A crop's pixels, and the rooms of a building that are cropped.
THICKEST = 0.62  # Metres. An opening on one face of a wall goes through to the other.
EDGE_WEIGHT = 3  # In the loss, near an opening. Most of a wall is plain.


def elevation_examples(seed: int) -> list[Example]:
    """Crops of the true rooms' walls, drawn a little askew, as found rooms are."""
    dice = Dice(seed + 1)
    # Real scans are mostly denser than is quick to generate.
    style, density = ("home", dice(400, 1000)) if dice.chance(0.45) else (None, None)
    scan = make_scanned_building(seed, style, density=density, curtains=0.5 if style else 0.15)
    scan = cut(scan, dice.pick("half", "crop", "one room", "ceiling"), dice) if dice.chance(0.2) else scan
    rooms = [scan.rooms[number] for number in dice.arrays.permutation(len(scan.rooms))[:ROOMS]]
    cloud = with_lookalikes(scan, rooms, dice) if dice.chance(0.7) else scan.cloud
    points, rgb = SlicedPoints(cloud.xyz), cloud.rgb if dice.chance(0.6) else None
    examples = list[Example]()
    for storey, outline, floor, height, _, _ in rooms:
        faces = faces_of([Space(storey, outline, floor, floor + height if dice.chance(0.85) else None)])
        if not faces:
            continue
        faces = [_askew(part, dice) for face in faces for part in _parted(face, dice)]
        rows = max(ROWS, elevations.rows_for(faces[0]))
        drawn = np.concatenate([elevations.draw_elevation(points, rgb, face, rows) for face in faces])
        targets = np.concatenate([_targets(scan, face, rows) for face in faces])
        odds = np.where((targets[..., 0] > 0).any(1), 3.0, 1.0)
        for middle in dice.arrays.choice(len(odds), min(1 + len(odds) // 130, 6), p=odds / odds.sum()):
            first = dice.count(0, rows - ROWS) * dice.chance(0.5)
            columns = (middle + dice.count(-30, 30) + np.arange(COLUMNS) - COLUMNS // 2) % len(odds)
            crop = columns, slice(first, first + ROWS)
            examples.append({"elevation": _bytes(drawn[crop]), "targets": _bytes(targets[crop])})
    return examples


def _bytes(values: np.ndarray) -> np.ndarray:
    return np.rint(127 * values).astype(np.int8)


def _parted(face: Face, dice: Dice) -> list[Face]:
    """A found wall may have a kink."""
    length, at = face.line.length, face.line.length * dice(0.2, 0.8)
    spans = [(0, at), (at, length)] if dice.chance(0.05) else [(0, length)]
    return [face._replace(line=face.line.part(*span)) for span in spans]


def _askew(face: Face, dice: Dice) -> Face:
    out = dice.pick(*[dice(-0.01, 0.01)] * 5, dice(-0.04, 0.04), dice(-0.1, 0.2))
    start, end = (complex(*dice.arrays.normal(0, (0.02, dice.pick(0.003, 0.003, 0.02)))) for _ in range(2))
    line = Line(face.line.at(start + 1j * out), face.line.at(face.line.length + end + 1j * out))
    return (
        face._replace(line=line, floor=face.floor + dice(-0.025, 0.025)) if face.line.length > 0.2 else face
    )


def _targets(scan: ScannedBuilding, face: Face, rows: int) -> np.ndarray:
    """(X, Z, 3) from -1 to 1: the depth in an opening, whether a wall is there, and the nearest opening's kind / 3."""
    along, rise = elevations.pixel_centres(face, rows)
    depth, kind = np.full((len(along), rows), -elevations.MAX_DEPTH), np.zeros((len(along), rows))
    for name, storey, line, (low, high) in scan.openings:
        ends = face.line.local(as_places(shapely.get_coordinates(line)))[[0, -1]]
        is_behind = (
            -THICKEST < ends.imag.mean() < 0.25 and abs(ends[1].imag - ends[0].imag) < 0.3 * line.length
        )
        if (
            storey == face.storey
            and is_behind
            and ends.real.max() > 0.2
            and ends.real.min() < face.line.length - 0.2
        ):
            across = np.minimum(along - ends.real.min(), ends.real.max() - along)
            own = np.minimum.outer(across, np.minimum(face.floor + rise - low, high - face.floor - rise))
            kind[own > depth], depth = 1 + elevations.NAMES.index(name), np.maximum(depth, own)
    places = shapely.points(as_rows(face.line.start + face.line.way * along[::4]))
    near = [wall for wall in scan.walls if wall.storey == face.storey]
    gaps = shapely.distance(places[:, None], [wall.line for wall in near]) - [
        wall.thickness / 2 for wall in near
    ]
    is_wall = np.repeat((gaps < 0.25).any(1), 4)[: len(along), None] + 0 * depth
    return np.stack([(depth / elevations.MAX_DEPTH).clip(max=1), is_wall, kind / 3], -1)


def _loss(network: Callable[[Array], Array], batch: Any, key: Array) -> Metrics:
    found = network(batch["elevation"] / 127)
    depth, is_wall, kind = jnp.unstack(batch["targets"] / 127, axis=-1)
    kind = jnp.where(depth > 0, jnp.rint(3 * kind), 0).astype(int)
    edges = jnp.mean(
        (1 + EDGE_WEIGHT * (jnp.abs(depth) < 1)) * depth_loss(found[..., elevations.DEPTH], depth)
    )
    kinds = optax.softmax_cross_entropy_with_integer_labels(found[..., elevations.KINDS], kind).mean()
    walls = optax.sigmoid_binary_cross_entropy(found[..., elevations.IS_WALL], is_wall).mean()
    return {"loss": edges + kinds + 0.3 * walls, "edges": edges, "kinds": kinds}


def _mirrored(batch: Example, rng: np.random.Generator) -> Example:
    if rng.random() < 0.5:
        return batch
    return {"elevation": elevations.mirrored(batch["elevation"]), "targets": batch["targets"][:, ::-1].copy()}


RECIPE = Recipe(
    elevations.elevation_network, ((elevation_examples, 800),), _mirrored, _loss, "elevation", 8000, 8
)


def fit_openings(stages: Stages) -> bytes:
    """The content of the weights file."""
    return fit_buildings(stages, {"elevations": RECIPE})
