"""Datasets and word vectors from their makers' addresses, fetched on request and cached."""

import dataclasses
import shutil
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path

from zs3d_jax.errors import InputError
from zs3d_jax.locations import cache_folder
from zs3d_jax.names import name_key, suggestion
from zs3d_jax.progress import log, progress

MAX_UNPACKED_BYTES = 32 * 2**30
TIMEOUT_SECONDS = 60


@dataclasses.dataclass(frozen=True)
class Download:
    url: str
    target: str  # the file or folder to take from a zip archive, else the downloaded file's own name
    megabytes: int  # for the progress bar, since a server need not say
    terms: str
    checksum: str | None = None

    @property
    def is_zip(self) -> bool:
        return self.url.endswith(".zip")


DOWNLOADS: dict[str, Download] = {}
ON_APPLICATION: dict[str, str] = {}


def fetch(name: str) -> Path:
    raise InputError(f"No download named {name}.")
