"""Reworks the walls of a generated scan with what makes real openings hard: niches, mirrors, blinds and glass."""

import numpy as np
import shapely

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.generated.buildings import ScannedBuilding, TrueRoom
from zs3d_jax.data.generated.parts import Dice, Span
from zs3d_jax.data.generated.scanner import waves
from zs3d_jax.geometry.lines import Line, as_places, as_rows, sides_of

SKIN = (-0.045, 0.045)  # Metres behind a face: the points that are on it.


class Patch:
    """The points around one face, in its frame: along it, behind it and up from the floor."""

    def __init__(self, dice: Dice, xyz: np.ndarray, rgb: np.ndarray, area: float) -> None:
        self.dice, self.xyz, self.rgb = dice, xyz, rgb
        on = np.abs(xyz[:, 1]) < SKIN[1]
        self.density, self.colour = 1.3 * on.sum() / area, np.median(rgb[on], 0) if on.any() else np.zeros(3)

    def within(self, *spans: Span) -> np.ndarray:
        low, high = np.transpose(spans)
        return ((self.xyz > low) & (self.xyz < high)).all(1)

    def remove(self, *spans: Span) -> None:
        is_kept = ~self.within(*spans)
        self.xyz, self.rgb = self.xyz[is_kept], self.rgb[is_kept]

    def add(self, *spans: Span, tone: float = 1, bumps: float = 0) -> None:
        """A sheet: one of the spans has no length."""
        (low, high), rng = np.sort(spans).T, self.dice.arrays
        xyz = rng.uniform(low, high, (int(np.sort(high - low)[1:].prod() * self.density) + 1, 3))
        xyz[:, 1] += bumps * waves(xyz, self.dice(0.1, 0.6), rng)
        colours = self.colour * tone * rng.normal(1, 0.03 + 2 * bumps, (len(xyz), 1))
        self.xyz, self.rgb = np.vstack([self.xyz, rng.normal(xyz, 0.004)]), np.vstack([self.rgb, colours])

    def recess(self, along: Span, up: Span, depth: float) -> None:
        """Pushes a part of the wall back, with all that is behind it."""
        self.xyz[self.within(along, (SKIN[0], 1), up), 1] += depth
        for end, level in zip(along, up, strict=True):
            self.add((end, end), (0, depth), up)
            self.add(along, (0, depth), (level, level))


def with_lookalikes(scan: ScannedBuilding, rooms: list[TrueRoom], dice: Dice) -> Cloud:
    """Its points, with the walls of these rooms reworked. Its true openings stay true."""
    xyz, rgb = scan.cloud.xyz, np.asarray(scan.cloud.rgb)
    sides = [(room, line) for room in rooms for line in sides_of(room.outline)]
    for room, line in sides:
        local, rise = line.local(as_places(xyz)), xyz[:, 2] - room.floor_height
        is_own = (np.abs(local.real - line.length / 2) < line.length / 2) & (np.abs(local.imag + 0.4) < 0.7)
        is_own &= (rise > 0.03) & (rise < room.clear_height)
        own = np.column_stack([local.real[is_own], -local.imag[is_own], rise[is_own]])
        _rework(patch := Patch(dice, own, rgb[is_own], line.length * room.clear_height), scan, room, line)
        along, depth, up = patch.xyz.T
        back = np.column_stack(
            [as_rows(line.start + line.way * (along - 1j * depth)), up + room.floor_height]
        )
        xyz, rgb = (
            np.vstack([xyz[~is_own], back]),
            np.vstack([rgb[~is_own], patch.rgb.clip(0, 255).astype(np.uint8)]),
        )
    return Cloud(xyz, rgb)


