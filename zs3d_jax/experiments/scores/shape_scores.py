"""The tables of shapes. docs/scores.md describes each protocol."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from zs3d_jax.api.functions import load_dataset, load_split
from zs3d_jax.api.shapes import ShapeModel
from zs3d_jax.data import generated
from zs3d_jax.data.axes import TURNS, to_z_up
from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.files import read_cloud
from zs3d_jax.data.store import Shapes
from zs3d_jax.evaluation.protocol import EvaluationSet
from zs3d_jax.experiments.development import SHAPE_FOLDERS, SHAPE_UNITS, WRONG_UNITS, Development
from zs3d_jax.experiments.pairs import PAIRED, pairs_of
from zs3d_jax.experiments.scores.asking import Collection, score_names
from zs3d_jax.experiments.scores.tables import Row, Table
from zs3d_jax.io.progress import track
from zs3d_jax.methods.predictors import Measured
from zs3d_jax.semantics.catalogue import things_named
from zs3d_jax.semantics.vocabulary import OTHER

# The titles of columns that several tables have.
ALWAYS_NAMED, WITH_OTHER, UNLISTED = "always a name", "with `other`", "unlisted called `other`"

SURE = 0.8  # A `match` that a user would trust.
DRAWS = 20  # Of random names or examples. Their answers are pooled.
TURNED_STRIDE = 4  # Turned meshes are drawn again, so only one in so many is. PSB has four of each name.

# Which of PSB's classes each broad name covers. This is model-labelled.
BROAD_NAMES = {
    "furniture": "bed, chair, desk, shelves, sofa, stool, table",
    "animal": "bee, cat, dolphin, dragon, duck, pig, shark, spider, tyrannosaurus",
    "vehicle": "airliner, airship, bicycle, biplane, car, fighter jet, helicopter, military tank, pickup truck, "
    "sailboat, ship, space shuttle, train",
    "building": "castle, house, lighthouse",
    "tool": "screwdriver, wrench",
}

# Examples beside a short list of names. A draw shows the effect of only one or two shapes, so it takes many.
EXAMPLE_DRAWS, LISTED_NAMES = 200, 8
PART_NUMBER, PART_NUMBER_EXAMPLES = "4711", 2

MODELNET_EXAMPLES_PER_CLASS = 3
MODELNET40_SHAPES_PER_CLASS = 10  # Of the 30 classes outside ModelNet10. All of them would double the cost.
GENERATED_POINTS = 1024  # As many as a shape of ModelNet has.
GENERATED_SHAPES_PER_CLASS = 2  # With the generated rooms, this fits in a minute of one core.


def psb(model: ShapeModel, data: Development) -> Table:
    files, shapes = _folder(model, data, "psb")
    quarter, random = len(shapes.names) // 4, np.random.default_rng(0)
    truth, labels = [], []
    for _ in range(DRAWS):
        names = random.choice(shapes.names, quarter, replace=False).tolist()
        truth.append(np.where(np.isin(shapes.truth, names), shapes.truth, OTHER))
        labels.append(shapes.labels(names))
    listed = score_names(np.concatenate(truth), np.concatenate(labels), shapes.names)

    some = shapes.only(np.arange(0, len(files), TURNED_STRIDE))
    clouds = [_turned(read_cloud(file), random.choice(list(TURNS))) for file in files[::TURNED_STRIDE]]
    turned = Collection(model, model.samples(clouds, None, "Turned meshes"), some.truth)
    row = _row("PSB", shapes)
    return {
        row: _from_names(shapes),
        row._replace(names=f"a random {quarter}"): {WITH_OTHER: listed.top1, UNLISTED: listed.other_recall},
        _row("PSB, a sample", some): {ALWAYS_NAMED: some.scores(allow_other=False).top1},
        _row("PSB, that sample turned", turned): {ALWAYS_NAMED: turned.scores(allow_other=False).top1},
    }


def library(model: ShapeModel, data: Development) -> Table:
    sources = [
        f"coloured/{folder.name}" for folder in sorted(data.path("coloured").iterdir()) if folder.is_dir()
    ]
    coloured = _folder(model, data, *sources)[1]
    table = {_row("`coloured`", coloured): _from_names(coloured)}
    worlds: list[tuple[str, str | None]] = [
        (name, None) for name in SHAPE_FOLDERS if name.startswith("library/")
    ]
    for folder, up_axis in [*worlds, ("library/aerial", "z")]:
        files, shapes = _folder(model, data, folder, up_axis=up_axis)
        row = _row(f"`{folder}`", shapes, "pictures, up axis" if up_axis else "pictures")
        table[row] = _from_names(shapes)
        if len(files) >= 2 * len(shapes.names):  # Otherwise too few shapes are left to score.
            table[row]["the rest, from 1 example"] = _from_one_example(shapes, files, up_axis)
    return table


def catalogued(model: ShapeModel, data: Development) -> Table:
    """The library as one would catalogue it: with no names, with its units, and with wrong ones."""
    table: Table = {}
    for folder in (name for name in SHAPE_FOLDERS if name.startswith("library/")):
        shapes = _folder(model, data, folder)[1]
        answers = shapes.answers(shapes.names)
        sure = [
            one.label == name for one, name in zip(answers, shapes.truth, strict=True) if one.match > SURE
        ]
        unnamed = model.answer(shapes.samples, model.question(None))
        own = table[_row(f"`{folder}`", shapes)] = {
            f"`match` over {SURE}": 100 * len(sure) / len(answers),
            "of those, right": 100 * sum(sure) / max(len(sure), 1),
            "no names": 100
            * np.mean([_is_fair(one.label, name) for one, name in zip(unnamed, shapes.truth, strict=True)]),
        }
        known = [one.given(SHAPE_UNITS.get(folder)) for one in shapes.samples]
        for title, factors in (("with its unit", [1]), ("with a wrong unit", WRONG_UNITS)):
            scaled = [
                Measured(sample, one._replace(diagonal=one.diagonal * by))
                for by in factors
                for sample, one in known
            ]
            own[title] = Collection(model, scaled, np.tile(shapes.truth, len(factors))).scores().top1
    return table


def tags(model: ShapeModel, data: Development) -> Table:
    table: Table = {}
    for folder, (description, own, names) in zip(PAIRED, pairs_of(model, data, seed=1), strict=True):
        is_tagged = model.predictor.tag_probabilities(description, names) > 0.5
        is_true = np.array([np.isin(names, two) for two in own])
        table[
            Row(f"pairs from `{folder}`, {len(own)}", "development", f"its {len(names)}", "pictures, up axis")
        ] = {
            "true tags given": 100 * is_tagged[is_true].mean(),
            "false tags given ↓": 100 * is_tagged[~is_true].mean(),
        }
    return table


def _is_fair(label: str, name: str) -> bool:
    """Whether the catalogue's `label` is the thing of that name, a kind of it, or what it is a kind of."""
    given, true = things_named(label), things_named(name)
    return any(a in b.lineage or b in a.lineage for a in given for b in true)


