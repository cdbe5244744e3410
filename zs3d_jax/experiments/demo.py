"""Both pipelines on generated furniture and rooms, which need no download of data."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from zs3d_jax.api.functions import pretrained, train
from zs3d_jax.data import generated
from zs3d_jax.io.flags import preset_path
from zs3d_jax.io.outputs import atomic_path
from zs3d_jax.io.progress import log
from zs3d_jax.reporting.gallery import answers_view
from zs3d_jax.reporting.pages import write_page
from zs3d_jax.reporting.report import write_report

SHAPES_PER_CLASS, ROOMS = 80, 12  # A quarter of each are for testing.
EXAMPLES = ("cup", "sofa", "table", "wardrobe")  # The unseen classes of the split.
OFFERED = ("cup", "sofa", "table", "airplane", "piano")  # None fits the wardrobe.


def demo(out: Path, **flags: Any) -> Iterator[tuple[dict[str, Any], Path]]:
    """Yields each task's results and its page. A second call resumes."""
    writers = {
        "objects": lambda path: generated.write_shapes(path, SHAPES_PER_CLASS),
        "scenes": lambda path: generated.write_rooms(path, ROOMS, spacing=0.05),
    }
    _write_examples(out / "examples")
    for task, write in writers.items():
        data, page = out / "data" / f"{task}.h5", out / f"{task}.html"
        if not data.exists():
            log.info("Generating data for %s", task)
            write(data)
        results = train(data, out / task, flagfile=preset_path(f"{task}_demo"), **flags)
        write_report(out / task, page)
        yield results, page


def name_with_no_training(out: Path) -> tuple[list[dict[str, Any]], Path]:
    """The pretrained model's answers for the demo's example shapes, and their page."""
    model, page = pretrained().shapes, out / "no_training.html"
    files = [out / "examples" / "shapes" / f"{name}.xyz" for name in EXAMPLES]
    samples = model.samples(files, "z")
    answers = model.answer(samples, model.question(OFFERED))
    rows = [{"file": file.name, **vars(answer)} for file, answer in zip(files, answers, strict=True)]
    write_page(
        page, "Generated shapes, named with no training", answers_view(rows, [one.sample for one in samples])
    )
    return rows, page


def _write_examples(folder: Path) -> None:
    """Files to try `predict` on, which are in neither dataset."""
    random = np.random.default_rng(1)
    tables = {f"shapes/{name}.xyz": generated.make_shape(name, random, 1024) for name in EXAMPLES}
    room = generated.make_room(random, (5.0, 4.0, 2.6), 0.03)
    assert room.rgb is not None
    for name, table in (tables | {"room.xyz": np.hstack([room.xyz, room.rgb])}).items():
        if not (folder / name).exists():
            with atomic_path(folder / name) as temporary:
                np.savetxt(temporary, table, "%.4g")
