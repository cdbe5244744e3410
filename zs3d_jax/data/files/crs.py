"""Coordinate reference systems: what one says about a cloud's units, and its WKT."""

import contextlib
import re
from typing import Any

from zs3d_jax.data.axes import metres_in
from zs3d_jax.data.cloud import Cloud
from zs3d_jax.data.files.columns import stated_units

# Not a bare name, for which PROJ would take the nearest that it knows.
DEFINITION = re.compile(r"\w+\s*[\[(]|EPSG:|urn:ogc:|\+proj=", re.IGNORECASE)


def parse_crs(text: str) -> Any:
    """A pyproj CRS from WKT, an EPSG code or a PROJ string. None if it is missing or not understood."""
    if not DEFINITION.match(text):
        return None
    import pyproj

    with contextlib.suppress(pyproj.exceptions.CRSError):
        return pyproj.CRS(text)
    return None


def to_wkt(crs: Any) -> str:
    """In the first version of WKT, which LAS asks for, if that can express it."""
    import pyproj

    with contextlib.suppress(pyproj.exceptions.CRSError):
        return crs.to_wkt("WKT1_GDAL")
    return crs.to_wkt()


def axis_scales(crs: Any) -> dict[str, float]:
    """Metres a unit, of `x` (and y) and of `z`."""
    return {"z" if axis.direction == "up" else "x": axis.unit_conversion_factor for axis in crs.axis_info}


def crs_frame(crs: Any) -> dict[str, Any]:
    """The fields of a Cloud that a coordinate system settles."""
    if crs is None or crs.is_geographic or crs.is_geocentric:
        return {}
    is_local = any(part.is_engineering for part in crs.sub_crs_list or [crs])
    return {"up_axis": None if is_local else "z", **stated_units(axis_scales(crs))}


def cloud_wkt(cloud: Cloud) -> str | None:
    """The cloud's coordinate system, or else one that states its units and no more."""
    if cloud.crs or not cloud.units:
        return cloud.crs
    metres = metres_in(cloud.units)
    plan = (
        f'LOCAL_CS["local",LOCAL_DATUM["unknown",0],UNIT["unit",{metres!r}],AXIS["X",EAST],AXIS["Y",NORTH]]'
    )
    height = height_wkt(metres * cloud.height_scale)
    return plan if cloud.height_scale == 1 else f'COMPD_CS["local",{plan},{height}]'


def height_wkt(metres: float) -> str:
    """Heights in a known unit above an unknown datum."""
    return f'VERT_CS["unknown",VERT_DATUM["unknown",2005],UNIT["unit",{metres!r}],AXIS["Up",UP]]'