def broad_names(model: ShapeModel, data: Development) -> Table:
    shapes, names = _folder(model, data, "psb")[1], list(BROAD_NAMES)
    covering = {kind: name for name, kinds in BROAD_NAMES.items() for kind in kinds.split(", ")}
    scores = score_names([covering.get(name, OTHER) for name in shapes.truth], shapes.labels(names), names)
    row = _row("PSB", shapes)._replace(names=f"these {len(names)}")
    return {row: scores.recalls | {UNLISTED: scores.other_recall}}


def examples(model: ShapeModel, data: Development) -> Table:
    (files, shapes), random = _folder(model, data, "psb"), np.random.default_rng(0)
    draws: dict[str, list[tuple[np.ndarray, np.ndarray, np.ndarray]]] = {}

    def ask(setting: str, label: str, rows: np.ndarray, truth: np.ndarray, before: np.ndarray) -> None:
        """Keeps the truth, the labels from names and the labels with the examples, of all the other shapes."""
        after = shapes.labels(names, examples={label: [files[row] for row in rows]})
        truth, before, after = (np.delete(array, rows) for array in (truth, before, after))
        draws.setdefault(setting, []).append((truth, before, after))

    numbered = f"{PART_NUMBER_EXAMPLES} examples under a part number"
    for _ in track(range(EXAMPLE_DRAWS), "Draws of examples"):
        part, *names = random.choice(shapes.names, LISTED_NAMES + 1, replace=False).tolist()
        truth, before = np.where(np.isin(shapes.truth, names), shapes.truth, OTHER), shapes.labels(names)
        of_part = random.choice(np.flatnonzero(shapes.truth == part), PART_NUMBER_EXAMPLES, replace=False)
        ask(numbered, PART_NUMBER, of_part, np.where(shapes.truth == part, PART_NUMBER, truth), before)
        for setting, allowed in (
            ("1 example of `other`", truth == OTHER),
            ("1 example of `other` that had been given a name", (truth == OTHER) & (before != OTHER)),
        ):
            if allowed.any():
                ask(setting, OTHER, random.choice(np.flatnonzero(allowed), 1), truth, before)

    table: Table = {}
    for setting, parts in draws.items():
        truth, before, after = map(np.concatenate, zip(*parts, strict=True))
        row = _row("PSB", shapes, f"pictures, {setting}")._replace(names=f"a random {LISTED_NAMES}")
        were_right = before == truth
        table[row] = {
            "right names kept": score_names(truth[were_right], after[were_right], shapes.names).top1,
            UNLISTED: score_names(truth, after, [*shapes.names, PART_NUMBER]).other_recall,
        }
        if setting == numbered:
            strays = np.sum((after == PART_NUMBER) & (truth != PART_NUMBER))
            table[row]["the part's others found"] = score_names(truth, after, [PART_NUMBER]).top1
            table[row]["unlike shapes taken, in 10 draws ↓"] = 10 * strays / len(parts)
    return table


