"""The records of a labelled LAS file: the input's that still hold, the coordinate system, and our own."""

import json
import struct
from collections.abc import Mapping, Sequence
from typing import Any

from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.files.attributes import ascii_name
from zs3d_jax.data.files.crs import cloud_wkt
from zs3d_jax.data.files.geokeys import DOUBLES_RECORD, KEYS_RECORD, TEXT_RECORD
from zs3d_jax.data.files.las_crs import PROJECTION_RECORDS, WKT_RECORD
from zs3d_jax.data.files.las_extra_bytes import EXTRA_BYTES_RECORD

MAX_RECORD_BYTES = 65535
CLASS_RECORDS = "zs3d_jax"  # They hold the class names, and mark the labels as a model's.
ABOUT_RECORDS = "zs3d_jax_about"
INPUT_RECORDS = "zs3d_jax_input"  # The input's that would contradict ours, each under its own number.
LOOKUP_RECORD, WAVEFORM_RECORD = ("LASF_Spec", 0), ("LASF_Spec", 65535)
GEOKEY_RECORDS = {(PROJECTION_RECORDS, number) for number in (KEYS_RECORD, DOUBLES_RECORD, TEXT_RECORD)}
UNCLASSIFIED = 1


def record_key(record: Any) -> tuple[str, int]:
    return record.user_id, record.record_id


def read_json(header: Any, user: str) -> Any:
    content = b"".join(record.record_data for record in header.vlrs if record.user_id == user)
    return json.loads(content) if content else None


def output_records(
    header: Any, cloud: Cloud, classes: Sequence[str], about: Mapping[str, Any]
) -> tuple[list[Any], list[Any]]:
    """The records before the points, but for that of the extra bytes, and those after them."""
    import laspy

    given = [*header.vlrs, *(header.evlrs or ())]
    # Keys that WKT cannot restate stay in force: most programs read them in any version.
    wkt = cloud.crs if GEOKEY_RECORDS.intersection(map(record_key, given)) else cloud_wkt(cloud)
    replaced = {EXTRA_BYTES_RECORD, (PROJECTION_RECORDS, WKT_RECORD)} if wkt else {EXTRA_BYTES_RECORD}
    replaced |= {LOOKUP_RECORD} if read_json(header, ABOUT_RECORDS) else set()
    set_aside = {LOOKUP_RECORD} | (GEOKEY_RECORDS if wkt else set())

    def kept(records: Sequence[Any]) -> list[Any]:
        return [
            laspy.VLR(INPUT_RECORDS, record.record_id, record.description, record.record_data_bytes())
            if record_key(record) in set_aside
            else record
            for record in records
            # A COPC index describes the input's bytes.
            if record_key(record) not in replaced
            and record.user_id not in (CLASS_RECORDS, ABOUT_RECORDS, "copc")
        ]

    before, after = kept(header.vlrs), kept(header.evlrs or ())
    if wkt:
        place = before if len(wkt.encode()) < MAX_RECORD_BYTES else after
        place.append(laspy.vlrs.known.WktCoordinateSystemVlr(wkt))
    before.append(laspy.VLR(*LOOKUP_RECORD, "Classification lookup", _lookup(classes, about["codes"])))
    for user, title, value in (CLASS_RECORDS, "classes", list(classes)), (ABOUT_RECORDS, "details", about):
        content = json.dumps(value).encode()
        before += [
            laspy.VLR(user, 1, f"Model-labelled {title}, as JSON", content[start:][:MAX_RECORD_BYTES])
            for start in range(0, len(content), MAX_RECORD_BYTES)
        ]
    return before, sorted(after, key=lambda record: record_key(record) != WAVEFORM_RECORD)


def _lookup(classes: Sequence[str], codes: Sequence[int]) -> bytes:
    """The standard's table of 256 names, each of up to 15 ASCII characters."""
    names = dict(zip(codes, classes, strict=True)) | {UNCLASSIFIED: "unclassified"}
    plain = {code: ascii_name(name, f"class {code}").replace("_", " ") for code, name in names.items()}
    return b"".join(struct.pack("<B15s", code, plain.get(code, "").encode()) for code in range(256))
