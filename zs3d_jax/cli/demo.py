"""Train and score both tasks on generated data, then name shapes with no training."""

import dataclasses
import shlex
from collections.abc import Sequence
from pathlib import Path

from zs3d_jax.cli.common import print_results, start_jax
from zs3d_jax.io import flags
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.progress import log
from zs3d_jax.io.settings import Settings, setting


@dataclasses.dataclass(frozen=True)
class Options(Settings):
    out: str = setting("runs/demo", "A folder for the data, the runs and the pages.")
    vectors: str = setting("minilm", "As for train. This default is the smaller download.")
    max_steps: int = setting(0, "Caps the steps of every stage; 0 for no cap.", least=0)


def run(arguments: Sequence[str]) -> None:
    options = flags.build(Options, flags.parse(arguments, Options), "out")
    start_jax()
    from zs3d_jax.experiments.demo import OFFERED, demo, name_with_no_training
    from zs3d_jax.reporting.text import predictions_text
    from zs3d_jax.runtime.devices import split_cpu

    split_cpu()
    out, pages = Path(options.out).expanduser(), []
    for results, page in demo(out, vectors=options.vectors, max_steps=options.max_steps):
        print_results(results, as_json=False)
        print()
        pages.append(page)
    print("These scores are on generated data, and say nothing of real scans. Try names of your own:")
    for task, source, names in (
        ("objects", "shapes", "cup,sofa,table,wardrobe,piano"),
        ("scenes", "room.xyz", "table,sofa"),
    ):
        given = {
            "workdir": out / task,
            "input": out / "examples" / source,
            "classes": names,
            "html": out / f"my_{task}.html",
        }
        print("  zs3d predict", *(f"--{flag}={shlex.quote(str(value))}" for flag, value in given.items()))
    print("\nThe pretrained model needs no training, and can answer `other`. Its first use downloads 815 MB.")
    try:
        rows, page = name_with_no_training(out)
    except InputError as error:  # Without the download, all of the above still stands.
        log.warning("%s", error)
    else:
        shapes = shlex.quote(str(out / "examples" / "shapes"))
        print(f"  zs3d predict --task=objects --input={shapes} --up_axis=z --classes={','.join(OFFERED)}\n")
        print(predictions_text(rows, with_match=True))
        pages.append(page)
    print("\nOpen", " and ".join(map(str, pages)))
