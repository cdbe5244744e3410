"""What the report of one run shows."""

from collections.abc import Iterator

import numpy as np

from zs3d_jax.reporting import folders, gallery, plots, viewer
from zs3d_jax.reporting.formats import Document
from zs3d_jax.reporting.plots import Plot
from zs3d_jax.reporting.run_tables import PER_CLASS, Results, per_class_table, scores_table, side_names
from zs3d_jax.reporting.tables import Table
from zs3d_jax.runs.record import read_results, read_samples
from zs3d_jax.runtime.workdir import Workdir


def run_document(workdir: Workdir, with_pictures: bool) -> Document:
    results = read_results(workdir)
    scores, each_class = scores_table(results), per_class_table(results)
    title = f"Run {workdir.path.name}" + (" (generated data)" if results["protocol"].get("generated") else "")
    if not with_pictures:
        return Document(title, [scores, each_class])
    parts: list[Table | Plot] = [scores, *_plots(workdir, results), each_class]
    return Document(title, parts, scores.note, _samples(workdir, results))


def _plots(workdir: Workdir, results: Results) -> Iterator[Plot]:
    classes, sides = results["per_class"], side_names(results)
    first = next(iter(classes.values()))
    columns = {
        key: PER_CLASS[key] for key in ("accuracy", "generalized_acc", "generalized_iou") if key in first
    }
    yield Plot("Accuracy on each class", lambda figure: plots.class_bars(figure, classes, columns, sides))
    yield Plot(
        "Confusion, given all names",
        lambda figure: plots.confusion(figure, np.array(results["confusion"]["generalized"]), classes),
        f"Orange names are {sides[False]}.",
    )
    if "curve" in results:
        yield Plot(
            "Seen against unseen accuracy",
            lambda figure: plots.seen_against_unseen(figure, {"": results["curve"]}),
            f"As a constant is added to the unseen names' scores. The area is {results['generalized']['ausuc']:.1f}.",
        )
    if histories := folders.read_histories(workdir):
        yield Plot("Training", lambda figure: plots.training(figure, histories))


def _samples(workdir: Workdir, results: Results) -> viewer.View | None:
    samples = read_samples(workdir)
    if samples is None or not len(samples["truth"]):
        return None
    zero_shot = not results["protocol"]["unseen_labels"]
    names = [*results["per_class"], "other"]
    unseen = [zero_shot and not row["seen"] for row in results["per_class"].values()] + [False]
    if "xyz" not in samples:
        return gallery.samples_view(samples, names, unseen)
    answers = samples["prediction"], samples.get("confidence"), names, unseen
    view = viewer.scan_view(samples["xyz"], *answers, samples["truth"], samples.get("rgb"))
    return view | {"note": f"Test room {samples['name']}. {view['note']}"}
