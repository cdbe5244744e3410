"""Name shapes, or label every point of a scan, with class names that you type."""

from collections.abc import Sequence

from zs3d_jax.cli.common import start_jax
from zs3d_jax.cli.predicting.options import Options
from zs3d_jax.io import flags


def run(arguments: Sequence[str]) -> None:
    options = flags.build(Options, flags.parse(arguments, Options), "workdir", "input")
    start_jax()
    from zs3d_jax.api.functions import load
    from zs3d_jax.cli.predicting import scans, shapes

    model = load(options.workdir, method=options.method)
    if "objects" in model.parts:
        shapes.predict(model.shapes, options)
    else:
        scans.predict(model.rooms, options)
