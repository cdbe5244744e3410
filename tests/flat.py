"""Two rooms whose walls and openings are known. Each point's red holds its class."""

import numpy as np

from tests.buildings import box, sheet
from zs3d_jax import Cloud, Model, Predictor
from zs3d_jax.methods.predictors import for_task
from zs3d_jax.semantics.vocabulary import Naming

AWKWARD = "$a$ <b>%%d^J\\P"
CLASSES = ["floor", "ceiling", "wall", "door", "window", "wardrobe", "column", AWKWARD]
SPACING, TOP, THICKNESS = 0.04, 2.6, 0.14
ROOMS = [((0, 0), (4, 3.5)), ((4 + THICKNESS, 0), (8, 3.5))]
# The name, the centre, the width, the height and the sill. Glass is a hole, and the inner door stands open.
OPENINGS = [
    ("door", (4.07, 1.0, 1.025), 0.8, 2.05, 0),
    ("door", (6.45, 3.5, 1.025), 0.9, 2.05, 0),
    ("window", (1.7, 0, 1.5), 1.4, 1.2, 0.9),
    ("window", (6.0, 0, 1.55), 1.0, 1.1, 1.0),
]
HOLES = [
    ((3.9, 0.6, 0.02), (4.3, 1.4, 2.05)),
    ((6, 3.4, 0.02), (6.9, 3.6, 2.05)),
    ((1, -0.1, 0.9), (2.4, 0.1, 2.1)),
    ((5.5, -0.1, 1), (6.5, 0.1, 2.1)),
]
WARDROBE = ((1, 2.9, 0), (2, 3.55, 2.05))  # It hides a part of the wall that is the size of a door.


def outside(xyz, *boxes):
    return xyz[np.all([((xyz < low) | (xyz > high)).any(1) for low, high in boxes], 0)]


def parts():
    for (left, front), (right, back) in ROOMS:
        for name, z in (("floor", 0), ("ceiling", TOP)):
            yield name, sheet((left, front, z), (right - left, 0, 0), (0, back - front, 0), SPACING)
        walls = box((left, front, 0), (right, back, TOP), SPACING, ["-z", "+z"])
        yield "wall", outside(walls, *HOLES, WARDROBE)
    yield "wall", box((4, 0.6, 0), (4 + THICKNESS, 1.4, 2.05), SPACING, ["-x", "+x"])
    yield "door", box((4.16, 0.56, 0.02), (4.95, 0.6, 2.03), SPACING)
    yield "door", box((6, 3.5, 0), (6.9, 3.56, 2.05), SPACING, ["-y"])
    for (left, _, low), (right, _, high) in HOLES[2:]:
        yield "wall", box((left, -0.18, low), (right, 0, high), SPACING, ["-y", "+y"])
    yield "wardrobe", box(WARDROBE[0], (2, 3.5, 2.05), SPACING, ["-z", "+y"])
    yield "column", box((6.3, 1.6, 0), (6.65, 1.95, TOP), SPACING, ["-z", "+z"])
    yield AWKWARD, box((1, 1.2, 0), (2.6, 2, 0.7), SPACING, ["-z"])


def flat(*more):
    names, points = zip(*parts(), *more, strict=True)
    labels = np.repeat([CLASSES.index(name) for name in names], list(map(len, points)))
    return Cloud(
        np.vstack(points), np.column_stack([128 + labels, 128 + 0 * labels, 128 + 0 * labels]).astype("u1")
    )


class ColourReader(Predictor):
    def describe(self, room):
        return {"features": room.rgb[:, 0] - 128}

    def score(self, description, vocabulary):
        return 9 * np.eye(len(vocabulary) + 1)[description["features"]]


def colour_model():
    return Model({"scenes": lambda: (for_task(ColourReader(), "scenes"), Naming("scenes"))})


def labelled(cloud, **frame):
    return colour_model().segment(cloud, CLASSES, **{"up_axis": "z", "units": "m"} | frame)
