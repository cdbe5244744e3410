"""Fuzzes the readers, and writes back what they read: `python -m tests.fuzz [CPU_SECONDS] [FIRST_CASE]`. Unix only.

The seeds are the files that the readers' tests write. Any input must give a cloud or an InputError, within limits
of time and memory. One input of each kind of failure is kept, and its folder is printed.
"""

import collections
import contextlib
import gzip
import io
import logging
import multiprocessing
import os
import random
import re
import resource
import shutil
import signal
import struct
import subprocess
import sys
import tempfile
import traceback
import zipfile
from pathlib import Path

import numpy as np

from tests.meshes import zipped
from zs3d_jax.data.files import is_cloud_file, read_cloud, write_labelled
from zs3d_jax.data.files.source import format_of
from zs3d_jax.io.errors import InputError

MAX_SEED_BYTES, MAX_MEMORY, MAX_CASE_SECONDS = 50_000, 4 * 2**30, 20
NUMBERS = (
    b"0 -1 1 2 3 4 7 255 256 65536 99999999 2147483647 4294967296 1e19 1e38 1e308 -1e308 1e-320 0.5 nan inf"
)
WORDS = [
    *NUMBERS.split(),
    b"",
    b"null",
    b"true",
    b"[]",
    b"{}",
    b'"a"',
    "é".encode(),
    b"\xff",
    b"\0",
    b"x" * 300,
]
BINARY = [struct.pack(f"<{kind}", value) for kind in "fd" for value in (np.nan, np.inf, 3e38, 1e-40)]
BINARY += [b"\0", b"\0" * 8, b"\xff", b"\xff" * 4, b"\xff" * 8, b"\xff\xff\xff\x7f", struct.pack("<d", 1e308)]
E57_PAGE = 1020  # Each is followed by its CRC-32C.


def mutated(content, rng):
    """Mostly changes what is inside a container, and keeps its lengths and checksums right."""
    with contextlib.suppress(Exception):  # Some seeds are damaged already.
        if rng.random() < 0.1:
            pass
        elif content.startswith(b"\x1f\x8b"):
            return gzip.compress(mutated(gzip.decompress(content), rng), 1)
        elif content.startswith(b"PK"):
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                members = {name: archive.read(name) for name in archive.namelist()}
            name = rng.choice(list(members))
            return zipped(members | {name: mutated(members[name], rng)})
        elif content.startswith(b"glTF") and rng.random() < 0.6:
            end = 20 + int.from_bytes(content[12:16], "little")
            text, rest = mutated(content[20:end], rng), content[end:]
            return (
                struct.pack("<4sIII4s", b"glTF", 2, 20 + len(text + rest), len(text), b"JSON") + text + rest
            )
        elif content.startswith(b"ASTM-E57"):
            changed = edited(content, rng, keeps_length=True)
            pages = (changed[start : start + E57_PAGE] for start in range(0, len(content), E57_PAGE + 4))
            return b"".join(page + crc32c(page) for page in pages)
    for _ in range(rng.choice([1, 1, 1, 2, 4])):
        content = edited(content, rng, keeps_length=b"\0" in content and rng.random() < 0.7)
    return content


def edited(content, rng, keeps_length):
    tokens = list(re.finditer(rng.choice([rb"-?\d[\d.e]*", rb"\w+", rb".+\n?"]), content))
    start = rng.randrange(1 + min(len(content), rng.choice([400, 1500, len(content)])))  # Headers come first.
    if tokens and rng.random() < (0.3 if b"\0" in content else 0.85):
        token = rng.choice(tokens[: rng.choice([40, None])])
        start, end = token.span()
        new = rng.choice([rng.choice(WORDS), rng.choice(WORDS), rng.choice(tokens)[0], token[0] * 2])
    else:
        new = rng.choice([rng.choice(BINARY), rng.randbytes(1), bytes([rng.randrange(32)])])
        end = rng.choice([start, start + 1, start + rng.randrange(50), len(content)])
    return content[:start] + new + content[start + len(new) if keeps_length else end :]


