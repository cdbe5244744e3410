"""The record that describes a LAS file's extra dimensions. laspy forgets no-data values and gets ranges wrong."""

from typing import Any

import numpy as np

EXTRA_BYTES_RECORD = ("LASF_Spec", 4)
# How the extra bytes record describes one dimension. No-data, min and max are in the dimension's kind of number.
DESCRIPTOR = np.dtype([
    ("reserved", "V2"), ("type", "u1"), ("options", "u1"), ("name", "S32"), ("unused", "V4"),
    ("no_data", "<u8", 3), ("min", "<u8", 3), ("max", "<u8", 3), ("scale", "<f8", 3), ("offset", "<f8", 3),
    ("description", "S32"),
])  # fmt: skip
HAS_NO_DATA, HAS_RANGE = 0b001, 0b110  # Bits of a descriptor's options.


def descriptors_of(header: Any) -> np.ndarray:
    records = header.vlrs.get("ExtraBytesVlr")
    return np.frombuffer(b"".join(record.record_data_bytes() for record in records), DESCRIPTOR)


def stored_range(values: np.ndarray, descriptor: np.void) -> list[np.ndarray]:
    """The least and greatest stored values that are data, in the descriptor's 64-bit types. Empty if none is."""
    if not descriptor["type"] or not len(values):  # Type 0 is plain bytes.
        return []
    table = values.reshape(len(values), -1).astype(f"<{values.dtype.kind}8")
    is_data = np.isfinite(table)
    if descriptor["options"] & HAS_NO_DATA:
        is_data &= table != descriptor["no_data"].view(table.dtype)[: table.shape[1]].astype(values.dtype)
    table = table[is_data.all(axis=1)]
    return [table.min(axis=0), table.max(axis=0)] if len(table) else []


def set_range(descriptor: np.void, found: list[np.ndarray]) -> None:
    if found:
        descriptor["options"] |= HAS_RANGE
        for field, ends in ("min", np.min(found, axis=0)), ("max", np.max(found, axis=0)):
            descriptor[field][: len(ends)] = ends.view("<u8")
    elif descriptor["type"]:
        descriptor["options"] &= 255 - HAS_RANGE