def modelnet(model: ShapeModel, data: Development) -> Table:
    dataset, rows, _ = data.modelnet_rows
    test = dataclasses.replace(EvaluationSet.of(dataset, load_split(dataset)), items=rows)
    return _dataset_table(model, test, "ModelNet's seen classes", "training", "top1", with_examples=True)


def test_shapes(model: ShapeModel, data: Development) -> Table:
    dataset, mcgill = (load_dataset(data.path(folder)) for folder in ("modelnet40", "mcgill"))
    assert isinstance(dataset, Shapes)
    test, random = EvaluationSet.of(dataset, load_split(dataset)), np.random.default_rng(0)
    truth = test.table[dataset.labels[test.items]]
    of_ten = np.flatnonzero(truth >= len(test.seen))
    of_thirty = [
        random.permutation(np.flatnonzero(truth == label))[:MODELNET40_SHAPES_PER_CLASS]
        for label in range(len(test.seen))
    ]
    subset = test.only(np.concatenate([of_ten, *of_thirty]))
    figurines = _dataset_shapes(model, EvaluationSet.of(mcgill, load_split(mcgill)))
    return {
        **_dataset_table(model, test.only(of_ten), "ModelNet10", "test", "top1", with_examples=True),
        **_dataset_table(model, subset, "ModelNet40 subset", "test", "macc", with_examples=False),
        _row("McGill, model-labelled", figurines, split="test"): {
            "top-1": figurines.scores(allow_other=False).top1
        },
    }


