"""The tables and figures of the grids for scenes."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from zs3d_jax.evaluation import metrics
from zs3d_jax.reporting import plots, published
from zs3d_jax.reporting.comparing import by_protocol, by_settings, model_name, note, score
from zs3d_jax.reporting.folders import Cell, select
from zs3d_jax.reporting.plots import Plot
from zs3d_jax.reporting.protocol import NAMES_ONLY, describe
from zs3d_jax.reporting.run_tables import STRICT
from zs3d_jax.reporting.tables import Row, Score, Table, quoted_rows
from zs3d_jax.runs.record import read_record, read_samples

METHODS = {"supervised": "supervised", "baseline": "baseline", "pfnet": "PFNet"}
S3DIS = ("s3dis_10_2", "s3dis_8_4", "s3dis_6_6")
SCANNET = ("scannet_16_3", "scannet_13_6", "scannet_10_9")
HEADLINE = {"Z mACC": "unseen.macc", "HACC": "generalized.hacc"}
Z_COLUMNS = "Z: unseen points and names only; the other columns offer all names."
OUR_SPLITS = "The paper's unseen lists and test rooms are not available, so these splits are ours."
ODD_IOU = (
    "In two PFNet rows the paper has seen mIoU above seen mACC, which the standard definitions, used here, "
    "rule out; read its HIoU with that in mind."
)


def s3dis(cells: Sequence[Cell]) -> Iterator[Table | Plot]:
    yield from _methods(cells, "Scenes, Table 1: S3DIS", S3DIS, "IoU", ODD_IOU)


def scannet(cells: Sequence[Cell]) -> Iterator[Table | Plot]:
    yield from _methods(cells, "Scenes, Table 3: ScanNet", SCANNET, "VACC", "")


def regularizer(cells: Sequence[Cell]) -> Iterator[Table | Plot]:
    pfnet: dict[str, Any] = {"method": "pfnet", "vectors": "word2vec"}
    variants = {
        "without": (pfnet | {"beta": 0}, published.REGULARIZER["without"]),
        "with": (pfnet, published.REGULARIZER["with"]),
    }
    yield _ablation(cells, "Scenes, Table 2: the semantic regularizer", "regularizer", variants)


def vectors(cells: Sequence[Cell]) -> Iterator[Table | Plot]:
    variants = {
        f"{METHODS[method]}, {source}": ({"method": method, "vectors": source}, paper)
        for (method, source), paper in published.VECTORS.items()
    }
    yield _ablation(cells, "Scenes, Table 4: word vectors", "method", variants)


def synthetic_count(cells: Sequence[Cell]) -> Iterator[Table | Plot]:
    base = {"method": "pfnet", "split": S3DIS[0], "vectors": "word2vec"}
    by_count: dict[int, dict[int, Cell]] = {}
    for cell in cells:
        settings = dict(cell.settings)
        count = settings.pop("synthetic_unseen", None)
        if settings == base:
            count = count or read_record(cell.workdir)["config"]["synthetic_unseen"]
            by_count.setdefault(count, {})[cell.seed] = cell
    keys = {
        "Z mACC": "unseen.macc",
        "Z mIoU": "unseen.miou",
        "HACC": "generalized.hacc",
        "HIoU": "generalized.hiou",
    }
    used = [cell for seeds in by_count.values() for cell in seeds.values()]
    balanced, counts = by_count.pop(0, {}).values(), sorted(by_count)
    curves = {name: {n: score(by_count[n].values(), key) for n in counts} for name, key in keys.items()}
    rows = [Row([f"{n:,}"], [curve[n] for curve in curves.values()]) for n in counts]
    if balanced:
        rows.append(Row(["balanced on held-out classes"], [score(balanced, key) for key in keys.values()]))
    caveat = "These are test scores, so they do not choose the count. The paper gives only a plot."
    caveats = note(used, Z_COLUMNS, OUR_SPLITS, caveat)
    title = "Scenes, Figure 3: synthetic features for each unseen class"
    yield Table(title, ["features"], list(keys), rows, caveats)
    if counts:
        panels = {
            "unseen names only": {name: curves[name] for name in ("Z mACC", "Z mIoU")},
            "all names": {name: curves[name] for name in ("HACC", "HIoU")},
        }
        yield Plot(
            "Scenes, Figure 3: the synthetic-count curve",
            lambda figure: plots.curves(
                figure, panels, "synthetic features for each unseen class", "%", log=True
            ),
            note(used),
        )


def best(cells: Sequence[Cell]) -> Iterator[Table | Plot]:
    keys = metrics.HEADLINE["scenes"] | {"strict HIoU": "generalized.hiou_strict"}
    order = [*S3DIS, *SCANNET]
    groups = by_protocol(cell for cell in cells if "split" in cell.settings)
    for protocol, used in (groups or {NAMES_ONLY: []}).items():
        splits = {cell.settings["split"] for cell in used}
        rows = []
        for split in [split for split in order if split in splits] + sorted(splits - set(order)):
            for seeds in by_settings(cell for cell in used if cell.settings["split"] == split):
                labels = [split, model_name(seeds[0])]
                rows.append(Row(labels, [score(seeds, key) for key in keys.values()]))
            if protocol == NAMES_ONLY:
                rows += references(split)
        caveats = [Z_COLUMNS, STRICT, OUR_SPLITS if splits & set(order) else ""]
        if protocol == NAMES_ONLY and splits & published.SCENE_REFERENCES.keys():
            caveats.append(
                "3DGenZ and its successors read unseen training labels to count features; we do not."
            )
        if protocol == NAMES_ONLY and splits & set(S3DIS):
            caveats.append(ODD_IOU)
        if any(cell.settings.get("use_unlabelled") for cell in used):
            caveats.append(
                "Unlabelled points include clutter, so the scores that ignore clutter overrate these runs."
            )
        yield Table(
            f"Scenes, our method: {protocol}", ["split", "method"], list(keys), rows, note(used, *caveats)
        )


def references(split: str) -> list[Row]:
    """Other papers' scores on a split: Z mACC, HACC, HIoU and strict HIoU."""
    quoted: dict[str, Sequence[float | None]] = {
        name: (None, None, hiou, None) for name, hiou in published.SCENE_REFERENCES.get(split, {}).items()
    }
    if split in published.SCENES:
        paper = published.SCENES[split]["pfnet"]
        hiou = paper[5] if split in S3DIS else None
        quoted["PFNet (Liu et al., their split)"] = paper[0], paper[2], hiou, None
    return quoted_rows(quoted, split)


