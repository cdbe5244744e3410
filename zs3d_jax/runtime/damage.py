"""Tells a checkpoint that is damaged from one that merely cannot be read just now."""

import json
import re
import zlib
from collections.abc import Iterator

from etils import epath

CHECKSUMS = "checksums.json"
ORBAX_INDEX, ORBAX_FILES = "_METADATA", {"_METADATA", "manifest.ocdbt"}
# TensorStore's words for a failed checksum, a file that is short or absent, and data that does not decompress.
BAD_CONTENT = re.compile(r"DATA_LOSS|OUT_OF_RANGE|NOT_FOUND|Truncated Zstd|ZSTD_decompress")


def record_checksums(step: epath.Path) -> None:
    (step / CHECKSUMS).write_text(json.dumps(dict(_checksums(step))))


def is_damaged(step: epath.Path, failure: BaseException) -> bool:
    """Whether the files themselves explain a failed restore. Raises if any of them cannot be read."""
    found = dict(_checksums(step))
    recorded = _json(step / CHECKSUMS) if CHECKSUMS in found else None
    if recorded is not None:
        return any(found.get(name) != checksum for name, checksum in recorded.items())
    # The save was cut short, or is from before checksums were recorded.
    if not found.keys() >= ORBAX_FILES or _json(step / ORBAX_INDEX) is None:
        return True
    return any(
        BAD_CONTENT.search(str(error)) or "incomplete checkpoint" in str(error) for error in _causes(failure)
    )


def _checksums(folder: epath.Path, prefix: str = "") -> Iterator[tuple[str, int]]:
    """Not `walk` or `glob`, which pass over a folder that they cannot list."""
    for path in folder.iterdir():
        if path.is_dir():
            yield from _checksums(path, f"{prefix}{path.name}/")
        else:
            yield prefix + path.name, zlib.crc32(path.read_bytes())


def _json(path: epath.Path) -> dict | None:
    content = path.read_bytes()
    try:
        return json.loads(content)
    except ValueError:
        return None


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__
