"""The coordinate system of a LAS file, and what it says about the unit and the up axis."""

from typing import Any

import numpy as np

from zs3d_jax.data.files import geokeys
from zs3d_jax.data.files.columns import stated_units
from zs3d_jax.data.files.crs import crs_frame, parse_crs
from zs3d_jax.data.files.source import FormatError
from zs3d_jax.io.textfiles import decode

PROJECTION_RECORDS = "LASF_Projection"
WKT_RECORD = 2112
REPROJECT = "Convert it to a projected CRS, such as UTM, for example with `pdal translate` or `las2las`."


def stated_frame(header: Any) -> dict[str, Any]:
    """The fields of a Cloud that the file's coordinate system settles."""
    records = {
        record.record_id: record.record_data_bytes()
        for record in [*header.vlrs, *(header.evlrs or ())]
        if record.user_id == PROJECTION_RECORDS
    }
    wkt = decode(records.get(WKT_RECORD, b"")).strip("\0 \n")
    crs, keys = parse_crs(wkt), geokeys.read_keys(records)
    # A file may have both. Its header says which one counts.
    if crs and (header.global_encoding.wkt or not keys):
        in_degrees, is_geocentric, frame = crs.is_geographic, crs.is_geocentric, crs_frame(crs) | {"crs": wkt}
    elif keys:
        in_degrees, is_geocentric = geokeys.is_geographic(keys), keys.get(geokeys.MODEL) == geokeys.GEOCENTRIC
        frame = {"crs": geokeys.keys_wkt(keys) or (wkt if crs else None)}
        if not in_degrees and not is_geocentric and (scales := geokeys.key_scales(keys)):
            frame |= {"up_axis": "z", **stated_units(scales)}
    else:
        return {"crs": wkt if "[" in wkt else None}  # Another program may understand it.
    # Exporters also leave such systems on points that are plainly in another.
    reach = np.abs([header.mins, header.maxs])
    if in_degrees and reach[:, :2].max() <= 360:
        raise FormatError(f"has coordinates in degrees. {REPROJECT}")
    if is_geocentric and reach.max() > 1e6:
        raise FormatError(f"has geocentric coordinates, in which no axis is up. {REPROJECT}")
    return frame
