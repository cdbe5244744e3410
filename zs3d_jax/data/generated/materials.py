"""What things are made of, and the colours that a scan gives them."""

import colorsys
from typing import NamedTuple

import numpy as np

from zs3d_jax.data.generated.parts import Dice, Item, Span
from zs3d_jax.data.generated.surfaces import Samples


class Material(NamedTuple):
    hue: Span
    saturation: Span
    value: Span
    pattern: float = 0.0  # The probability that it has a print, a grain or stains.
    crumple: float = 0.0  # Metres.
    gloss: float = 0.0  # The probability that a scanner misses much of it.
    matching: float = 0.7  # The probability that a room's things of one kind have one colour.


MATERIALS = {
    "paint": Material((0, 0.6), (0, 0.2), (0.6, 0.95), 0.2, matching=0.75),
    "white": Material((0.05, 0.15), (0, 0.1), (0.78, 0.97), 0.05, gloss=0.06),
    "wood": Material((0.05, 0.11), (0.25, 0.7), (0.25, 0.85), 0.15),
    "stone": Material((0.05, 0.15), (0, 0.25), (0.15, 0.85), 0.4),
    "metal": Material((0, 1), (0, 0.08), (0.35, 0.8), 0.2, gloss=0.15),
    "dark": Material((0, 1), (0, 0.25), (0.06, 0.28), 0.1, gloss=0.3),
    "glass": Material((0.05, 0.65), (0, 0.3), (0.2, 1), 0.9, gloss=0.7),
    "cloth": Material((0, 1), (0, 0.6), (0.1, 0.8), 0.2, crumple=0.004),
    "soft": Material((0, 1), (0, 0.6), (0.1, 0.95), 0.35, crumple=0.013, matching=0.3),
    "card": Material((0.07, 0.11), (0.25, 0.5), (0.5, 0.8), 0.4, crumple=0.002, matching=0.3),
    "print": Material((0, 1), (0, 0.7), (0.2, 0.95), 1, matching=0),
    "any": Material((0, 1), (0, 0.8), (0.1, 0.95), 0.3, matching=0.1),
    "green": Material((0.2, 0.36), (0.3, 0.8), (0.2, 0.6), 0.5, crumple=0.015, matching=0),
    "red": Material((0.98, 1), (0.7, 0.9), (0.5, 0.8), 0.3),
}
# Of the items that are no kind of thing. Any other is painted like the walls.
BUILT_OF = {
    "floor": ("wood", "wood", "stone", "cloth"),
    "ceiling": ("white",),
    "door": ("wood", "white"),
    "window": ("white", "white", "glass", "metal"),
    "tree": ("green",),
    **dict.fromkeys(("stairs", "railing"), ("wood", "stone", "metal")),
    **dict.fromkeys(("skirting board", "blinds", "ceiling light"), ("white", "white", "wood", "dark")),
    **dict.fromkeys(("duct", "rack", "clutter", "ground", "facade"), ("metal", "stone")),
}
TRIMS = ("dark", "metal", "white", "wood", "any")  # What a thing's second and third colours are drawn from.


class Finish(NamedTuple):
    material: Material
    colours: list[tuple[float, float, float]]  # Its three tones, and the colour of its pattern.
    pattern: float  # How strongly that shows.
    grain: int  # Which of three sizes it has.


def finishes(dice: Dice, items: list[Item]) -> list[Finish]:
    """Copies of one thing look alike, and so do many of a room's things of one kind."""
    shared: dict[object, Finish] = {}
    is_matching: dict[str, bool] = {}
    found = []
    for item in items:
        name = item.material or dice.pick(*BUILT_OF.get(item.name, ("paint",)))
        kind, material = (
            name if name == "paint" else f"{name} wall" if item.name == "wall" else item.name,
            MATERIALS[name],
        )
        key = kind if is_matching.setdefault(kind, dice.chance(material.matching)) else id(item.parts)
        if key not in shared:
            main, *trims = (
                _colour(dice, MATERIALS[one]) for one in (name, *(dice.pick(*TRIMS) for _ in range(3)))
            )
            pattern = (
                dice(0.15, 1) * dice.chance(material.pattern) * (0.4 if name in ("paint", "wood") else 1)
            )
            shared[key] = Finish(
                material, [main, dice.pick(main, trims[0], trims[0]), *trims[1:]], pattern, dice.count(0, 2)
            )
        found.append(shared[key])
    return found


def albedo(
    dice: Dice, looks: list[Finish], tones: np.ndarray, samples: Samples, grains: np.ndarray
) -> np.ndarray:
    """(N, 3) from 0 to 1. `tones` (P,) are those of the parts, and `grains` (N, 3) fields of three sizes."""
    palettes = np.array([look.colours for look in looks], np.float32)
    own = dice.arrays.random((len(tones), 1)) * dice.arrays.uniform(0.55, 1, (len(tones), 3)) * 1.1
    tone = tones[samples.part, None]
    colours = np.where(tone < 0, own.astype(np.float32)[samples.part], palettes[samples.item, tone[:, 0]])
    strength, grain = (
        np.array([getattr(look, field) for look in looks])[samples.item] for field in ("pattern", "grain")
    )
    mixed = (strength * (3 * grains[np.arange(len(grain)), grain] - 0.6).clip(0, 1))[:, None].astype(
        np.float32
    )
    return colours + mixed * (palettes[samples.item, 3] - colours)


def _colour(dice: Dice, material: Material) -> tuple[float, float, float]:
    return colorsys.hsv_to_rgb(*(dice(*span) for span in material[:3]))  # type: ignore[misc]
