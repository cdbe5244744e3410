"""What a run keeps of its vector sources, so that it can embed names when they are gone."""

import dataclasses
import io
import json
import os
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from zs3d_jax.io import downloads
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.names import name_key, suggestion
from zs3d_jax.io.progress import log
from zs3d_jax.io.settings import listed
from zs3d_jax.semantics import text_encoder
from zs3d_jax.semantics.word_table import WordTable, words_of

DOWNLOADABLE = ("glove", "word2vec")
PROBE = "a wooden chair"  # its vector tells one encoder from another
MIN_PROBE_COSINE = 0.9999  # Two copies of one encoder differ only by rounding.


@dataclasses.dataclass(frozen=True, eq=False)
class EncodedNames:
    """A text encoder's vectors for `PROBE` and the run's names, and how to make more."""

    label: str
    model: str
    templates: Sequence[str]
    texts: list[str]
    vectors: np.ndarray  # (len(texts), D), unit length
    own_pooling: bool = False  # A run whose record lacks this took the mean, whatever its folder said.

    @classmethod
    def encode(
        cls, model: str, label: str, templates: Sequence[str], names: Sequence[str], own_pooling: bool = True
    ) -> "EncodedNames":
        texts = [text for text in dict.fromkeys([PROBE, *map(_plain_text, names)]) if text]
        return cls(
            label,
            model,
            templates,
            texts,
            text_encoder.encode(texts, model, templates, own_pooling),
            own_pooling,
        )

    def look_up(self, name: str) -> np.ndarray | None:
        rows = [row for row, text in enumerate(self.texts) if name_key(text) == name_key(name)]
        exact = [row for row in rows if self.texts[row] == _plain_text(name)]
        return self.vectors[(exact or rows)[0]] if rows else None

    def extended(self, model: str, names: Sequence[str]) -> "EncodedNames | None":
        """Vectors of `names` from `model`, or None if that is another encoder."""
        other = EncodedNames.encode(model, self.label, self.templates, names, self.own_pooling)
        mine, theirs = self.vectors[0], other.vectors[0]
        return other if mine.shape == theirs.shape and mine @ theirs > MIN_PROBE_COSINE else None


Source = WordTable | EncodedNames


