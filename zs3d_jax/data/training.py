"""What a method may learn from. Labels that it may not read are gone before it gets the data."""

import dataclasses
import functools
import threading
from collections.abc import Callable, Sequence

import cachetools
import numpy as np

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.scans import Scan
from zs3d_jax.data.store import Rooms
from zs3d_jax.data.upright import split_scan
from zs3d_jax.geometry.boxes import align
from zs3d_jax.io.cache import cached_arrays, content_key
from zs3d_jax.io.code_digest import code_digest

POINTS_IN_MEMORY = 8_000_000  # Of thinned rooms: about 350 MB.

Thinned = list[tuple[Scan, np.ndarray]]  # A scan and its points' labels, for each room of one cloud.


@dataclasses.dataclass(frozen=True, eq=False)
class TrainingShapes:
    """M shapes, z up, centred and scaled into the unit sphere."""

    points: np.ndarray  # (M, P, 3) float32
    labels: np.ndarray  # (M,) from 0 to `classes` - 1
    classes: int

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: np.ndarray) -> "TrainingShapes":
        return TrainingShapes(self.points[rows], self.labels[rows], self.classes)

    def without(self, held: np.ndarray) -> "TrainingShapes":
        """Drops the classes that `held` (C,) marks, and numbers the rest from 0."""
        labels = _renumbering(held)[self.labels]
        return TrainingShapes(self.points[labels >= 0], labels[labels >= 0], int((~held).sum()))

    @functools.cached_property
    def aligned(self) -> np.ndarray:
        return align(self.points)


@dataclasses.dataclass(frozen=True, eq=False)
class TrainingRooms:
    """R scans in metres, z up, read as they are needed. A point's label is from 0 to `classes` - 1, or -1."""

    classes: int
    sizes: np.ndarray  # (R,) points
    counts: np.ndarray  # (R, classes) labelled points
    has_colour: bool
    _source: "_Source"
    _rows: np.ndarray  # (R,) of the source
    _labels: np.ndarray  # What each of the source's labels becomes; the last entry is for -1.

    @classmethod
    def from_dataset(
        cls, rooms: Rooms, rows: np.ndarray, labels: np.ndarray, classes: int
    ) -> "TrainingRooms":
        """`labels` has an entry for each class of the dataset: its label here, or -1 to hide it."""
        counts = rooms.class_counts[rows] @ (labels[:, None] == np.arange(classes))
        source = _Source(rooms.read, rooms.fingerprint)
        return cls(classes, rooms.sizes[rows], counts, rooms.has_colour, source, rows, np.append(labels, -1))

    @classmethod
    def of(cls, clouds: Sequence[Cloud], classes: int) -> "TrainingRooms":
        """From labelled clouds in memory."""
        labels = [np.asarray(cloud.labels) for cloud in clouds]
        counts = np.array([np.bincount(one[one >= 0], minlength=classes) for one in labels])
        arrays = (array for cloud in clouds for array in (cloud.xyz, cloud.rgb, cloud.labels))
        source = _Source(clouds.__getitem__, content_key(*(a for a in arrays if a is not None)))
        sizes, has_colour = np.array([*map(len, labels)]), all(cloud.rgb is not None for cloud in clouds)
        return cls(classes, sizes, counts, has_colour, source, np.arange(len(clouds)), np.r_[:classes, -1])

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: int) -> Cloud:
        cloud = self._source.read(int(self._rows[index]))
        return dataclasses.replace(cloud, labels=self._labels[cloud.labels])

    def thinned(self, index: int, voxel_size: float, surfaces: bool) -> Thinned:
        """One scan's rooms on a voxel grid, kept on disk. With `surfaces`, their normals are kept too."""
        rooms = self._source.thinned(int(self._rows[index]), voxel_size, surfaces)
        return [(scan, self._labels.astype(labels.dtype).take(labels)) for scan, labels in rooms]

    def only(self, rows: np.ndarray) -> "TrainingRooms":
        return dataclasses.replace(
            self, sizes=self.sizes[rows], counts=self.counts[rows], _rows=self._rows[rows]
        )

    def without(self, held: np.ndarray) -> "TrainingRooms":
        """Hides the classes that `held` (C,) marks, and numbers the rest from 0."""
        labels = np.append(_renumbering(held), -1)[self._labels]
        return dataclasses.replace(
            self, classes=int((~held).sum()), counts=self.counts[:, ~held], _labels=labels
        )


def _renumbering(held: np.ndarray) -> np.ndarray:
    return np.where(held, -1, (~held).cumsum() - 1)


class _Source:
    """A dataset's scans with all their labels. Each is thinned once, so a dataset need not fit in memory."""

    def __init__(self, read: Callable[[int], Cloud], fingerprint: str) -> None:
        self.read, self.fingerprint = read, fingerprint
        latest: cachetools.LRUCache = cachetools.LRUCache(
            POINTS_IN_MEMORY, lambda rooms: sum(len(labels) for _, labels in rooms)
        )
        self.thinned = cachetools.cached(latest, lock=threading.Lock())(self._thinned)

    def _thinned(self, row: int, voxel_size: float, surfaces: bool) -> Thinned:
        key = content_key(code_digest(__name__), self.fingerprint, row, voxel_size, surfaces)
        rooms: dict[str, dict[str, np.ndarray]] = {}
        for path, array in cached_arrays(
            "thinned", key, lambda: self._thin(row, voxel_size, surfaces)
        ).items():
            room, name = path.split(".")
            rooms.setdefault(room, {})[name] = array
        return [_restored(arrays) for arrays in rooms.values()]

    def _thin(self, row: int, voxel_size: float, surfaces: bool) -> dict[str, np.ndarray]:
        arrays: dict[str, np.ndarray] = {}
        for number, room in enumerate(split_scan(self.read(row)).rooms):
            scan = Scan.of(room.cloud, voxel_size)
            kept = vars(scan) | {"labels": np.asarray(room.cloud.labels)[scan.kept].astype(np.int16)}
            kept |= {"surface": scan.surface, "inset": scan.inset} if surfaces else {}
            arrays |= {f"{number}.{name}": a for name, a in kept.items() if isinstance(a, np.ndarray)}
        return arrays


def _restored(arrays: dict[str, np.ndarray]) -> tuple[Scan, np.ndarray]:
    fields: dict = {field.name: arrays.pop(field.name, None) for field in dataclasses.fields(Scan)}
    scan, labels = Scan(**fields), arrays.pop("labels")
    vars(scan).update(arrays)  # The cached properties.
    return scan, labels
