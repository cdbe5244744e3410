"""A survey too large to hold is thinned as it is read, and read again, a piece at a time, to be written."""

import contextlib
import dataclasses
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from zs3d_jax.data.axes import metres_in, with_z_scaled
from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.files import las, stations
from zs3d_jax.data.files.chunked import Chunked
from zs3d_jax.data.files.reading import checked, read_cloud
from zs3d_jax.data.files.source import FormatError, check_promise, format_of, open_source
from zs3d_jax.geometry.rows import some_rows
from zs3d_jax.geometry.thinning import Thinning
from zs3d_jax.io.prefetch import prefetched
from zs3d_jax.io.progress import log, progress
from zs3d_jax.io.settings import parse_units

OPENERS = {".las": las.chunked_las, ".laz": las.chunked_las, ".e57": stations.chunked_e57}
MAX_HELD = 10_000_000  # Points, which take about 2.5 GB to label. A file with more is thinned.
MAX_POINTS = 10**10
CELL = 0.02  # Metres: the finest that the models resolve. It is doubled if it leaves over MAX_HELD points.
MAX_CELL = 0.045  # Metres. With a surface too large even for this, memory gives way.
CHUNK_POINTS = 1_000_000
SAMPLE_POINTS = 50_000


@dataclasses.dataclass(frozen=True, eq=False)
class Survey:
    """The file behind a thinned cloud.

    Readers and writers decide things from all of a file's points, such as the range of its colours and the type
    of a column. So each piece is led by the same `sample`, which holds every point that such a decision turns on.
    """

    path: Path
    points: int
    thinning: Thinning
    height_scale: float
    sample: np.ndarray  # Records.
    sample_cloud: Cloud

    @property
    def counts(self) -> np.ndarray:
        """(M,): how many of the file's points each thinned one stands for."""
        return self.thinning.counts

    def pieces(self, whole: bool = False) -> Iterator[tuple[Cloud, np.ndarray]]:
        """Clouds of the file's points, in order, each with the thinned point that stands for each.

        Those are its last points, and the rest are the sample. With `whole`, there is one cloud and no sample.
        """
        with _opened(self.path) as source, progress("Writing points", source.points) as update:
            done, colours, chunks = 0, np.asarray(self.sample_cloud.rgb), source.chunks(CHUNK_POINTS)
            for chunk in [_joined(list(chunks))] if whole else chunks:
                numbers = self.thinning.numbers(*_places(source, chunk, self.height_scale))
                if numbers.min() < 0 or source.points != self.points:
                    raise FormatError("has changed since it was labelled. Repeat the command.")
                cloud = _cloud(source, chunk if whole else _joined([self.sample, chunk]), False)
                if not (whole or cloud.rgb is None or np.array_equal(cloud.rgb[: len(self.sample)], colours)):
                    raise FormatError("has colours of two ranges. Export it again with one, or write PLY.")
                yield cloud, numbers
                update(done := done + len(chunk))
            check_promise(source.points, done, limit=MAX_POINTS)

    def is_too_coarse(self, units: str | float) -> bool:
        return self.thinning.cell * metres_in(units) > MAX_CELL

    def thinned_again(self, units: str | float) -> Cloud:
        """For when the unit has been found."""
        with _opened(self.path) as source:
            return _thinned(source, self.path, units, MAX_CELL / metres_in(units))


def read_survey(path: str | Path, units: str | float | None = None) -> Cloud:
    """As `read_cloud`, but a LAS, LAZ or E57 file of over `MAX_HELD` points is thinned, and has a `survey`."""
    path, units = Path(path), parse_units(units)
    if format_of(path) in OPENERS and path.is_file():
        with _opened(path) as source:
            if source.points > MAX_HELD:
                # A unit that was not given may be wrong by far, so only the count limits the cell.
                return _thinned(source, path, units, MAX_CELL / metres_in(units) if units else np.inf)
    return read_cloud(path)


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[Chunked]:
    with open_source(path) as file, OPENERS[format_of(path)](file, path, MAX_POINTS) as source:
        yield source


def _thinned(source: Chunked, path: Path, units: str | float | None, max_cell: float) -> Cloud:
    kept, telling, done = list[np.ndarray](), list[np.ndarray](), 0
    with progress("Reading points", source.points) as update:
        for chunk in prefetched(source.chunks(CHUNK_POINTS)):
            if not done:
                stated = _cloud(source, chunk[:1], False)
                thinning = Thinning(CELL / metres_in(units or stated.units or "m"))
            xyz, marks = _places(source, chunk, stated.height_scale)
            rows = thinning.add(xyz, marks)
            kept.append(chunk.take(rows))
            telling.append(chunk[np.append(_telling_rows(chunk), rows[np.unique(marks[rows], True)[1]])])
            while len(thinning) > MAX_HELD and 2 * thinning.cell <= max_cell:
                thinning = _coarser(thinning, kept, source, stated.height_scale)
            update(done := done + len(chunk))
    check_promise(source.points, done, limit=MAX_POINTS)
    records = _joined([kept.pop(0) for _ in range(len(kept))])
    sample = np.concatenate([records[some_rows(len(records), SAMPLE_POINTS)], *telling])
    survey = Survey(
        path.absolute(), done, thinning, stated.height_scale, sample, _cloud(source, sample, False)
    )
    log.info("%s: its %s points are labelled by way of %s of them.", path, f"{done:,}", f"{len(records):,}")
    cloud = checked(_cloud(source, records, True), path)
    return dataclasses.replace(cloud, attributes={}, stored=None, survey=survey)


def _coarser(thinning: Thinning, kept: list[np.ndarray], source: Chunked, height_scale: float) -> Thinning:
    """With twice the cell, so that each voxel lies within a new one. It thins the `kept` records to suit."""
    coarser = Thinning(2 * thinning.cell)
    counts = np.split(thinning.counts, np.cumsum([len(records) for records in kept]))
    for number, records in enumerate(kept):
        if len(records):
            kept[number] = records[coarser.add(*_places(source, records, height_scale), counts[number])]
    return coarser


def _telling_rows(records: np.ndarray) -> np.ndarray:
    """Those that show what each field needs: every value of a byte, and else its range and its precision."""
    rows = []
    for name in records.dtype.names or ():
        for values in np.ascontiguousarray(records[name].reshape(len(records), -1).T):
            if values.itemsize == 1:
                last = np.zeros(256, int)
                last[values.view(np.uint8)] = np.arange(len(values))
                rows += last.tolist()
                continue
            rows += [values.argmin(), values.argmax()]  # Both find a NaN, if there is one.
            if values.dtype.kind == "f":
                values = np.where(finite := np.isfinite(values), values, values[finite.argmax()])
                with np.errstate(over="ignore"):
                    inexact = values != np.floor(values), values != values.astype(np.float32)
                rows += [values.argmin(), *(one.argmax() for one in (values, *inexact))]
    return np.unique(rows)


def _joined(parts: list[np.ndarray]) -> np.ndarray:
    """As bytes, since numpy copies records one field at a time."""
    return np.concatenate([part.view(np.uint8) for part in parts]).view(parts[0].dtype)


def _places(source: Chunked, records: np.ndarray, height_scale: float) -> tuple[np.ndarray, np.ndarray]:
    xyz, marks = source.places(records)
    return with_z_scaled(xyz, height_scale), marks


def _cloud(source: Chunked, records: np.ndarray, with_noise: bool) -> Cloud:
    with np.errstate(all="ignore"):  # As in `read_cloud`.
        return source.cloud(records, with_noise)