@dataclasses.dataclass(frozen=True, eq=False)
class Lexicon:
    sources: tuple[Source, ...]

    @classmethod
    def build(cls, spec: str, names: Sequence[str], labelled: Sequence[str] = ()) -> "Lexicon":
        """Reads the sources that `--vectors` lists, and checks that each knows every name.

        `labelled` names are learnt from their labels, so a word file need not have them.
        """
        lexicon = cls(tuple(_open(entry, names, labelled) for entry in _entries(spec)))
        lexicon.embed(names)
        return lexicon

    @property
    def widths(self) -> tuple[int, ...]:
        return tuple(source.vectors.shape[1] for source in self.sources)

    @property
    def description(self) -> str:
        return "+".join(source.label for source in self.sources)

    def embed(self, names: Sequence[str], spec: str | None = None, needed: bool = True) -> np.ndarray:
        """(C, D) float32: one unit vector a source, side by side. `spec` supplies the rarer words.

        A name with no vector is an error if they are `needed`, and otherwise has NaN.
        """
        entries: Sequence[str | None] = _entries(spec) if spec else [None] * len(self.sources)
        if len(entries) != len(self.sources):
            raise self._mismatch(f"--vectors lists {len(entries)} source(s)")
        parts = [self._vectors(s, entry, names) for s, entry in zip(self.sources, entries, strict=True)]
        unknown = [
            f"{source.label} for {', '.join(dict.fromkeys(lacking))}"
            for source, part in zip(self.sources, parts, strict=True)
            if (lacking := [repr(name) for name, vector in zip(names, part, strict=True) if vector is None])
        ]
        if unknown and needed:
            raise InputError(
                f"No vector from {'; nor from '.join(unknown)}. Check the spelling, use commoner words, or "
                "pass --vectors with whole files that have them: a run keeps only its classes and the "
                "commonest words. A run trained with --vectors=mpnet takes any phrase."
            )
        tables = (
            np.reshape([np.full(width, np.nan) if one is None else one for one in part], (-1, width))
            for part, width in zip(parts, self.widths, strict=True)
        )
        return np.hstack(list(tables), dtype=np.float32)

    def to_bytes(self) -> bytes:
        """An npz archive: each source's arrays, and everything else as JSON."""
        arrays, records = {}, []
        for number, source in enumerate(self.sources):
            record = {field.name: getattr(source, field.name) for field in dataclasses.fields(source)}
            arrays[f"vectors_{number}"] = record.pop("vectors")
            if isinstance(source, WordTable):  # the gaps between sorted digests compress to half the size
                arrays[f"omitted_{number}"] = np.diff(record.pop("omitted"), prepend=np.uint32(0))
            records.append(record)
        archive = io.BytesIO()
        np.savez_compressed(archive, sources=np.frombuffer(json.dumps(records).encode(), np.uint8), **arrays)
        return archive.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> "Lexicon":
        sources: list[Source] = []
        try:
            arrays = np.load(io.BytesIO(content), allow_pickle=False)
            for number, record in enumerate(json.loads(arrays["sources"].tobytes())):
                record["vectors"] = arrays[f"vectors_{number}"]
                if "model" in record:
                    sources.append(EncodedNames(**record))
                else:
                    sources.append(
                        WordTable(**record, omitted=arrays[f"omitted_{number}"].cumsum(dtype=np.uint32))
                    )
        except (ValueError, LookupError, TypeError, EOFError, zipfile.BadZipFile, zlib.error):
            raise InputError("The run's word vectors are damaged. Copy the run again, or retrain.") from None
        return cls(tuple(sources))

    def _vectors(self, source: Source, entry: str | None, names: Sequence[str]) -> list[np.ndarray | None]:
        kept = [source.look_up(name) for name in names]
        missing = [name for name, vector in zip(names, kept, strict=True) if vector is None]
        if entry is None and isinstance(source, EncodedNames) and any(map(words_of, missing)):
            entry = source.model
        if entry is None:
            return kept
        more: Source | None
        if isinstance(source, EncodedNames):
            more = source.extended(entry, missing) if _is_encoder(entry) else None
        else:
            more = None if _is_encoder(entry) else source.extended(_word_file(entry), missing)
        if more is None:
            raise self._mismatch(f"{entry} does not hold the same vectors as {source.label}")
        return [
            more.look_up(name) if vector is None else vector for name, vector in zip(names, kept, strict=True)
        ]

    def _mismatch(self, cause: str) -> InputError:
        return InputError(
            f"This run was trained with {self.description}, and {cause}. "
            "Give --vectors the same sources in the same order, or train a new run."
        )


def _plain_text(name: str) -> str:
    return " ".join(words_of(name))


def _entries(spec: str) -> list[str]:
    """Checks every entry first, since reading one can take a minute."""
    named = [*text_encoder.ENCODERS, *DOWNLOADABLE]
    entries = listed(spec)
    choices = f"word2vec or GloVe files, a text encoder's folder, or any of: {', '.join(named)}"
    if not entries:
        raise InputError(f"--vectors is empty. Give {choices}.")
    entries = [entry if entry in named else os.path.expanduser(entry) for entry in entries]
    for entry in entries:
        if entry not in named and not os.path.exists(entry):
            raise InputError(f"--vectors: {entry} does not exist{suggestion(entry, named)}. Give {choices}.")
    return entries


def _is_encoder(entry: str) -> bool:
    return entry in text_encoder.ENCODERS or (entry not in DOWNLOADABLE and not os.path.isfile(entry))


def _word_file(entry: str) -> Path:
    return downloads.fetch(entry) if entry in DOWNLOADABLE else Path(entry)


def _open(entry: str, names: Sequence[str], labelled: Sequence[str]) -> Source:
    label = os.path.basename(os.path.abspath(entry))
    if not _is_encoder(entry):
        table = WordTable.read(_word_file(entry), label, names)
        if wordless := [name for name in labelled if table.look_up(name) is None]:
            log.warning(
                "%s has no vector for %s. Such a class is learnt from its labels, and says nothing of new names.",
                label,
                ", ".join(map(repr, wordless)),
            )
        return dataclasses.replace(table, wordless=wordless)
    model = entry if entry in text_encoder.ENCODERS else os.path.abspath(entry)
    return EncodedNames.encode(model, label, text_encoder.PROMPTS, names)
