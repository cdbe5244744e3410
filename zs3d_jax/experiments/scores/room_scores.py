"""The tables of rooms. docs/scores.md describes each protocol."""

from collections.abc import Sequence
from statistics import fmean

import numpy as np

from zs3d_jax.api.rooms import RoomModel
from zs3d_jax.api.segmentation import Segmentation
from zs3d_jax.data import generated
from zs3d_jax.data.cloud import Cloud
from zs3d_jax.evaluation.answers import AnswerScores, calibration_error, score_answers
from zs3d_jax.evidence.room_names import NO_CLASS, hypotheses
from zs3d_jax.experiments.development import Development, NamedRoom, classes_of, hidden_classes, is_basic
from zs3d_jax.experiments.scores.asking import Scan, scans_of
from zs3d_jax.experiments.scores.tables import Row, Table
from zs3d_jax.features.geometry.labelling import GEOMETRY_CLASSES
from zs3d_jax.features.meanings import meanings
from zs3d_jax.features.siglip import load_siglip
from zs3d_jax.io.progress import track
from zs3d_jax.methods.pretrained.rooms import PretrainedRooms
from zs3d_jax.semantics.catalogue import names_in

BOTH = "network, pictures"  # The side information of the whole model.
SHELL = ("floor", "wall", "ceiling")
ABSENT = ("bathtub", "toilet", "bed", "piano", "car")  # From any office.
CLICKS_PER_CLASS, CLICK_DRAWS = (1, 3), 5  # The labels of the draws are pooled.
PARTS = 5
TRAINING_AREA = "Area_6"  # Of the S3DIS subset. Most of its test rooms are there too.

# Other ways to type each name, with a slip and another language among them.
WORDINGS = {
    "floor": "the floor; floor slab; Floors; concrete floor; floor surface; tiled flooring; ground plane; "
    "Floor (level 1); carpeted floor; floor_01",
    "wall": "interior wall; the walls; wall surface; partition wall; load-bearing wall; Wall - Interior; IfcWall; "
    "plaster walls; stud partition; wal",
    "ceiling": "suspended ceiling; ceiling tiles; a ceiling; ceiling panel; acoustic ceiling; ceiling slab; "
    "celing; roof ceiling; plafond; overhead surface",
    "table": "office table; Tables; work table; a table; tabletop; table surface; meeting room table; "
    "wooden tables; worktable; desks and tables",
    "chair": "desk chair; task chair; a chair; Chairs; visitor chair; chair_office; seating; chair with wheels; "
    "office seat; ergonomic chair",
    "door": "glass door; a door; wooden door; Doors; door leaf; interior doors; entrance door; door panel; "
    "fire door; doorways",
}

# The seed and the kind of each generated room. The network was trained on other seeds.
GENERATED_ROOMS = ((1, "office"), (2, "bedroom"))


def rooms(model: RoomModel, data: Development, test: bool = False) -> Table:
    table, split = Table(), "test" if test else "training"
    for title, folder, hints in (("S3DIS subset", "s3dis_rooms", "s3dis"), ("ScanNet subset", "scannet", "")):
        own = list(data.rooms(folder, test))
        grey = [room._replace(cloud=Cloud(room.cloud.xyz)) for room in own]
        table |= _settings(scans_of(model, own, title), title, split, hints)
        table |= _settings(scans_of(model, grey, title), f"{title} without colour", split)
    return table


def test_rooms(model: RoomModel, data: Development) -> Table:
    title = "S3DIS subset, other areas"
    elsewhere = scans_of(model, data.rooms("s3dis_rooms", test=True, outside=TRAINING_AREA), title)
    return rooms(model, data, test=True) | _settings(elsewhere, title, "test", "s3dis")


def wordings(model: RoomModel, data: Development) -> Table:
    scans, table = scans_of(model, data.rooms("s3dis_rooms"), "S3DIS subset"), Table()
    names = scans[0].room.names

    def iou(plain: str, wording: str) -> float:
        typed = [wording if name == plain else name for name in names]
        return _scores(scans, [scan.label(typed) for scan in scans]).ious[plain]

    for plain in track(list(WORDINGS), "Wordings"):
        others = [iou(plain, wording) for wording in WORDINGS[plain].split("; ")]
        row = _row("S3DIS subset", "training", scans)._replace(names=f"{len(others)} wordings of `{plain}`")
        table[row] = {
            "the plain word": iou(plain, plain),
            "their mean": fmean(others),
            "the worst": min(others),
        }
    return table


def named_rooms(model: RoomModel, data: Development) -> Table:
    cases = []  # For each name of each room: its IoU, that with its classes hidden, and what sort of case it is.
    for scan in scans_of(model, data.rooms("named_rooms"), "named_rooms"):
        cloud, truth, names, _ = scan.room
        hiding = RoomModel(PretrainedRooms(hidden=hidden_classes(names)), model.naming)
        ious = [
            score_answers(truth, one.label().labels, names).ious
            for one in (scan, Scan(hiding, scan.room, scan.building))
        ]
        cases += [
            (*(one[name] for one in ious), is_basic(name), bool(classes_of(name)), cloud.rgb is not None)
            for name in names
        ]
    iou, hidden, basic, met, coloured = map(np.array, zip(*cases, strict=True))
    columns = {"rooms with colour": coloured, "rooms without": ~coloured, "all": np.ones_like(coloured)}
    sorts = (
        ("basic", basic, iou),
        ("others", ~basic, iou),
        ("of those, that a generated kind has", ~basic & met, iou),
        ("of those, that none has", ~basic & ~met, iou),
        ("others, with their classes hidden", ~basic, hidden),
    )
    return {
        Row("`named_rooms`", "development", f"{rows.sum()} {title}", BOTH): {
            column: values[rows & own].mean() for column, own in columns.items() if (rows & own).any()
        }
        for title, rows, values in sorts
    }


