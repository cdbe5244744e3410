"""The part of a word-vector file that a run keeps, and how a name is looked up in it."""

import array
import dataclasses
import functools
import re
import unicodedata
import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from zs3d_jax.io.errors import InputError
from zs3d_jax.io.names import name_key
from zs3d_jax.semantics.word_files import read_rows

COMMON_ROWS = 20_000  # A run keeps this many of the commonest words, for names that are typed later.
SEPARATORS = re.compile(r"[\s_\-]+")
PUNCTUATION = re.compile(r"[()\[\]/,#]")  # As in `car_(sedan)`, `sofa/couch` and `pipe #2`.


def spelling(word: str) -> str:
    """`night_stand` for `Night Stand` and `night-stand`. Unlike `name_key`, it keeps the word breaks."""
    return SEPARATORS.sub("_", unicodedata.normalize("NFKC", word).casefold())


def words_of(name: str) -> list[str]:
    return [word for word in spelling(name).split("_") if word]


def _digest(key: str) -> int:
    return zlib.crc32(key.encode(errors="replace"))


@dataclasses.dataclass(frozen=True, eq=False)
class WordTable:
    """All spellings of a `name_key` are kept or none, so a look-up agrees with the whole file or fails."""

    label: str
    spellings: list[str]
    vectors: np.ndarray  # (len(spellings), D), unit length
    # Digests of the keys left out; a collision refuses a name, and never gives a wrong vector.
    omitted: np.ndarray
    # Classes that a run learnt from labels, and that the file has no word for, such as the part number `107`.
    wordless: Sequence[str] = ()

    @classmethod
    def read(cls, path: Path, label: str, names: Iterable[str]) -> "WordTable":
        """Keeps the first `COMMON_ROWS` rows, which are the commonest words, and what `names` may need."""
        forms = [form for name in names for form in (name, PUNCTUATION.sub(" ", name))]
        keys = {key for form in forms for key in (name_key(form), *words_of(form))}
        omitted, rows_seen = array.array("I"), 0

        def wanted(word: str) -> bool:
            nonlocal rows_seen
            rows_seen += 1
            key = name_key(word)
            if rows_seen <= COMMON_ROWS:
                keys.add(key)
            elif key not in keys:
                omitted.append(_digest(key))
            return key in keys

        rows: dict[str, np.ndarray] = {}
        lower_case: set[str] = set()
        for word, vector in read_rows(path, wanted):
            spelt, length = spelling(word), np.linalg.norm(vector.astype(np.float64))
            # In a cased file `Chair` is a job title, and `chair` the thing that a class name means.
            if length > 0 and spelt not in lower_case and (spelt not in rows or word == word.lower()):
                rows[spelt] = (vector / length).astype(np.float32)
                if word == word.lower():
                    lower_case.add(spelt)
        if not rows:
            raise InputError(f"{path} has no non-zero vector. Check that it is the right file.")
        # The precision depends on the file alone, never on the names asked for.
        vectors = np.array(list(rows.values()), np.float16 if rows_seen > COMMON_ROWS else np.float32)
        return cls(label, list(rows), vectors, np.unique(np.asarray(omitted, np.uint32)))

    def look_up(self, name: str) -> np.ndarray | None:
        """The exact row, else the joined word, else the mean of the words. None if this table cannot tell."""
        if name_key(name) in map(name_key, self.wordless):
            return self._stand_in(name)
        words = words_of(name)
        rows = [self._row(words)]
        if rows == [None] and _digest(name_key(name)) not in self.omitted:
            rows = [self._row([word]) for word in words]
            is_omitted = any(_digest(word) in self.omitted for word in words if PUNCTUATION.search(word))
            if None in rows and PUNCTUATION.search(name) and not is_omitted:
                return self.look_up(PUNCTUATION.sub(" ", name))
        if not rows or None in rows:
            return None
        mean = self.vectors[np.array(rows)].mean(axis=0, dtype=np.float64)
        length = np.linalg.norm(mean)
        return mean / length if length > 1e-3 else None

    def extended(self, path: Path, names: Sequence[str]) -> "WordTable | None":
        """A table of `path` that also serves `names`, or None if that file does not hold this one's rows."""
        other = WordTable.read(path, self.label, [*self.spellings, *names])
        rows = [other._index.get(word.replace("_", ""), {}).get(word) for word in self.spellings]
        same = (
            None not in rows
            and other.vectors.shape[1] == self.vectors.shape[1]
            and np.allclose(other.vectors[np.array(rows)], self.vectors, rtol=0, atol=1e-3)
            # A shortened copy would give the mean of the words for a phrase whose row it has lost.
            and np.isin(self.omitted, np.append(other.omitted, [_digest(key) for key in other._index])).all()
        )
        return other if same else None

    def _stand_in(self, name: str) -> np.ndarray:
        """A random direction, far from every word. `RandomState` gives the same one in every version of numpy."""
        vector = np.random.RandomState(_digest(name_key(name))).standard_normal(self.vectors.shape[1])
        return vector / np.linalg.norm(vector)

    def _row(self, words: list[str]) -> int | None:
        key = "".join(words)
        rows = self._index.get(key, {}) if key else {}
        return rows.get("_".join(words), rows.get(key, min(rows.values(), default=None)))

    @functools.cached_property
    def _index(self) -> dict[str, dict[str, int]]:
        index: dict[str, dict[str, int]] = {}
        for row, word in enumerate(self.spellings):
            index.setdefault(word.replace("_", ""), {})[word] = row
        return index
