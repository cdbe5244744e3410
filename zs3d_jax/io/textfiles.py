"""Small text files that people write: flagfiles, splits, class lists, hints."""

from pathlib import Path

import webencodings

from zs3d_jax.io.errors import InputError

MAX_TEXT_BYTES = 16 * 2**20


def read_text(path: str | Path) -> str:
    """The file's text: UTF-8, or whatever its byte-order mark says."""
    try:
        with open(path, "rb") as file:
            content = file.read(MAX_TEXT_BYTES + 1)
        if len(content) > MAX_TEXT_BYTES:
            raise InputError(f"{path} is over the limit of {MAX_TEXT_BYTES >> 20} MB; is it the right file?")
        return webencodings.decode(content, "utf-8", errors="strict")[0]
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text (byte {error.start}). Save it as UTF-8.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
