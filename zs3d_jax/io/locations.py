"""Where the project's own files and its cache are."""

import os
from pathlib import Path


def shipped(folder: str) -> Path:
    """`splits`, `hints`, `launch/flags` or `launch/grids`: inside an installed package, else the checkout."""
    package = Path(__file__).parents[1]
    installed = package / "shipped"
    return (installed if installed.is_dir() else package.parent) / folder


def cache_folder(purpose: str) -> Path:
    """A folder under `$ZS3D_CACHE` (default `~/.cache/zs3d_jax`) whose contents can always be made again."""
    folder = Path(os.environ.get("ZS3D_CACHE") or Path.home() / ".cache" / "zs3d_jax") / purpose
    folder.mkdir(parents=True, exist_ok=True)
    return folder
