"""The published datasets' classes and sizes, so that scores carry an honest name."""

from collections.abc import Sequence
from pathlib import Path

from zs3d_jax.data.store import About
from zs3d_jax.io.names import name_key


def _names(text: str) -> tuple[str, ...]:
    return tuple(text.split())


MODELNET40 = _names(
    "airplane bathtub bed bench bookshelf bottle bowl car chair cone cup curtain desk door dresser "
    "flower_pot glass_box guitar keyboard lamp laptop mantel monitor night_stand person piano plant radio "
    "range_hood sink sofa stairs stool table tent toilet tv_stand vase wardrobe xbox"
)
MODELNET10 = _names("bathtub bed chair desk dresser monitor night_stand sofa table toilet")
MCGILL = _names(
    "airplane ant bird chair crab cup dinosaur dolphin fish hand human octopus pliers quadruped snake "
    "spectacle spider table teddy"
)
SHREC11 = _names(
    "alien ants armadillo bird1 bird2 camel cat centaur dino_ske dinosaur dog1 dog2 flamingo glasses gorilla "
    "hand horse lamp laptop man myScissor octopus pliers rabbit santa shark snake spiders two_balls woman"
)
SCANOBJECTNN = _names("bag bin box cabinet chair desk display door shelf table bed pillow sink sofa toilet")
S3DIS = _names("ceiling floor wall beam column window door table chair sofa bookcase board clutter")
SCANNET = _names(
    "wall floor cabinet bed chair sofa table door window bookshelf picture counter desk curtain refrigerator "
    "shower_curtain toilet sink bathtub otherfurniture"
)
SCANNET_NYU40_IDS = (1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 14, 16, 24, 28, 33, 34, 36, 39)

# name, classes, shapes, default split
SHAPE_SETS = (
    ("ModelNet40", MODELNET40, 12311, "modelnet10"),
    ("ModelNet10", MODELNET10, 4899, "modelnet10"),
    ("McGill", MCGILL, 457, "mcgill"),
    ("SHREC2011", SHREC11, 600, "shrec11"),
)


def sized_name(name: str, count: int, full: int, items: str) -> str:
    if count < full:
        return f"{name} subset ({count:,} of {full:,} {items})"
    return name if count == full else f"{name} with additions ({count:,} {items}, not {full:,})"


def about_shapes(folder: Path, classes: Sequence[str], count: int) -> About:
    """A published set is known by its classes, since layouts are shared."""
    for name, known, full, split in SHAPE_SETS:
        if set(map(name_key, classes)) == set(map(name_key, known)):
            return About(sized_name(name, count, full, "shapes"), split, False, tuple(classes))
    return About(folder.name, None, False, tuple(classes))


def about_s3dis(count: int, name: str = "S3DIS") -> About:
    return About(sized_name(name, count, 272, "rooms"), "s3dis_10_2", False, S3DIS)


def about_scannet(count: int) -> About:
    return About(sized_name("ScanNet v2", count, 1513, "scans"), "scannet_16_3", False, SCANNET)
