"""Another tool's matrix of scores, as an `.npz` file (format: docs/comparing.md)."""

import zipfile
from pathlib import Path

import numpy as np

from zs3d_jax.evaluation.protocol import EvaluationSet
from zs3d_jax.evaluation.score_matrix import ScoreMatrix
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.npz import npz_arrays


def has_scores(path: Path) -> bool:
    if path.suffix.lower() != ".npz" or not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return "scores.npy" in archive.namelist()


def read_scores(path: Path, test: EvaluationSet) -> dict[str, np.ndarray]:
    """`scores` (M, C) and `names` (C,), with whatever else the file has."""
    try:
        arrays = npz_arrays(path.read_bytes())
    except ValueError as error:
        raise InputError(
            f"Cannot read {path} ({error}). Save arrays of numbers and of plain strings."
        ) from None
    scores, names = arrays["scores"], arrays.get("names", np.array(test.dataset.classes))
    if scores.dtype.kind not in "fiub" or scores.ndim != 2 or names.shape != scores.shape[1:]:
        raise InputError(
            f"{path} has scores of shape {scores.shape}, for {names.size} names. "
            "Give a row of numbers for each item, and the name of each column as `names`."
        )
    return arrays | {"names": names.astype(str)}


def arranged(
    scores: np.ndarray,
    columns: np.ndarray,
    index: np.ndarray,
    test: EvaluationSet,
    path: Path,
    first: int = 0,
) -> ScoreMatrix:
    """`columns` (C,) has each column's place among the test's names, all of which are needed from `first` on."""
    if missing := [
        name.label for place, name in enumerate(test.names) if place >= first and place not in columns
    ]:
        raise InputError(f"{path} has no scores for {', '.join(missing[:8])}. Give a column for each class.")
    if twice := [name.label for place, name in enumerate(test.names) if np.sum(columns == place) > 1]:
        raise InputError(f"{path} has two columns for {twice[0]}. Keep one of them.")
    if np.isnan(scores).any():
        raise InputError(f"{path} has scores that are NaN. Write -inf for a name that cannot be.")
    matrix = np.full((len(scores), len(test.names) + 1), -np.inf, np.result_type(scores, np.float32))
    for column, place in enumerate(columns):  # `other` is the best of the classes that are not scored.
        matrix[:, place] = np.maximum(matrix[:, place], scores[:, column])
    return ScoreMatrix(matrix, index)
