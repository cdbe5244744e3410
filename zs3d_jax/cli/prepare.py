"""Convert a dataset to one HDF5 file, and summarise its classes."""

import dataclasses
from collections.abc import Sequence

from zs3d_jax.io import flags
from zs3d_jax.io.settings import Settings, setting, units_setting, up_axis_setting


@dataclasses.dataclass(frozen=True)
class Options(Settings):
    source: str = setting("", "A dataset's folder, or `modelnet40` to download it.")
    out: str = setting("", "The file to write, such as data.h5.")
    up_axis: str = up_axis_setting()
    units: str = units_setting()


def run(arguments: Sequence[str]) -> None:
    options = flags.build(Options, flags.parse(arguments, Options), "source", "out")
    from zs3d_jax.data.datasets import prepare, summary
    from zs3d_jax.io.downloads import dataset_path

    source = dataset_path(options.source)
    print(summary(prepare(source, options.out, up_axis=options.up_axis or None, units=options.units or None)))
