"""Every point of a scan that an edit can reach."""

import dataclasses
import functools

import numpy as np

from zs3d_jax.data.upright import Building
from zs3d_jax.geometry.groups import least_rows
from zs3d_jax.geometry.neighbours import closest
from zs3d_jax.io.cache import content_key


@dataclasses.dataclass(frozen=True, eq=False)
class ScanPoints:
    """U points: the input's N, and then S on a coarse mesh's faces, which has too few vertices to click.

    Edits are stored for these, and not for the rooms' M points, since a later release may cut other rooms.
    """

    building: Building
    samples: np.ndarray  # (S, 3) in the input's coordinates
    in_rooms: np.ndarray  # (U,) each one's row among the rooms' points; -1 if it is left out
    owners: np.ndarray  # (M,) the one that stands for each of those
    xyz: np.ndarray  # (U, 3) float32, upright, in metres from `origin`
    origin: np.ndarray  # (3,)

    @classmethod
    def of(cls, building: Building, samples: np.ndarray | None = None) -> "ScanPoints":
        """Give the `samples` of a job that has begun."""
        own, index = building.points_at(np.arange(building.firsts[-1])), building.index
        if samples is None:
            samples = building.to_input(own[np.bincount(index[index >= 0], minlength=len(own)) == 0])
        xyz = np.vstack([building.xyz, building.to_upright(samples)])
        in_rooms = np.append(index, closest(own, xyz[len(index) :])[1]) if len(samples) else index
        # A stray shares its row with the point that it is nearest to.
        rows, owners = np.flatnonzero(in_rooms >= 0), np.full(len(own), -1)
        best = rows[least_rows(np.abs(xyz[rows] - own[in_rooms[rows]]).sum(1), in_rooms[rows])]
        owners[in_rooms[best]] = best
        if len(rest := np.flatnonzero(owners < 0)):
            owners[rest] = rows[closest(xyz[rows], own[rest])[1]]
        origin = (own.min(0) + own.max(0)) / 2
        return cls(
            building,
            samples,
            in_rooms,
            owners,
            np.where(in_rooms[:, None] < 0, 0, xyz - origin).astype(np.float32),
            origin,
        )

    def __len__(self) -> int:
        return len(self.in_rooms)

    @functools.cached_property
    def room(self) -> np.ndarray:
        """(U,) indices of the building's `rooms`."""
        return self.spread(
            [np.full(len(room.cloud.xyz), n, np.int32) for n, room in enumerate(self.building.rooms)], 0
        )

    def of_rooms(self, field: str, rows: np.ndarray) -> np.ndarray:
        """A field of the room of each of these points."""
        return np.array([getattr(room, field) for room in self.building.rooms])[self.room[rows]]

    def spread(self, parts: list[np.ndarray], missing: float) -> np.ndarray:
        """An array for each room -> (U, ...)."""
        return np.concatenate([*parts, np.full_like(parts[0][:1], missing)])[self.in_rooms]

    def by_room(self, values: np.ndarray) -> list[np.ndarray]:
        """(U,) -> an array for each room."""
        return np.split(values[self.owners], self.building.firsts[1:-1])

    def in_input(self, row: int) -> list[float]:
        given = self.building.source.xyz
        return (given[row] if row < len(given) else self.samples[row - len(given)]).tolist()


def scan_key(building: Building) -> str:
    """Tells the scan that was edited from any other."""
    return content_key("scan", building.source.xyz)
