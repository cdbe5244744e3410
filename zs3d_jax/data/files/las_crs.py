"""What the coordinate system of a LAS file says about its unit and its up axis."""

import contextlib
from typing import Any

import numpy as np

from zs3d_jax.data.files.columns import stated_units
from zs3d_jax.data.files.source import FormatError
from zs3d_jax.io.textfiles import decode

PROJECTION_RECORDS = "LASF_Projection"
WKT_RECORD, KEYS_RECORD, DOUBLES_RECORD = 2112, 34735, 34736
# GeoTIFF's keys, and its kinds of model.
MODEL, GEOGRAPHIC_CRS, PROJECTED_CRS, VERTICAL_CRS = 1024, 2048, 3072, 4096
LINEAR_UNIT, LINEAR_UNIT_METRES, VERTICAL_UNIT = 3076, 3077, 4099
GEOGRAPHIC, GEOCENTRIC = 2, 3
HORIZONTAL, VERTICAL = "x", "z"
REPROJECT = "Convert it to a projected CRS, such as UTM, for example with `pdal translate` or `las2las`."


def stated_frame(header: Any) -> dict[str, Any]:
    """The fields of a Cloud that the file's coordinate system settles."""
    records = {
        record.record_id: record.record_data_bytes()
        for record in [*header.vlrs, *(header.evlrs or ())]
        if record.user_id == PROJECTION_RECORDS
    }
    if not records:
        return {}
    wkt = _crs(decode(records.get(WKT_RECORD, b"")).strip("\0 "))
    keys = _geo_keys(records)
    # A file may have both. Its header says which one counts.
    if wkt and (header.global_encoding.wkt or not keys):
        in_degrees, is_geocentric, scales = wkt.is_geographic, wkt.is_geocentric, _scales(wkt)
    else:
        is_unprojected = GEOGRAPHIC_CRS in keys and not keys.keys() & {MODEL, PROJECTED_CRS, LINEAR_UNIT}
        in_degrees, is_geocentric = (
            keys.get(MODEL) == GEOGRAPHIC or is_unprojected,
            keys.get(MODEL) == GEOCENTRIC,
        )
        scales = _key_scales(keys)
    # Exporters also leave such systems on points that are plainly in another.
    reach = np.abs([header.mins, header.maxs])
    if in_degrees and reach[:, :2].max() <= 360:
        raise FormatError(f"has coordinates in degrees. {REPROJECT}")
    if is_geocentric and reach.max() > 1e6:
        raise FormatError(f"has geocentric coordinates, in which no axis is up. {REPROJECT}")
    if in_degrees or is_geocentric or not scales:
        return {}
    return {"up_axis": None if wkt and wkt.is_engineering else "z", **stated_units(scales)}


def local_wkt(metres: float) -> str:
    """A coordinate system that states a unit and no more."""
    return (
        f'LOCAL_CS["local",LOCAL_DATUM["unknown",0],UNIT["unit",{metres!r}],AXIS["X",EAST],AXIS["Y",NORTH]]'
    )


def _geo_keys(records: dict[int, bytes]) -> dict[int, float]:
    """After a header, each key is four numbers: its id, where its value is, a count, and the value or its index."""
    directory, doubles = records.get(KEYS_RECORD, b""), records.get(DOUBLES_RECORD, b"")
    entries = np.frombuffer(directory, "<u2", len(directory) // 8 * 4).reshape(-1, 4)[1:].tolist()
    values = np.frombuffer(doubles, "<f8", len(doubles) // 8).tolist()
    keys = {key: value for key, place, _, value in entries if place == 0 and value}
    return keys | {
        key: values[i] for key, place, _, i in entries if place == DOUBLES_RECORD and i < len(values)
    }


def _key_scales(keys: dict[int, float]) -> dict[str, float]:
    """Metres a unit. A key for the unit overrides that of the system, which is how feet are usually declared."""
    from pyproj.database import get_units_map

    scales: dict[str, float] = {}
    for key in PROJECTED_CRS, VERTICAL_CRS:
        if key in keys and (crs := _crs(f"EPSG:{keys[key]}")):
            scales |= _scales(crs)
    if keys.get(LINEAR_UNIT_METRES, 0) > 0:
        scales[HORIZONTAL] = keys[LINEAR_UNIT_METRES]
    units = {unit.code: unit.conv_factor for unit in get_units_map("EPSG", "linear").values()}
    for axes, key in (HORIZONTAL, LINEAR_UNIT), (VERTICAL, VERTICAL_UNIT):
        if code := units.get(str(keys.get(key))):
            scales[axes] = code
    return scales


def _scales(crs: Any) -> dict[str, float]:
    return {
        VERTICAL if axis.direction == "up" else HORIZONTAL: axis.unit_conversion_factor
        for axis in crs.axis_info
    }


def _crs(text: str) -> Any:
    """None for a system that is missing, user-defined or not understood."""
    import pyproj

    with contextlib.suppress(pyproj.exceptions.CRSError):
        return pyproj.CRS.from_epsg(text[5:]) if text.startswith("EPSG:") else pyproj.CRS.from_wkt(text)
    return None
