"""The tables and figures of the grids for objects."""

from collections.abc import Iterator, Sequence

from zs3d_jax.evaluation import metrics
from zs3d_jax.reporting import folders, plots, published
from zs3d_jax.reporting.comparing import by_protocol, by_settings, model_name, note, results_on, score
from zs3d_jax.reporting.folders import Cell, select
from zs3d_jax.reporting.plots import Plot
from zs3d_jax.reporting.protocol import NAMES_ONLY
from zs3d_jax.reporting.tables import Row, Score, Table, quoted_rows

TITLES = ("PointNet + max", "PointNet + NetVLAD", "EdgeConv + max", "EdgeConv + NetVLAD")
NETWORKS = dict(zip(TITLES, published.NETWORKS, strict=True))
HEADS = {
    "basic": ("basic", "word2vec"),
    "word2vec": ("conse", "word2vec"),
    "GloVe": ("conse", "glove"),
    "both": ("conse", "word2vec+glove"),
    "40 classes": ("supervised", "word2vec"),
}
DATASETS = {
    "modelnet10": "ModelNet10",
    "mcgill": "McGill",
    "shrec2015": "SHREC2015",
    "shrec11": "SHREC2011 (stand-in)",
}
CAVEATS = {
    "modelnet10": "The paper's text gives 28.9 for its best cell, and its table 28.0.",
    "shrec11": "A stand-in with other shapes and fewer classes: not comparable with the paper's SHREC2015.",
}


def table1(cells: Sequence[Cell]) -> Iterator[Table | Plot]:
    heads = ("basic", "word2vec", "GloVe", "both")
    used = [cell for network in NETWORKS for head in heads for cell in _model(cells, network, head)]
    for split in _splits(used):
        paper = published.UNSEEN_TOP1.get(split, [[None] * 4] * 4)
        rows = []
        for network, row in zip(NETWORKS, paper, strict=True):
            models = (_model(cells, network, head) for head in heads)
            scores = [score(m, "unseen.top1", p, split) for m, p in zip(models, row, strict=True)]
            rows.append(Row([network], scores))
        caveat = "The paper picks T on the test set; ours is fixed beforehand."
        title = f"Objects, Table 1: unseen top-1 on {DATASETS.get(split, split)}"
        yield Table(title, ["network"], heads, rows, note(used, caveat, CAVEATS.get(split, ""), split=split))
    yield from _per_class(cells)
    if first := next((cell for cell in used if cell.settings["vectors"] == "word2vec"), None):
        yield Plot(
            "Objects, Figure 3: t-SNE of the word2vec class vectors",
            lambda figure: plots.class_map(
                figure, folders.read_class_vectors(first.workdir), first.results["per_class"]
            ),
        )


def table2(cells: Sequence[Cell]) -> Iterator[Table | Plot]:
    keys = {"40 classes": "all.top1", "basic": "seen.top1", "word2vec": "seen.top1", "GloVe": "seen.top1"}
    rows = [
        Row([network], [score(_model(cells, network, h), keys[h], p) for h, p in zip(keys, row, strict=True)])
        for network, row in zip(NETWORKS, published.SEEN_TOP1, strict=True)
    ]
    used = [cell for network in NETWORKS for head in keys for cell in _model(cells, network, head)]
    caveat = (
        "The first column is the basic head trained on all 40 classes; the others are on the 30 seen ones."
    )
    yield Table("Objects, Table 2: seen top-1", ["network"], list(keys), rows, note(used, caveat))


def top_t(cells: Sequence[Cell]) -> Iterator[Table | Plot]:
    models = {network: _model(cells, network, "word2vec") for network in NETWORKS}
    used = [cell for seeds in models.values() for cell in seeds]
    caveat = (
        "ConSE with word2vec. These are test scores, so they do not choose T. The paper gives only a plot."
    )
    panels = {}
    for split in _splits(used):
        counts = sorted({int(t) for results in results_on(used, split) for t in results.get("top_t", ())})
        curves = {
            network: {t: score(seeds, f"top_t.{t}", split=split) for t in counts}
            for network, seeds in models.items()
            if results_on(seeds, split)
        }
        listed = [t for t in counts if t == 1 or t % 5 == 0 or len(counts) < 9]
        rows = [Row([network], [curve[t] for t in listed]) for network, curve in curves.items()]
        name = DATASETS.get(split, split)
        yield Table(
            f"Objects, Figure 5: unseen top-1 on {name} as T varies",
            ["network"],
            [f"T={t}" for t in listed],
            rows,
            note(used, caveat, CAVEATS["shrec11"] * (split == "shrec11"), split=split),
        )
        if counts:
            panels[name] = curves
    if panels:
        yield Plot(
            "Objects, Figure 5: the T curve",
            lambda figure: plots.curves(figure, panels, "T, the seen classes combined", "unseen top-1 (%)"),
            note(used, caveat),
        )


def best(cells: Sequence[Cell]) -> Iterator[Table | Plot]:
    keys = metrics.HEADLINE["objects"] | {
        "seen mACC": "generalized.macc_seen",
        "unseen mACC": "generalized.macc_unseen",
    }
    groups = by_protocol(cell for cell in cells if cell.results["protocol"]["task"] == "objects")
    for protocol, used in (groups or {NAMES_ONLY: []}).items():
        for split in _splits(used):
            rows = [
                Row([model_name(seeds[0])], [score(seeds, key, split=split) for key in keys.values()])
                for seeds in by_settings(used)
            ]
            if protocol == NAMES_ONLY and split == "modelnet10":
                references = published.OBJECT_REFERENCES.items()
                rows += quoted_rows({name: (*values, None, None) for name, values in references})
            caveat = "The first column offers unseen names only; the others offer all names."
            yield Table(
                f"Objects on {DATASETS.get(split, split)}, our method: {protocol}",
                ["method"],
                list(keys),
                rows,
                note(used, caveat, CAVEATS["shrec11"] * (split == "shrec11"), split=split),
            )


def _per_class(cells: Sequence[Cell]) -> Iterator[Plot]:
    models = {network: seeds for network in NETWORKS if (seeds := _model(cells, network, "word2vec"))}
    used = [cell for seeds in models.values() for cell in seeds]
    if not used:
        return
    results = used[0].results
    names = [name for name, row in results["per_class"].items() if not row["seen"] and row["count"]]
    chance = results["chance"]["unseen"]
    bars = {
        network: [
            Score([c.results["per_class"][name]["accuracy"] for c in seeds], chance=chance) for name in names
        ]
        for network, seeds in models.items()
    }
    yield Plot(
        "Objects, Figure 4: accuracy on each unseen class",
        lambda figure: plots.grouped_bars(figure, names, bars, "accuracy (%)"),
        note(used, "ConSE with word2vec."),
    )


def _model(cells: Sequence[Cell], network: str, head: str) -> Sequence[Cell]:
    (encoder, pooling), (method, vectors) = NETWORKS[network], HEADS[head]
    return select(cells, method=method, encoder=encoder, pooling=pooling, vectors=vectors)


def _splits(cells: Sequence[Cell]) -> list[str]:
    """Those that were scored: the training split first, then the other datasets."""
    own = [cell.results["protocol"]["split"] for cell in cells] or ["modelnet10"]
    return list(dict.fromkeys([*own, *sorted(split for cell in cells for split in cell.elsewhere)]))
