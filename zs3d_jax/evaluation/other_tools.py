"""`--predictions`: scores the labels or scores that another tool wrote (formats: docs/comparing.md)."""

import json
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.files import is_cloud_file, read_cloud
from zs3d_jax.data.store import Shapes
from zs3d_jax.evaluation.evaluator import KeepScores, Labelled, Scored, score_rooms, score_shapes
from zs3d_jax.evaluation.metrics import Predictions
from zs3d_jax.evaluation.protocol import EvaluationSet
from zs3d_jax.evaluation.score_matrix import ScoreMatrix
from zs3d_jax.evaluation.scoring import Job
from zs3d_jax.evaluation.their_scores import arranged, has_scores, read_scores
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.names import name_key, suggestion
from zs3d_jax.io.sheets import Row, has_column, read_sheet
from zs3d_jax.io.textfiles import read_text
from zs3d_jax.semantics.vocabulary import OTHER

COLUMNS = {"file": ("id", "shape", "path"), "label": ("prediction", "class", "name")}


def their_job(location: str | os.PathLike, test: EvaluationSet, names_only: bool) -> Job:
    """We cannot ask the tool again with fewer names. So we take those names' scores, or the one label that it gave."""
    path, gave_scores = Path(location).expanduser(), set[bool]()
    if not path.exists():
        raise InputError(f"There is nothing at --predictions={location}. Check the path.")

    def label(room: int, cloud: Cloud) -> Labelled:
        file, count = _room_file(path, test, room), len(cloud.xyz)
        gave_scores.add(has_scores(file))
        return _labelled(
            _room_scores(file, test, count) if has_scores(file) else _room_labels(file, test, count), test
        )

    def score(_: KeepScores | None) -> Scored:
        if isinstance(test.dataset, Shapes):
            answered, answers = _shape_answers(path, test, test.dataset)
            scored = score_shapes(answered, _labelled(answers, answered))
            gave_scores.add(isinstance(answers, ScoreMatrix))
        else:
            scored = score_rooms(test, label)
        facts = {"other_tool": True, "labels_only": False in gave_scores, "names_only": names_only}
        return scored.with_protocol(test.protocol(method=path.name, **facts))

    return Job(test, score, source=path)


def _labelled(answers: ScoreMatrix | np.ndarray, test: EvaluationSet) -> Labelled:
    if isinstance(answers, ScoreMatrix):
        return Labelled(answers.predictions(len(test.seen)), answers)
    return Labelled(Predictions(answers, answers, answers))


def _shape_answers(
    path: Path, test: EvaluationSet, data: Shapes
) -> tuple[EvaluationSet, ScoreMatrix | np.ndarray]:
    """The shapes that the file answers for, and their scores or labels."""
    if has_scores(path):
        arrays = read_scores(path, test)
        if arrays.get("files", np.empty(0)).shape != arrays["scores"].shape[:1]:
            raise InputError(f"{path} does not say which shape each row is. Add their ids as `files`.")
        files, names, scores = (
            arrays["files"].astype(str).tolist(),
            arrays["names"].tolist(),
            arrays["scores"],
        )
    elif path.suffix.lower() == ".npz":
        raise InputError(f"{path} has no array `scores`. Save `scores`, `names` and `files` in it.")
    elif path.suffix.lower() == ".json" or has_column(path, ["label", *COLUMNS["label"]]):
        rows = list(_answers(path))
        test, index = _rows_of_shapes([file for file, _ in rows], test, data, path)
        return test, _indices([rows[row][1] for row in index], test, path)
    else:
        files, names, scores = _score_table(path, test)
    test, index = _rows_of_shapes(files, test, data, path)
    first = 0 if test.table[data.labels[test.items]].min() < len(test.seen) else len(test.seen)
    return test, arranged(scores, _indices(names, test, path), index, test, path, first)


def _rows_of_shapes(
    files: Sequence[str], test: EvaluationSet, data: Shapes, path: Path
) -> tuple[EvaluationSet, np.ndarray]:
    """Each test shape's row. A file that answers for no seen shape is scored on the unseen ones alone."""
    rows: dict[str, list[int]] = {}
    for row, parts in enumerate(map(_path_parts, files)):
        for start in range(len(parts)):
            rows.setdefault("/".join(parts[start:]), []).append(row)
    found = {item: _rows_for(data.ids[item], rows) for item in test.items}
    is_seen = test.table[data.labels[test.items]] < len(test.seen)
    if not any(found[item] for item in test.items[is_seen]) and not is_seen.all():
        test = test.only(~is_seen)
    if unclear := [data.ids[item] for item in test.items if len(found[item]) != 1]:
        raise InputError(
            f"{path} has no answer, or several, for {len(unclear):,} test shapes, such as {unclear[0]!r}. "
            "Give one row for each, with that id or its file as `file`."
        )
    return test, np.array([found[item][0] for item in test.items])


