"""Our own NPZ archives, as bytes."""

import io

import numpy as np


def npz_arrays(content: bytes) -> dict[str, np.ndarray]:
    """Raises ValueError if the archive is damaged, or holds a pickle."""
    try:
        return dict(np.load(io.BytesIO(content), allow_pickle=False))
    except MemoryError:
        raise
    except Exception as error:  # zipfile, zlib and numpy's parser of headers each have errors of their own.
        raise ValueError(str(error)) from None
