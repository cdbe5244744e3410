"""A digest of what a module's results depend on, so that a cache's keys follow the code that made an entry."""

import functools
import hashlib
import json
import re
from pathlib import Path

from zs3d_jax.io.weights import fitted

ROOT = Path(__file__).parents[2]  # The folder that holds the package.
# By import name, the distributions whose arithmetic or decoding shows in a result.
LIBRARIES = {"PIL": "pillow"} | {name: name for name in ("jax", "numpy", "scipy", "tokenizers", "trimesh")}

# Parsing the sources would take a hundred times as long. A test checks these against Python's own parser.
IMPORT = re.compile(r"\n *(?:from ([\w.]+) import (\([^)]*|.*)|import ([\w.]+))")
DATA_FILE = re.compile(r'Path\(__file__\)\.with_name\("(.+?)"\)')
SECTION = re.compile(r'fitted\(\)(?! ->)(?:\[\s*"(\w+)")?')


def code_digest(*modules: str, without: Path | None = None) -> str:
    """Covers these modules, all that they import from the package, and the data files that lie beside them.

    Of `weights.json` it covers the sections that those modules name, and of `LIBRARIES` those that they import.
    `without` is a data file to leave out.
    """
    digest, sections = _sources_digest(modules, without)
    # "" stands for a section whose name is computed, which may be any.
    weights = {name: values for name, values in fitted().items() if {name, ""} & sections}
    return hashlib.sha256((digest + json.dumps(weights, sort_keys=True)).encode()).hexdigest()


def imported(*modules: str) -> set[str]:
    """These modules, and all that they import at any depth, even inside functions. Libraries are not entered."""
    found, waiting = set(), set(modules)
    while waiting:
        found |= waiting
        waiting = {name for module in waiting for name in _imports(module)} - found
    return found


@functools.cache
def _sources_digest(modules: tuple[str, ...], without: Path | None) -> tuple[str, set[str]]:
    digest, sections = hashlib.sha256(), set()
    for module in sorted(imported(*modules)):
        if module in LIBRARIES:
            digest.update(_version(LIBRARIES[module]).encode())
        elif path := _paths().get(module):
            source = _source(path)
            digest.update(f"{module}\0{source}\0".encode())
            sections.update(SECTION.findall(source))
            for file in map(path.with_name, DATA_FILE.findall(source)):
                content = b"" if file == without else file.read_bytes()
                digest.update(content.replace(b"\r\n", b"\n") if file.suffix == ".csv" else content)
    return digest.hexdigest(), sections


@functools.cache
def _imports(module: str) -> set[str]:
    """Modules of the package by their full names, and libraries by their top-level ones."""
    if module not in _paths():
        return set()
    names = set()
    for parent, members, plain in IMPORT.findall("\n" + _source(_paths()[module])):
        names |= {parent or plain, *(f"{parent}.{member}" for member in re.findall(r"\w+", members))}
    libraries = {name.partition(".")[0] for name in names} - {"zs3d_jax"}
    # This module reads weights, but makes no entry.
    return libraries | (names & _paths().keys()) - {__name__}


@functools.cache
def _paths() -> dict[str, Path]:
    files = (ROOT / "zs3d_jax").rglob("*.py")
    return {".".join(path.parts[len(ROOT.parts) :])[:-3].removesuffix(".__init__"): path for path in files}


@functools.cache
def _source(path: Path) -> str:
    return path.read_text("utf-8")  # Reading text turns Windows line endings into plain ones.


@functools.cache
def _version(distribution: str) -> str:
    import importlib.metadata

    return importlib.metadata.version(distribution)
