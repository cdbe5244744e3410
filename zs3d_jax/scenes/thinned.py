"""Training rooms, thinned once and then read as they are needed, so that a dataset need not fit in memory."""

import threading

import cachetools
import numpy as np

from zs3d_jax.data.scans import Scan
from zs3d_jax.data.store import Rooms
from zs3d_jax.data.upright import split_scan
from zs3d_jax.io.locations import cache_folder
from zs3d_jax.io.outputs import atomic_path
from zs3d_jax.scenes.config import SceneConfig

POINTS_IN_MEMORY = 8_000_000  # About 350 MB.
VERSION = 2  # Raise this when `Scan` changes, so that cached rooms are made again.


class ThinnedRooms:
    """`read(index)` gives a scan and its points' labels."""

    def __init__(self, config: SceneConfig, rooms: Rooms) -> None:
        self.config, self.rooms = config, rooms
        latest: cachetools.LRUCache = cachetools.LRUCache(POINTS_IN_MEMORY, lambda room: len(room[1]))
        self.read = cachetools.cached(latest, lock=threading.Lock())(self._read)

    def _read(self, index: int) -> tuple[Scan, np.ndarray]:
        config = self.config
        folder = cache_folder(
            f"thinned/{VERSION}-{self.rooms.fingerprint}-{config.voxel_size}-{config.surfaces}"
        )
        if not (path := folder / f"{index}.npz").exists():
            with atomic_path(path) as temporary:
                np.savez(temporary, allow_pickle=False, **self._thin(index))
        with np.load(path) as file:
            arrays = dict(file)
        scan = Scan(arrays["xyz"], arrays.get("rgb"), arrays["kept"], arrays["extent"], arrays["origin"])
        vars(scan).update({name: arrays[name] for name in ("surface", "inset") if name in arrays})
        return scan, arrays["labels"]

    def _thin(self, index: int) -> dict[str, np.ndarray]:
        cloud = max(
            (room.cloud for room in split_scan(self.rooms.read(index)).rooms), key=lambda c: len(c.xyz)
        )
        assert cloud.labels is not None
        scan = Scan.of(cloud, self.config.voxel_size)
        arrays = vars(scan) | {"labels": cloud.labels[scan.kept].astype(np.int16)}
        arrays |= {"surface": scan.surface, "inset": scan.inset} if self.config.surfaces else {}
        return {name: array for name, array in arrays.items() if array is not None}
