"""Datasets and word vectors from their makers' addresses, fetched on request and cached."""

import contextlib
import dataclasses
import gzip
import logging
import shutil
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path, PurePosixPath

from zs3d_jax.io.errors import InputError
from zs3d_jax.io.locations import cache_folder
from zs3d_jax.io.names import name_key, suggestion
from zs3d_jax.io.progress import log, progress, track

MAX_UNPACKED_BYTES = 32 * 2**30
CHUNK_BYTES = 2**20
TIMEOUT_SECONDS = 60


@dataclasses.dataclass(frozen=True)
class Download:
    url: str
    file: str  # a .zip or a .gz
    terms: str
    member: str | None = None  # the file or folder to take from a zip; a .gz is used as it is
    sha256: str | None = None


DOWNLOADS = {
    "modelnet40": Download(
        "https://modelnet.cs.princeton.edu/ModelNet40.zip",
        "ModelNet40.zip",
        "Wu et al. 2015, for academic research only",
        member="ModelNet40",
    ),
    "glove": Download(
        "https://nlp.stanford.edu/data/glove.6B.zip",
        "glove.6B.zip",
        "Pennington et al. 2014, Public Domain Dedication and License",
        member="glove.6B.300d.txt",
        sha256="617afb2fe6cbd085c235baf7a465b96f4112bd7f7ccb2b2cbd649fed9cbcf2fb",
    ),
    "word2vec": Download(
        "https://drive.usercontent.google.com/download?id=0B7XkCwpI5KDYNlNUTTlSS21pQmM"
        "&export=download&confirm=t&resourcekey=0-wjGZdNAUop6WykTtMip30g",
        "GoogleNews-vectors-negative300.bin.gz",
        "Mikolov et al. 2013, see https://code.google.com/archive/p/word2vec/",
    ),
}

BY_HAND = {
    "s3dis": "Accept its agreement at https://goo.gl/forms/4SoGp4KtH1jfRqEj2",
    "scannet": "Apply as described at https://github.com/ScanNet/ScanNet",
    "scanobjectnn": "Apply at https://hkust-vgd.github.io/scanobjectnn/",
    "mcgill": "Get its meshes from https://www.cim.mcgill.ca/~shape/benchMark/",
    "shrec2015": "Get it from http://www.icst.pku.edu.cn/zlian/shrec15-non-rigid/index.htm",
}


def dataset_path(name_or_path: str) -> Path:
    """A path as it is. A dataset's bare name downloads it, or says where to apply for it."""
    path = Path(name_or_path).expanduser()
    is_name = name_or_path.lower() in ("modelnet40", *BY_HAND) and not path.exists()
    return fetch(name_or_path) if is_name else path


def fetch(name: str) -> Path:
    """The cached file or folder for a key of `DOWNLOADS`. It has that path only once it is whole."""
    key = name_key(name)
    if key in BY_HAND:
        raise InputError(f"{name} cannot be downloaded for you. {BY_HAND[key]} and give --data its folder.")
    if key not in DOWNLOADS:
        raise InputError(
            f"There is no download named {name!r}{suggestion(name, [*DOWNLOADS, *BY_HAND])}. "
            f"Choose from: {', '.join(DOWNLOADS)}."
        )
    import filelock

    download = DOWNLOADS[key]
    try:
        folder = cache_folder("downloads")
        target = folder / (download.member or download.file)
        if not target.exists():
            with filelock.FileLock(folder / f".{key}.lock"):
                if not target.exists():  # another process may have fetched it while this one waited
                    _install(download, folder / f".{key}.partial", target)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(
            f"Cannot get {key}: {str(error).rstrip('.')}. Check the connection and the free space under "
            f"$ZS3D_CACHE and try again, or get {download.url} with a browser, unpack it and give its path."
        ) from None
    return target


def _install(download: Download, staging: Path, target: Path) -> None:
    shutil.rmtree(staging, ignore_errors=True)  # left by a process that was killed
    try:
        archive = _retrieve(download, staging)
        if download.member:
            _unzip(archive, download.member)
        else:
            _check_gzip(archive)
        (staging / target.name).rename(target)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _retrieve(download: Download, folder: Path) -> Path:
    import pooch

    pooch.get_logger().setLevel(logging.WARNING)
    log.info("Downloading %s (%s)", download.file, download.terms)
    with contextlib.closing(_PoochBar(f"{download.file} (MB)")) as bar:
        http = pooch.HTTPDownloader(progressbar=bar, chunk_size=CHUNK_BYTES, timeout=TIMEOUT_SECONDS)
        path = Path(pooch.retrieve(download.url, None, download.file, folder, downloader=http))
    with open(path, "rb") as file:
        if file.read(512).lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<"):
            raise ValueError("the server sent a web page, such as a sign-in or quota notice, in its place")
    # Checked here and not by pooch, so that a web page is called one.
    if download.sha256 and pooch.file_hash(str(path)) != download.sha256:
        raise ValueError("the file's checksum is wrong")
    return path


class _PoochBar:
    """Our progress bar behind the interface that pooch calls, which learns `total` only from the reply."""

    def __init__(self, title: str) -> None:
        self.title, self.total, self.done = title, 0, 0
        self.stack = contextlib.ExitStack()
        self.show: Callable[..., None] | None = None

    def update(self, count: int) -> None:
        if self.done < self.total:
            self.show = self.show or self.stack.enter_context(progress(self.title, _megabytes(self.total)))
            self.done = min(self.done + count, self.total)
            self.show(_megabytes(self.done))

    def reset(self) -> None:
        pass

    def close(self) -> None:
        self.stack.close()


def _megabytes(size: int) -> int:
    return -(-size // 2**20)


def _unzip(path: Path, member: str) -> None:
    """`ZipFile.extract` checks each CRC, stops at the declared size and makes no links."""
    with zipfile.ZipFile(path) as archive:
        entries = [entry for entry in archive.infolist() if entry.filename.split("/")[0] == member]
        if not entries:
            raise ValueError(f"the archive has no {member}")
        if any(".." in PurePosixPath(entry.filename).parts for entry in entries):
            raise ValueError("the archive names a path outside its own folder")
        if sum(entry.file_size for entry in entries) > MAX_UNPACKED_BYTES:
            raise ValueError(f"the archive unpacks to more than {MAX_UNPACKED_BYTES >> 30} GB")
        for entry in track(entries, f"Unpacking {path.name}"):
            archive.extract(entry, path.parent)


def _check_gzip(path: Path) -> None:
    """A reply with no length can end early without an error; the CRC at the file's end tells."""
    log.info("Checking %s", path.name)
    with gzip.open(path) as file:
        if not 0 < file.seek(MAX_UNPACKED_BYTES) < MAX_UNPACKED_BYTES:
            raise ValueError(f"the file is empty or unpacks to more than {MAX_UNPACKED_BYTES >> 30} GB")