def _rework(patch: Patch, scan: ScannedBuilding, room: TrueRoom, line: Line) -> None:
    dice, taken = patch.dice, list[Span]()
    for name, storey, across, (low, high) in scan.openings:
        ends = line.local(as_places(shapely.get_coordinates(across)))
        along, up = (ends.real.min(), ends.real.max()), (low - room.floor_height, high - room.floor_height)
        if storey == room.storey and np.abs(ends.imag + 0.3).max() < 0.4:
            taken.append(along)
            if name == "window" and across.length < 4.5:
                _dress_window(patch, along, up, room.clear_height)
            elif name == "door" and dice.chance(0.2):
                _glaze(
                    patch,
                    (along[0] + 0.13, along[1] - 0.13),
                    (dice.pick(0.25, dice(0.8, 1.2)), up[1] - 0.15),
                    0.05,
                )
    for _ in range(int(dice(0, 1.15) + line.length / 12)):
        width, start = dice.pick(dice(0.4, 1.2), dice(0.8, 2.4)), dice(0.05, line.length)
        along, low = (start, start + width), dice.pick(0.03, dice(0.1, 1.4), dice(0.7, 1.4))
        up = low, min(low + dice(0.4, 2.3), room.clear_height - 0.05)
        if (
            along[1] < line.length
            and up[1] > low + 0.3
            and all(b < start - 0.1 or a > along[1] + 0.1 for a, b in taken)
        ):
            taken.append(along)
            _add_lookalike(patch, along, up)


def _add_lookalike(patch: Patch, along: Span, up: Span) -> None:
    dice = patch.dice
    if up[0] > 0.3 and dice.chance(0.3):  # A mirror or a dark screen returns nothing, and has no reveal.
        patch.remove(along, (-0.1, SKIN[1]), up)
        return
    depth, tone = dice(0.1, 0.55), dice.pick(1, dice(0.4, 1.3))
    patch.recess(along, up, depth)
    # A bare niche that is the size of a door could not be told from one.
    shelves = dice.count(2 * (up[0] < 0.3), 6)
    for level in np.linspace(*up, shelves + 2)[1:-1]:
        patch.add(along, (0, depth), (level, level), tone=tone)
        patch.add(along, (0, 0), (level - 0.03, level), tone=tone)
    for place in np.linspace(*along, dice.pick(0, 0, 1, 2) + 2)[1:-1]:
        patch.add((place, place), (0, depth), up, tone=tone)


def _glaze(patch: Patch, along: Span, up: Span, nearest: float) -> None:
    """Glass gives a hole, or a lumpy surface where a scanner's software has closed it."""
    dice = patch.dice
    patch.remove(along, (nearest - 0.1, 0.45), up)
    if dice.chance(0.7):
        depth = nearest + dice(0, 0.25)
        patch.add(along, (depth, depth), up, tone=dice(0.5, 1.8), bumps=dice(0.01, 0.1))


def _dress_window(patch: Patch, along: Span, up: Span, top: float) -> None:
    dice = patch.dice
    if dice.chance(0.3):
        _glaze(patch, (along[0] + 0.05, along[1] - 0.05), (up[0] + 0.05, up[1] - 0.05), 0.04)
    if dice.chance(0.2):  # It stands in a wider bay, or over a radiator's niche.
        wider = along[0] - dice.pick(0.05, dice(0.1, 1.2)), along[1] + dice.pick(0.05, dice(0.1, 1.2))
        patch.recess(
            wider, (dice.pick(0.03, up[0] - 0.05), min(up[1] + dice(0.05, 0.6), top)), dice(0.08, 0.3)
        )
    elif dice.chance(0.3):  # A blind, in its reveal or before it.
        out, more = dice.pick((dice(0.01, 0.05), 0), (-dice(0.02, 0.1), dice(0, 0.1)))
        wider, drawn = (along[0] - more, along[1] + more), (dice.pick(up[0] - more, dice(*up)), up[1] + more)
        patch.remove(wider, (out, 1), drawn)
        patch.add(wider, (out, out), drawn, tone=dice(0.6, 1.5), bumps=dice(0.002, 0.012))
    if dice.chance(0.2):  # A valance, and a curtain tied back at each side.
        out, tone = -dice(0.06, 0.16), dice(0.3, 1.3)
        sides = [
            ((end - dice(0.1, 0.3), end + dice(0.1, 0.3)), (dice.pick(0.05, up[0]), up[1])) for end in along
        ]
        for span, rise in [
            ((along[0] - 0.15, along[1] + 0.15), (up[1] - dice(0.1, 0.4), up[1] + 0.12)),
            *sides * dice.count(0, 1),
        ]:
            patch.remove(span, (out, 1), rise)
            patch.add(span, (out, out), rise, tone=tone, bumps=0.02)