def _score_table(path: Path, test: EvaluationSet) -> tuple[list[str], list[str], np.ndarray]:
    """A sheet's files, the classes that it has a column for, and their scores. An empty cell is -inf."""
    classes = dict.fromkeys([*test.dataset.classes, *(name.label for name in test.names), OTHER], ())
    sheet = read_sheet(path, classes | {"file": COLUMNS["file"]}, ["file"])
    if not (names := [name for name in sheet.headings if name != "file"]):
        raise InputError(
            f"{sheet.place} has no column `label`, and none named after a class. Add one or the other."
        )

    def score(row: Row, name: str) -> float:
        number = None if row.text(name).lower() in ("-inf", "-infinity") else row.number(name)
        return -np.inf if number is None else number

    cells = [[score(row, name) for name in names] for row in sheet.rows]
    return [row.text("file") for row in sheet.rows], names, np.reshape(cells, (-1, len(names)))


def _answers(path: Path) -> Iterable[tuple[str, str]]:
    """Without the rows that `predict` gives to files that have no answer."""
    if path.suffix.lower() != ".json":
        rows = read_sheet(path, COLUMNS, list(COLUMNS), filled=["file"]).rows
        return [(row.text("file"), row.text("label")) for row in rows if row.text("label")]
    try:
        answers = ((row["file"], row["label"]) for row in json.loads(read_text(path)))
        return [(str(file), str(label)) for file, label in answers if label is not None]
    except (json.JSONDecodeError, KeyError, TypeError):
        raise InputError(
            f'{path} is not a JSON list of {{"file", "label"}}. Write that, or a CSV file.'
        ) from None


def _rows_for(shape: str, rows: dict[str, list[int]]) -> list[int]:
    """The rows whose path shares the longest ending with the shape's id."""
    parts = _path_parts(shape)
    endings = ("/".join(parts[start:]) for start in range(len(parts)))
    return next((rows[ending] for ending in endings if ending in rows), [])


def _path_parts(file: str) -> tuple[str, ...]:
    path = Path(file.replace("\\", "/").removesuffix(".gz"))
    return (*path.parent.parts, path.stem if is_cloud_file(path) else path.name)


def _room_file(path: Path, test: EvaluationSet, room: int) -> Path:
    if path.is_file() and len(test.items) == 1:
        return path
    if (exact := path / f"{test.dataset.ids[room]}.npz").is_file():
        return exact
    name = Path(test.dataset.ids[room]).name
    files = [file for file in path.rglob("*") if is_cloud_file(file) and _path_parts(file.name) == (name,)]
    if len(files) != 1:
        raise InputError(
            f"{path} has {len(files)} files for the test room {name}. Give a folder with one for each."
        )
    return files[0]


def _room_scores(path: Path, test: EvaluationSet, count: int) -> ScoreMatrix:
    arrays = read_scores(path, test)
    scores, index = arrays["scores"], arrays.get("index", np.arange(len(arrays["scores"])))
    if (
        index.shape != (count,)
        or index.dtype.kind not in "iu"
        or not 0 <= index.min() <= index.max() < len(scores)
    ):
        raise InputError(
            f"{path} does not have scores for {count:,} points. "
            "Give a row for each point of the room, in order, or each point's row as `index`."
        )
    return arranged(scores, _indices(arrays["names"].tolist(), test, path), index, test, path)


def _room_labels(path: Path, test: EvaluationSet, count: int) -> np.ndarray:
    """Labels index the classes that the file names, or else the dataset's. A negative one is no answer."""
    labels, classes = _bare_labels(path), None
    if labels is None:
        cloud = read_cloud(path)
        labels, classes = cloud.labels, cloud.classes
    classes = classes or test.dataset.classes
    if labels is None or len(labels) != count:
        raise InputError(
            f"{path} does not have {count:,} labels. Give one for each point of the room, in order."
        )
    if not np.array_equal(labels, labels.round()) or labels.max() >= len(classes):
        raise InputError(
            f"{path} has labels other than 0 to {len(classes) - 1}. Number the classes as the data does."
        )
    table = np.append(_indices(classes, test, path, strict=False), len(test.names))
    return table[labels.astype(int).clip(-1)]


def _bare_labels(path: Path) -> np.ndarray | None:
    """Those of a file that holds nothing else: one number for each point."""
    if path.suffix.lower() not in (".npy", ".txt"):
        return None
    try:
        table = (
            np.loadtxt(path, encoding="utf-8-sig", ndmin=1)
            if path.suffix.lower() == ".txt"
            else np.load(path)
        )
    except (ValueError, EOFError):
        return None  # `read_cloud` says what is wrong with it.
    return np.ravel(table) if table.size == len(table) and not table.dtype.names else None


def _indices(labels: Sequence[str], test: EvaluationSet, path: Path, strict: bool = True) -> np.ndarray:
    """Into the names on offer. Any other class of the dataset counts as `other`."""
    wrong = len(test.names)
    place = {name_key(OTHER): wrong}
    for label, index in zip(test.dataset.classes, test.table, strict=False):
        place[name_key(label)] = index if index >= 0 else wrong
    place |= {
        name_key(text): index for index, name in enumerate(test.names) for text in (name.words, name.label)
    }
    if strict and (unknown := [label for label in labels if name_key(label) not in place]):
        raise InputError(
            f"{path} has the label {unknown[0]!r}{suggestion(unknown[0], test.dataset.classes)}, "
            f"which is no class of {test.dataset.name}. Write each label as its class's name."
        )
    return np.array([place.get(name_key(label), wrong) for label in labels])