def generated_rooms(model: RoomModel) -> Table:
    names, own = names_in("rooms"), []
    options = hypotheses(meanings(load_siglip(), tuple(names)))
    name_of = {
        GEOMETRY_CLASSES[one.network_class]: one.name for one in options if one.network_class != NO_CLASS
    }
    table = np.array([*(name_of[name] for name in generated.GEOMETRY_CLASSES), -1])
    for seed, kind in GENERATED_ROOMS:
        scene = generated.make_scanned_room(seed, kind, handheld=False)
        truth = table[scene.cloud.labels]
        own.append(
            NamedRoom(
                Cloud(scene.cloud.xyz, scene.cloud.rgb), np.where(truth < 0, table[scene.hosts], truth), names
            )
        )
    return _settings(scans_of(model, own, "Generated rooms"), "generated scans", "generated")


def _row(title: str, split: str, scans: Sequence[Scan]) -> Row:
    count = f"{len(scans)} room{'s' * (len(scans) > 1)}"
    return Row(f"{title}, {count}", split, f"its {len(scans[0].room.names)}", BOTH)


def _settings(scans: Sequence[Scan], title: str, split: str, hints: str = "") -> Table:
    """From names, with absent names, with each kind of evidence alone, with hints and with clicks."""
    row, names = _row(title, split, scans), scans[0].room.names
    absent = [name for name in ABSENT if name not in names]
    table = {
        row: _from_names(scans),
        row._replace(names=f"{row.names}, and {len(absent)} absent"): _with_absent(scans, absent),
        row._replace(names=f"{row.names}, in {PARTS} parts"): {"mIoU": _in_parts(scans)},
    }
    found: dict[str, list[Segmentation]] = {}
    for setting, left_out in (("network", "pictures"), ("pictures", "geometry")):
        model = _without(scans[0].model, left_out)
        found[setting] = [Scan(model, scan.room, scan.building).label() for scan in scans]
    given = f"{BOTH}, hints" if hints else BOTH
    if hints:
        found[given] = [scan.label(hints=hints) for scan in scans]
    # So a room's clicks do not depend on the other rooms.
    randoms = [np.random.default_rng(0) for _ in scans]
    for count in CLICKS_PER_CLASS * CLICK_DRAWS:
        found.setdefault(f"{given}, {count} click{'s' * (count > 1)} a class", []).extend(
            scan.label(hints=hints, clicks=scan.random_clicks(count, random))
            for scan, random in zip(scans, randoms, strict=True)
        )
    for setting, answers in found.items():
        table[row._replace(side_information=setting)] = {"mIoU": _scores(scans, answers).miou}
    return table


def _from_names(scans: Sequence[Scan]) -> dict[str, float]:
    found = [scan.label() for scan in scans]
    scores, confidence = _scores(scans, found), np.concatenate([one.confidence for one in found])
    return {
        "mIoU": scores.miou,
        "floor, wall, ceiling": fmean(iou for name, iou in scores.ious.items() if name in SHELL),
        "calibration error ↓": calibration_error(
            *_pooled(scans, found), confidence, len(scans[0].room.names)
        ),
    }


def _with_absent(scans: Sequence[Scan], absent: list[str]) -> dict[str, float]:
    found = [scan.label([*scan.room.names, *absent]) for scan in scans]
    taken = [one.keep(absent) for one in found]
    return {
        "mIoU": _scores(scans, found).miou,
        "points taken ↓": 100 * np.concatenate(taken).mean(),
        "in the worst room ↓": 100 * max(points.mean() for points in taken),
    }


def _in_parts(scans: Sequence[Scan]) -> float:
    """The mean IoU when few names are asked at a time, so that a name can also take what was not asked for."""
    names, ious = scans[0].room.names, list[float]()
    for part in (names[first::PARTS] for first in range(PARTS)):
        places = np.array([*map(names.index, part), len(names)])
        truth, labels = _pooled(scans, [scan.label(part) for scan in scans])
        scores = score_answers(truth, places[labels], names)
        ious += [scores.ious[name] for name in part if name in scores.recalls]
    return fmean(ious)


def _scores(scans: Sequence[Scan], found: Sequence[Segmentation]) -> AnswerScores:
    return score_answers(*_pooled(scans, found), scans[0].room.names)


def _pooled(scans: Sequence[Scan], found: Sequence[Segmentation]) -> tuple[np.ndarray, np.ndarray]:
    """The truth and the labels of all points. `found` goes through the scans once, or once for each draw."""
    truth = np.concatenate([scan.room.truth for scan in scans])
    return np.tile(truth, len(found) // len(scans)), np.concatenate([one.labels for one in found])


def _without(model: RoomModel, kind: str) -> RoomModel:
    """With every weight of `pictures`, or of `geometry`, at zero. The other weights are not fitted again."""
    weights = {name: 0 if kind in name else weight for name, weight in PretrainedRooms().weights.items()}
    return RoomModel(PretrainedRooms(weights), model.naming)