def _methods(
    cells: Sequence[Cell], title: str, splits: Sequence[str], second: str, caveat: str
) -> Iterator[Table | Plot]:
    keys = {f"Z m{metric}": f"unseen.m{metric.lower()}" for metric in ("ACC", second)}
    for metric in ("ACC", second):
        keys[f"H{metric}"] = f"generalized.h{metric.lower()}"
        keys |= {f"{side} m{metric}": f"generalized.m{metric.lower()}_{side}" for side in ("seen", "unseen")}
    rows: list[Row] = []
    used: list[Cell] = []
    for split in splits:
        for method, name in METHODS.items():
            seeds = select(cells, method=method, split=split, vectors="word2vec")
            scores = [
                Score() if method == "supervised" and key.startswith("unseen.") else score(seeds, key, paper)
                for key, paper in zip(keys.values(), published.SCENES[split][method], strict=True)
            ]
            rows.append(Row([_short(split), name], scores))
            used += seeds
    caveats = note(used, Z_COLUMNS, "Only the supervised rows read unseen labels.", OUR_SPLITS, caveat)
    yield Table(title, ["split", "method"], list(keys), rows, caveats)
    yield from _room(cells, splits)


def _ablation(
    cells: Sequence[Cell],
    title: str,
    label: str,
    variants: Mapping[str, tuple[Mapping[str, Any], Sequence[float]]],
) -> Table:
    rows: list[Row] = []
    used: list[Cell] = []
    for index, split in enumerate(S3DIS):
        for name, (settings, paper) in variants.items():
            seeds = select(cells, split=split, **settings)
            pairs = zip(HEADLINE.values(), paper[2 * index : 2 * index + 2], strict=True)
            rows.append(Row([_short(split), name], [score(seeds, key, value) for key, value in pairs]))
            used += seeds
    return Table(title, ["split", label], list(HEADLINE), rows, note(used, Z_COLUMNS, OUR_SPLITS))


def _room(cells: Sequence[Cell], splits: Sequence[str]) -> Iterator[Plot]:
    """The first split that has a sample room, with each method's first seed."""
    for split in splits:
        sampled = {
            METHODS[method]: (cell, samples)
            for method in ("baseline", "pfnet")
            for cell in select(cells, method=method, split=split, vectors="word2vec")[:1]
            if (samples := read_samples(cell.workdir))
        }
        if sampled:
            break
    else:
        return
    cell, room = next(iter(sampled.values()))
    panels = {"truth": room["truth"]} | {
        name: samples["prediction"]
        for name, (_, samples) in sampled.items()
        if np.array_equal(samples["xyz"], room["xyz"])
    }
    yield Plot(
        f"Scenes, Figure 1: a test room on {split}",
        lambda figure: plots.rooms(figure, room["xyz"], panels, cell.results["per_class"]),
        f"{room['name']}, without its ceiling and near walls. {describe([cell.results['protocol']])}",
    )


def _short(split: str) -> str:
    return "/".join(split.split("_")[1:])