def crc32c(page):
    value = 0xFFFFFFFF
    for byte in page:
        value ^= byte
        for _ in range(8):
            value = value >> 1 ^ 0x82F63B78 * (value & 1)
    return struct.pack(">I", value ^ 0xFFFFFFFF)


def seeds_by_format(folder):
    tests = sorted(Path(__file__).parent.glob("data/test_files*.py"))
    subprocess.run([sys.executable, "-m", "pytest", "-q", f"--basetemp={folder}", *tests], check=False)
    seeds = collections.defaultdict(dict)
    for file in sorted(folder.glob("test_*/**/*")):
        if file.is_file() and is_cloud_file(file) and file.stat().st_size < MAX_SEED_BYTES:
            seeds[format_of(file)].setdefault(file.read_bytes(), file)
    return [list(files.values()) for files in seeds.values()]


def run_case(seed, folder, rng):
    """Whether the changed file was read."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    companions = [file for file in sorted(seed.parent.iterdir()) if file.suffix in (".mtl", ".png", ".bin")]
    files = [Path(shutil.copy(file, folder)) for file in dict.fromkeys([seed, *companions])]
    changed = files[0] if rng.random() < 0.7 else rng.choice(files)
    changed.write_bytes(mutated(changed.read_bytes(), rng))
    out, cloud = folder / f"written.{rng.choice(['ply', 'las', 'laz', 'npy'])}", None
    try:
        cloud = read_cloud(files[0])
        labels = np.arange(len(cloud.xyz)) % 2
        keep = rng.choice([None, labels == 0])
        write_labelled(out, cloud, labels, labels / 2, ["a", "b"], np.eye(2, 3), keep=keep)
    except InputError as error:
        assert "this machine's memory" not in str(error), "a small file ran out of memory"
        return cloud is not None
    assert len(read_cloud(out).xyz) == (len(labels) if keep is None else keep.sum())
    return True


def keep_failure(root, kind, case, detail=""):
    if not (kept := root / "failures" / re.sub(r"\W+", "_", kind)).exists():
        shutil.copytree(root / "case", kept)
        print(f"Case {case}: {kept}\n{detail}", flush=True)


def work(seeds, root, case, read, seconds):
    resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY, MAX_MEMORY))
    os.dup2(os.open(root / "stderr.txt", os.O_WRONLY | os.O_CREAT | os.O_APPEND), 2)
    logging.disable()
    while sum(os.times()[:2]) < seconds:
        case.value += 1
        # Either signal ends the process. The second is for a deadlock, which uses no processor time.
        signal.setitimer(signal.ITIMER_PROF, MAX_CASE_SECONDS)
        signal.alarm(3 * MAX_CASE_SECONDS)
        rng = random.Random(case.value)
        try:
            read.value += run_case(rng.choice(rng.choice(seeds)), root / "case", rng)
        except BaseException as error:
            frames = [
                frame for frame in traceback.extract_tb(error.__traceback__) if "zs3d_jax/" in frame.filename
            ]
            cause = re.sub(r"\S*/\S*|\d", "", str(error))[:50]
            kind = f"{type(error).__name__} {frames[-1].name if frames else ''} {cause}"
            keep_failure(root, kind, case.value, traceback.format_exc(-3))


def main(seconds=600, first=0):
    root, processes = Path(tempfile.mkdtemp(prefix="fuzz")), multiprocessing.get_context("fork")
    seeds = seeds_by_format(root / "seeds")
    case, read, end = (
        processes.RawValue("q", first),
        processes.RawValue("q", 0),
        sum(os.times()[2:4]) + seconds,
    )
    while (left := end - sum(os.times()[2:4])) > 0:
        worker = processes.Process(target=work, args=(seeds, root, case, read, left))
        worker.start()
        worker.join()
        if worker.exitcode:
            keep_failure(root, f"died {worker.exitcode} in case {case.value}", case.value)
    failures = len(list(root.glob("failures/*")))
    print(f"{case.value - first:,} cases from {sum(map(len, seeds))} seeds of {len(seeds)} formats: ", end="")
    print(f"{read.value:,} were read, and {failures} kinds failed.")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
