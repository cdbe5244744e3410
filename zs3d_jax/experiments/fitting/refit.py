"""Fits every section of `weights.json` again, each with the new weights of those before it."""

import itertools
import json
from collections.abc import Iterator

from zs3d_jax.api.examples import example_shapes
from zs3d_jax.api.functions import load, pretrained
from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.figures import figure_of, figure_points
from zs3d_jax.data.files import read_cloud
from zs3d_jax.experiments.development import ROOM_FOLDERS, SHAPE_FOLDERS, Development
from zs3d_jax.experiments.fitting.examples import fit_examples
from zs3d_jax.experiments.fitting.objects import fit_objects
from zs3d_jax.experiments.fitting.opening_weights import fit_opening_weights
from zs3d_jax.experiments.fitting.rooms import fit_rooms, pooled_rooms, single_rooms
from zs3d_jax.experiments.fitting.shapes import fit_joining, fit_shapes
from zs3d_jax.experiments.fitting.spreading import fit_spreading
from zs3d_jax.experiments.fitting.tags import fit_tags
from zs3d_jax.experiments.fitting.up import fit_up
from zs3d_jax.experiments.pairs import pairs_of
from zs3d_jax.experiments.scores.asking import Scan, scans_of
from zs3d_jax.features.drawing.views import POSE_POINTS
from zs3d_jax.io import outputs
from zs3d_jax.io.progress import log
from zs3d_jax.io.weights import WEIGHTS_FILE, Weights, fitted
from zs3d_jax.methods.pretrained.shapes import PicturePredictor
from zs3d_jax.runs.run import open_run

DECIMALS = 2  # More would only record one processor's rounding.


def refit(data: Development, workdir: str, parts: list[str]) -> dict[str, Weights]:
    """`parts` are `shapes`, `rooms` or both. Without `workdir`, a run on shapes, the weights for runs stay."""
    weights = fitted()  # Changed in place, so that the model takes each section as soon as it is fitted.
    for part in parts:
        for section, values in _shapes(data, workdir) if part == "shapes" else _rooms(data):
            weights[section] = {name: round(value, DECIMALS) for name, value in values.items()}
            log.info("Fitted %s.", section)
    outputs.write_text(WEIGHTS_FILE, json.dumps(weights, indent=1) + "\n")
    return weights


def _shapes(data: Development, workdir: str) -> Iterator[tuple[str, Weights]]:
    dataset, rows, _ = data.modelnet_rows
    meshes = (read_cloud(file) for files in example_shapes(data.path("psb")).values() for file in files)
    figures = itertools.chain(
        map(dataset.figure, rows), (figure_of(mesh, SHAPE_FOLDERS["psb"]) for mesh in meshes)
    )
    yield "up_signs", fit_up([figure_points(figure, POSE_POINTS) for figure in figures])
    model = pretrained().shapes
    collections = [*(data.shapes(model, folder) for folder in SHAPE_FOLDERS), data.modelnet(model)]
    assert isinstance(model.predictor, PicturePredictor)
    tags = fit_tags(model.predictor, collections, list(pairs_of(model, data)))
    yield "shapes", fit_shapes(model, collections, hinted=collections[-1]) | tags
    model = pretrained().shapes
    yield "picture_examples", fit_examples(model, collections)
    if workdir:
        yield "run_with_pictures", fit_joining(model, open_run(workdir))
        run = load(workdir, use_pictures=False).shapes
        yield "run_examples", fit_examples(run, [data.shapes(run, *pair) for pair in SHAPE_FOLDERS.items()])


def _rooms(data: Development) -> Iterator[tuple[str, Weights]]:
    model = pretrained().rooms
    offices, homes, named = (scans_of(model, data.rooms(folder), folder) for folder in ROOM_FOLDERS)
    grey = (
        scans_of(
            model, (scan.room._replace(cloud=Cloud(scan.room.cloud.xyz)) for scan in scans), "without colour"
        )
        for scans in (offices, homes)
    )
    sets = [*map(pooled_rooms, (offices, homes, *grey)), pooled_rooms(offices, hints="s3dis")]
    yield "rooms", fit_rooms([*sets, *single_rooms(named, hides=False), *single_rooms(named, hides=True)])
    model = pretrained().rooms
    yield "objects", fit_objects(Scan(model, scan.room, scan.building) for scan in homes + named)
    yield (
        "openings",
        fit_opening_weights(Scan(model, scan.room, scan.building) for scan in offices + homes + named),
    )
    yield "clicks", fit_spreading(Scan(model, scan.room, scan.building) for scan in offices + homes + named)
