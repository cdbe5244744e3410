"""Our own NPZ archives, as bytes."""

import io
import threading
from collections.abc import Mapping
from typing import Any

import numpy as np

# numpy reads a header with `ast`, whose depth count Python 3.11 shares between threads.
_PARSING = threading.Lock()


def npz_bytes(arrays: Mapping[str, Any]) -> bytes:
    archive = io.BytesIO()
    np.savez_compressed(archive, allow_pickle=False, **arrays)
    return archive.getvalue()


def npz_arrays(content: bytes) -> dict[str, np.ndarray]:
    """Raises ValueError if the archive is damaged, or holds a pickle."""
    try:
        with _PARSING:
            return dict(np.load(io.BytesIO(content), allow_pickle=False))
    except MemoryError:
        raise
    except Exception as error:  # zipfile, zlib and numpy's parser of headers each have errors of their own.
        raise ValueError(str(error)) from None
