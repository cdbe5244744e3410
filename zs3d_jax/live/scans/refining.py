"""A job opens on the network's labels, and its draft then takes each room's full ones. No edit is moved by that."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from zs3d_jax.live.history import History
from zs3d_jax.live.journal import ROUGH, Patch
from zs3d_jax.live.scans.labels import ScanLabels, rows_of
from zs3d_jax.live.scans.objects import count_found
from zs3d_jax.live.scans.points import ScanPoints
from zs3d_jax.methods.labelling import DescribedRoom, PointLabels


@dataclasses.dataclass
class Refiner:
    """It changes only points that no edit has touched, even an undone one, so every Undo and Redo still holds."""

    history: History
    sheet: ScanLabels
    points: ScanPoints
    classes: list[str]  # What the rooms' labels index.
    last_instance: int = (
        0  # A number is never used again, since a page or a Redo may still mean its old object.
    )

    def take(self, number: int, found: PointLabels, rooms: Sequence[DescribedRoom], is_last: bool) -> Patch:
        """Gives one room its labels, and returns those that they replace. Objects may span rooms, so the last
        one has them all counted again."""
        draft, after = self.history.patches[self.history.journal.draft], self.sheet.copy()
        is_free, own = self._free(draft), self.points.in_rooms - self.points.building.firsts[number]
        rows = np.flatnonzero(is_free & (own >= 0) & (own < len(found.labels)))
        after.labels[rows] = after.numbers(self.classes)[found.labels[own[rows]]]
        after.confidence[rows] = found.confidence[own[rows]]
        # An object that reaches into another room is counted again whole.
        is_linked = np.isin(after.instances, after.instances[rows]) & (after.instances > 0)
        rows = np.flatnonzero(is_free) if is_last else np.union1d(rows, np.flatnonzero(is_linked))
        count_found(after, self.points, rooms, rows, self.last_instance)
        patch, whole = self.sheet.patch_to(after), ScanLabels.of(draft)
        whole.apply(patch)
        facts, arrays = whole.whole(self.points)
        facts = draft.facts | facts | ({ROUGH: []} if is_last else {})
        return self.history.amend(Patch(facts, arrays), patch)

    def _free(self, draft: Patch) -> np.ndarray:
        """(U,): whether no edit has touched a point, or its object."""
        is_touched = np.zeros(len(self.points), bool)
        edits = [self.history.patches[name] for name in self.history.journal.patches[1:]]
        for patch in edits:
            is_touched[rows_of(patch)] = True
        given = [patch.arrays["instances"] for patch in edits]
        touched = np.concatenate([draft.arrays["instances"][is_touched], *given])
        self.last_instance = max(self.last_instance, draft.arrays["instances"].max(), touched.max(initial=0))
        return ~is_touched & ~np.isin(self.sheet.instances, touched[touched > 0])
