"""Fits every section of `weights.json` again."""

import json

from zs3d_jax.api.functions import load, pretrained
from zs3d_jax.experiments.development import SHAPE_FOLDERS, Development
from zs3d_jax.experiments.fitting.examples import fit_examples
from zs3d_jax.io import outputs
from zs3d_jax.io.weights import WEIGHTS_FILE, Weights, fitted


def refit(data: Development, workdir: str) -> dict[str, Weights]:
    """`workdir` is a run trained on shapes. Without it, the weights for runs stay as they are."""
    weights, model = dict(fitted()), pretrained().shapes
    collections = [*(data.shapes(model, folder) for folder in SHAPE_FOLDERS), data.modelnet(model)]
    weights["picture_examples"] = fit_examples(model, collections)
    if workdir:
        run = load(workdir, use_pictures=False).shapes
        weights["run_examples"] = fit_examples(
            run, [data.shapes(run, *pair) for pair in SHAPE_FOLDERS.items()]
        )
    outputs.write_text(WEIGHTS_FILE, json.dumps(weights, indent=1) + "\n")
    return weights
