"""Datasets, word vectors and models from their makers' addresses, fetched on request and cached."""

import dataclasses
import gzip
import hashlib
import os
import shutil
import zipfile
import zlib
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

from zs3d_jax.io.errors import DownloadError, InputError, brief
from zs3d_jax.io.locations import cache_folder, cache_root
from zs3d_jax.io.names import name_key
from zs3d_jax.io.progress import log, progress, track

MAX_UNPACKED_BYTES = 32 * 2**30  # So that a wrong archive cannot fill the disk.
CHUNK_BYTES = 2**20  # Written at a time.
TIMEOUT_SECONDS = 60  # Of silence from the server, not of the whole download.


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
    import filelock

    download = DOWNLOADS[key]
    target = cache_root() / "downloads" / (download.member or download.file)
    if os.path.exists(target):  # Even in a cache that is read-only.
        return target
    try:
        target = cache_folder("downloads") / target.name
        with filelock.FileLock(target.with_name(f".{key}.lock")):
            if not target.exists():  # Another process may have fetched it while this one waited.
                _install(download, target.with_name(f".{key}.partial"), target)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        cause, fix = _known_cause(error) or (
            str(error).rstrip("."),
            "Check the connection and the free space under $ZS3D_CACHE and try again",
        )
        raise DownloadError(
            f"Cannot get {key}: {cause}. {fix}, or get {download.url} with a browser, unpack it and give its path."
        ) from None
    return target


def hub_file(repo: str, file: str, revision: str, otherwise: str) -> Path:
    """A model's file at a commit, from Hugging Face's cache if it is there. `otherwise` ends the error's advice."""
    import huggingface_hub

    if isinstance(cached := huggingface_hub.try_to_load_from_cache(repo, file, revision=revision), str):
        return Path(cached)
    host = urlsplit(huggingface_hub.constants.ENDPOINT).hostname  # $HF_ENDPOINT may name a mirror.
    ending = f", or {otherwise}."
    if huggingface_hub.constants.HF_HUB_OFFLINE:
        raise DownloadError(
            f"{file} of {repo} has not been downloaded from {host} yet, and offline mode is on. "
            f"Unset $HF_HUB_OFFLINE and $TRANSFORMERS_OFFLINE for one run{ending}"
        )
    log.info("Downloading %s of %s from %s", file, repo, host)
    try:
        return Path(huggingface_hub.hf_hub_download(repo, file, revision=revision))
    except Exception as error:  # The client passes on its HTTP library's errors, which share no base.
        first = error.__cause__ or error  # It wraps most of them in one that only blames the connection.
        cause, fix = _known_cause(first, "Check $HF_ENDPOINT and $HF_TOKEN") or (
            brief(first),
            "Check the connection and the free space",
        )
        raise DownloadError(f"Cannot get {file} of {repo} from {host}: {cause}. {fix}{ending}") from None


def _known_cause(error: BaseException, if_refused: str = "Try again later") -> tuple[str, str] | None:
    """The cause and the fix of a failure that is not the connection's."""
    if "SOCKS" in (text := str(error)) and ("not installed" in text or "Missing dependencies" in text):
        package = "socksio" if "socksio" in text else "PySocks"  # For the hub's client; for requests.
        return "a SOCKS proxy is set, and the package for it is missing", f"Run `pip install {package}`"
    status = getattr(getattr(error, "response", None), "status_code", 0)
    return (f"the server refused it with HTTP status {status}", if_refused) if 400 <= status < 500 else None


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
    import requests

    log.info("Downloading %s (%s)", download.file, download.terms)
    folder.mkdir()
    path, digest = folder / download.file, hashlib.sha256()
    with requests.get(download.url, stream=True, timeout=TIMEOUT_SECONDS) as reply, open(path, "wb") as file:
        reply.raise_for_status()
        total = _megabytes(int(reply.headers.get("Content-Length", 0)))
        with progress(f"{download.file} (MB)", total, quiet=not total) as update:
            for chunk in reply.iter_content(CHUNK_BYTES):
                if not file.tell() and chunk.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<"):
                    raise ValueError(
                        "the server sent a web page, such as a sign-in or quota notice, in its place"
                    )
                file.write(chunk)
                digest.update(chunk)
                update(min(_megabytes(file.tell()), total))
    if download.sha256 and digest.hexdigest() != download.sha256:
        raise ValueError("the file's checksum is wrong")
    return path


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
