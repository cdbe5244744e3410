"""Sorts the files of a folder into those to read and those that are skipped, each with its reason."""

import collections
import contextlib
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from zs3d_jax.data.files import is_cloud_file
from zs3d_jax.data.files.source import format_of
from zs3d_jax.io.errors import InputError
from zs3d_jax.io.names import some_names
from zs3d_jax.io.progress import log
from zs3d_jax.live.saving import EDITS_ENDING
from zs3d_jax.reporting.escapes import printable
from zs3d_jax.reporting.shape_tables import THUMBNAIL_ENDING

COMPANIONS = (".mtl", ".bin", ".png", ".jpg", ".jpeg", ".webp", ".wdp", ".html", ".svg", ".pdf", ".ifc")
OUR_HEADINGS = (
    "file,label,",
    "file,score,",
    "group,kind,file,",
    "score,centre_x,",
    "instance,name,points,",
    "room,storey,area,",
    "opening,name,centre_x",
    "wall,storey,start_x,",
)
MAX_NAMED = 3  # Files in one line of the log.
# The reasons to skip a file.
UNKNOWN, HIDDEN = "not in a known format", "in a hidden folder"
S3DIS_PIECE = "a piece of an S3DIS room"
ANSWERS = "an earlier output"
# These are no surprise, so the log leaves them out.
COMPANION, GIVEN = "a material, texture or other companion", "given to another flag"


class InputFiles(list[Path]):
    """The files to read. `skipped` has the reason for each other file of their folder."""

    def __init__(self, files: Iterable[Path], skipped: Mapping[Path, str]) -> None:
        super().__init__(files)
        self.skipped = skipped


def input_files(
    location: str, given: Iterable[str] = (), outputs: Iterable[str] = (), whole_rooms: bool = False
) -> InputFiles:
    """The file, or a folder's clouds.

    `given` are the files and folders of other flags. The command's `outputs`, and earlier tables of answers,
    are no part of its input.
    """
    source = Path(location).expanduser()
    if not source.exists():
        raise InputError(f"There is nothing at {location!r}. Give --input a mesh or point file, or a folder.")
    if not source.is_dir():
        return InputFiles([source], {})
    around = {source.resolve(), *source.resolve().parents}
    taken, ours = (
        {Path(path).expanduser().resolve() for path in paths if path} - around for paths in (given, outputs)
    )
    reasons = {}
    for path, reason in sorted(_walk(source, whole_rooms)):
        places = {real := Path(os.path.realpath(path)), *real.parents}
        # A cloud at an output's path stays an input, so that `check_outputs` refuses to replace it.
        if ours.isdisjoint(real.parents) and not (real in ours and reason) and reason != ANSWERS:
            reasons[path] = reason if taken.isdisjoint(places) else GIVEN
    skipped = {path: reason for path, reason in reasons.items() if reason}
    _log_skipped(skipped, source)
    if clouds := [path for path in reasons if path not in skipped]:
        return InputFiles(clouds, skipped)
    if S3DIS_PIECE in skipped.values():
        raise InputError(
            f"{source} holds S3DIS rooms in pieces. Join them with `zs3d prepare`, and give its file."
        )
    raise InputError(f"{source} holds no mesh or point file. See docs/files.md for the formats.")


def _walk(source: Path, whole_rooms: bool) -> Iterator[tuple[Path, str]]:
    """Each file, with the reason to skip it or ''. In hidden folders, only clouds are listed."""
    errors: list[OSError] = []
    for place, folders, names in os.walk(source, onerror=errors.append):
        folder = Path(place)
        # `label` keeps copies of examples beside its output.
        folders[:] = [name for name in folders if not name.endswith(EDITS_ENDING)]
        files = [folder / name for name in names if not name.startswith(".")]
        if any(part.startswith(".") for part in folder.relative_to(source).parts):
            yield from ((path, HIDDEN) for path in filter(is_cloud_file, files))
            continue
        yield from ((folder / name, "a link to a folder") for name in folders if (folder / name).is_symlink())
        # S3DIS keeps each room's points a second time, in a file for each object.
        is_s3dis = folder.name == "Annotations" and any(
            re.fullmatch(r"(floor|wall)_\d+\.txt", n) for n in names
        )
        for path in files:
            is_piece = whole_rooms and is_s3dis and folder != source and path.suffix == ".txt"
            yield path, S3DIS_PIECE if is_piece else _reason(path)
    yield from ((Path(error.filename), "a folder that cannot be read") for error in errors)


def _reason(path: Path) -> str:
    if path.name.endswith(THUMBNAIL_ENDING):
        return ANSWERS
    if not is_cloud_file(path):
        return COMPANION if format_of(path) in COMPANIONS else UNKNOWN
    with contextlib.suppress(OSError):  # Reading it as a cloud reports that.
        if path.exists() and not path.is_file():
            return "a pipe or a device"
        if path.suffix.lower() == ".csv":
            with open(path, encoding="utf-8-sig", errors="replace") as file:
                return ANSWERS * file.read(21).startswith(OUR_HEADINGS)
    return ""


def _log_skipped(skipped: dict[Path, str], source: Path) -> None:
    names = collections.defaultdict(list)
    for path, reason in skipped.items():
        if reason not in (COMPANION, GIVEN):
            names[reason].append(printable(str(path.relative_to(source))))
    for reason, files in names.items():
        log.warning("Skipped, as %s: %s", reason, some_names(files, MAX_NAMED))
