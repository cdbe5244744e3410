"""`--predictions`: scores labels that another tool wrote (formats: docs/own_method.md)."""

import json
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.files import is_cloud_file, read_cloud
from zs3d_jax.data.store import Shapes
from zs3d_jax.evaluation.evaluator import score_rooms, score_shapes
from zs3d_jax.evaluation.metrics import Predictions
from zs3d_jax.evaluation.protocol import EvaluationSet
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.names import name_key, suggestion
from zs3d_jax.io.sheets import read_sheet
from zs3d_jax.io.textfiles import read_text
from zs3d_jax.semantics.vocabulary import OTHER

COLUMNS = {"file": ("id", "shape", "path"), "label": ("prediction", "class", "name")}


def evaluate_predictions(location: str | os.PathLike, test: EvaluationSet) -> dict[str, Any]:
    """One label an item serves all three settings, since we cannot ask the tool again with fewer names."""
    path = Path(location).expanduser()
    if not path.exists():
        raise InputError(f"There is nothing at --predictions={location}. Check the path.")
    if isinstance(test.dataset, Shapes):
        test, labels = _shape_labels(path, test, test.dataset)
        scored = score_shapes(test, Predictions(labels, labels, labels))
    else:

        def label(room: int, cloud: Cloud) -> tuple[Predictions, np.ndarray]:
            labels = _room_labels(_room_file(path, test, room), test, len(cloud.xyz))
            return Predictions(labels, labels, labels), np.ones(len(labels), np.float32)

        scored = score_rooms(test, label)
    return scored.results | {"protocol": test.protocol(method=path.name, other_tool=True)}


def _shape_labels(path: Path, test: EvaluationSet, data: Shapes) -> tuple[EvaluationSet, np.ndarray]:
    """A file that answers for no seen shape is scored on the unseen ones alone."""
    answers: dict[str, list[str]] = {}
    for file, label in _answers(path):
        parts = _path_parts(file)
        for start in range(len(parts)):
            answers.setdefault("/".join(parts[start:]), []).append(label)
    found = {item: _answer_for(data.ids[item], answers) for item in test.items}
    is_seen = test.table[data.labels[test.items]] < len(test.seen)
    if not any(found[item] for item in test.items[is_seen]) and not is_seen.all():
        test = test.only(~is_seen)
    if unclear := [data.ids[item] for item in test.items if len(found[item]) != 1]:
        raise InputError(
            f"{path} has no answer, or several, for {len(unclear):,} test shapes, such as {unclear[0]!r}. "
            "Give one row for each, with that id or its file as `file`."
        )
    return test, _indices([found[item][0] for item in test.items], test, path)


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


def _answer_for(shape: str, answers: dict[str, list[str]]) -> list[str]:
    """The rows whose path shares the longest ending with the shape's id."""
    parts = _path_parts(shape)
    endings = ("/".join(parts[start:]) for start in range(len(parts)))
    return next((answers[ending] for ending in endings if ending in answers), [])


def _path_parts(file: str) -> tuple[str, ...]:
    path = Path(file.replace("\\", "/").removesuffix(".gz"))
    return (*path.parent.parts, path.stem if is_cloud_file(path) else path.name)


def _room_file(path: Path, test: EvaluationSet, room: int) -> Path:
    if path.is_file() and len(test.items) == 1:
        return path
    name = Path(test.dataset.ids[room]).name
    files = [file for file in path.rglob("*") if is_cloud_file(file) and _path_parts(file.name) == (name,)]
    if len(files) != 1:
        raise InputError(
            f"{path} has {len(files)} files for the test room {name}. Give a folder with one for each."
        )
    return files[0]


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