def generated_shapes(model: ShapeModel) -> Table:
    """With so few shapes, one changed label would be three points. Mean probabilities move smoothly."""
    random, names = np.random.default_rng(1), list(generated.SHAPE_CLASSES)
    truth = names * GENERATED_SHAPES_PER_CLASS
    points = [generated.make_shape(name, random, GENERATED_POINTS) for name in truth]
    shapes = Collection(model, model.samples(points, "z"), np.array(truth))
    answers = list(zip(shapes.answers(names), truth, strict=True))
    return {
        _row("generated furniture", shapes, "pictures, up axis", "generated"): {
            "the right name's score": 100 * np.mean([answer.scores[name] for answer, name in answers]),
            "`match` of right answers": 100
            * np.mean([answer.match * (answer.label == name) for answer, name in answers]),
        }
    }


def _folder(
    model: ShapeModel, data: Development, *folders: str, up_axis: str | None = None
) -> tuple[list[Path], Collection]:
    files, names = data.shape_files(*folders)
    return files, Collection(model, model.samples(files, up_axis, folders[0]), names)


def _row(
    title: str, shapes: Collection, side_information: str = "pictures", split: str = "development"
) -> Row:
    return Row(f"{title}, {len(shapes.truth)} shapes", split, f"its {len(shapes.names)}", side_information)


def _from_names(shapes: Collection) -> dict[str, float]:
    return {ALWAYS_NAMED: shapes.scores(allow_other=False).top1, WITH_OTHER: shapes.scores().top1}


def _from_one_example(shapes: Collection, files: Sequence[Path], up_axis: str | None) -> float:
    """Each name has a random shape as its example. The other shapes are scored."""
    random, truth, labels = np.random.default_rng(0), [], []
    for _ in range(DRAWS):
        rows = {name: random.choice(np.flatnonzero(shapes.truth == name)) for name in shapes.names}
        rest = shapes.only(np.setdiff1d(np.arange(len(files)), list(rows.values())))
        shown = {name: files[row] for name, row in rows.items()}
        truth.append(rest.truth)
        labels.append(rest.labels(shapes.names, examples=shown, allow_other=False, up_axis=up_axis))
    return score_names(np.concatenate(truth), np.concatenate(labels), shapes.names).top1


def _turned(cloud: Cloud, axis: str) -> Cloud:
    return dataclasses.replace(cloud, xyz=to_z_up(cloud.xyz, axis), up_axis=None)


def _dataset_shapes(model: ShapeModel, test: EvaluationSet) -> Collection:
    assert isinstance(test.dataset, Shapes)
    names = np.array([name.words for name in test.names])[test.table[test.dataset.labels[test.items]]]
    return Collection(model, list(map(Measured, model.predictor.samples_of(test.dataset, test.items))), names)


def _dataset_table(
    model: ShapeModel, test: EvaluationSet, title: str, split: str, metric: str, with_examples: bool
) -> Table:
    """ModelNet's shapes with each kind of side information. `metric` is a field of `AnswerScores`."""
    shapes = _dataset_shapes(model, test)
    settings: dict[str, dict[str, Any]] = {
        "pictures": {},
        "pictures, hints": {"hints": "modelnet40"},
        "pictures, `--joint`": {"joint": True},
        "pictures, hints, `--joint`": {"hints": "modelnet40", "joint": True},
    }
    if with_examples:
        setting = f"pictures, {MODELNET_EXAMPLES_PER_CLASS} examples a class"
        settings[setting] = {"examples": _training_examples(test), "up_axis": "z"}
    column = {"top1": "top-1", "macc": "mean class accuracy"}[metric]
    return {
        _row(title, shapes, setting, split): {
            column: getattr(shapes.scores(allow_other=False, **options), metric)
        }
        for setting, options in settings.items()
    }


def _training_examples(test: EvaluationSet) -> dict[str, list[np.ndarray]]:
    """For each class among the scored shapes, some training shapes that are not scored."""
    data, random = test.dataset, np.random.default_rng(0)
    assert isinstance(data, Shapes)
    truth, spare = test.table[data.labels], np.setdiff1d(np.flatnonzero(~data.is_test), test.items)
    return {
        test.names[label].words: list(
            data.points[random.permutation(spare[truth[spare] == label])[:MODELNET_EXAMPLES_PER_CLASS]]
        )
        for label in np.unique(truth[test.items])
    }
