"""GeoTIFF's keys, in which LAS before 1.4 states its coordinate system."""

import contextlib
import math
from typing import Any

import numpy as np

from zs3d_jax.data.files.crs import axis_scales, height_wkt, parse_crs, to_wkt

Keys = dict[int, Any]
KEYS_RECORD, DOUBLES_RECORD, TEXT_RECORD = 34735, 34736, 34737
MODEL, GEOGRAPHIC_CRS, DATUM, ELLIPSOID, ANGULAR_UNIT = 1024, 2048, 2050, 2056, 2054
PROJECTED_CRS, PROJECTION, METHOD, LINEAR_UNIT, LINEAR_UNIT_METRES = 3072, 3074, 3075, 3076, 3077
VERTICAL_CRS, VERTICAL_UNIT = 4096, 4099
GEOGRAPHIC, GEOCENTRIC = 2, 3  # Kinds of model.
USER_DEFINED, DEGREES = 32767, 9102
# GeoTIFF 1.0 numbered these vertical systems by their datums, whose EPSG codes are 600 lower.
OLD_VERTICAL_CODES = {code: code + 600 for code in range(5101, 5107)}
# PROJ's names for the usual methods of a user-defined projection, and the keys that may hold each parameter.
METHODS = {1: "tmerc", 8: "lcc", 9: "lcc", 10: "laea", 11: "aea", 16: "sterea", 18: "cass"}
PARAMETERS = {
    "lat_1": (3078, 3081),
    "lat_2": (3079,),
    "lon_0": (3080, 3084, 3088),
    "lat_0": (3081, 3085, 3089),
    "x_0": (3082, 3086, 3090),
    "y_0": (3083, 3087, 3091),
    "k_0": (3092, 3093),
}


def read_keys(records: dict[int, bytes]) -> Keys:
    """After a header, each key is four numbers: its id, where its value is, a count, and the value or its index."""
    directory, doubles = records.get(KEYS_RECORD, b""), records.get(DOUBLES_RECORD, b"")
    entries = np.frombuffer(directory, "<u2", len(directory) // 8 * 4).reshape(-1, 4)[1:].tolist()
    values = np.frombuffer(doubles, "<f8", len(doubles) // 8).tolist()
    keys = {key: value for key, place, _, value in entries if place == 0 and value}
    return keys | {
        key: values[i] for key, place, _, i in entries if place == DOUBLES_RECORD and i < len(values)
    }


def is_geographic(keys: Keys) -> bool:
    is_unprojected = GEOGRAPHIC_CRS in keys and not keys.keys() & {MODEL, PROJECTED_CRS, LINEAR_UNIT}
    return keys.get(MODEL) == GEOGRAPHIC or is_unprojected


def key_scales(keys: Keys) -> dict[str, float]:
    """Metres a unit. A key for the unit overrides that of the system, which is how feet are usually declared."""
    from pyproj.database import get_units_map

    scales: dict[str, float] = {}
    for crs in filter(None, [_listed(keys, PROJECTED_CRS), _vertical(keys)]):
        scales |= axis_scales(crs)
    if keys.get(LINEAR_UNIT_METRES, 0) > 0:
        scales["x"] = keys[LINEAR_UNIT_METRES]
    units = {unit.code: unit.conv_factor for unit in get_units_map("EPSG", "linear").values()}
    for axis, key in ("x", LINEAR_UNIT), ("z", VERTICAL_UNIT):
        if metres := units.get(str(keys.get(key))):
            scales[axis] = metres
    return scales


def keys_wkt(keys: Keys) -> str | None:
    """None if the keys do not place the points on the Earth, or do so by a method that is not in METHODS."""
    from pyproj.crs import CompoundCRS
    from pyproj.exceptions import CRSError

    scales = key_scales(keys)
    metres = scales.get("x", 1.0)
    with contextlib.suppress(CRSError):
        if is_geographic(keys) or keys.get(MODEL) == GEOCENTRIC:
            plan = _listed(keys, GEOGRAPHIC_CRS)
        else:
            plan = _in_unit(_listed(keys, PROJECTED_CRS) or _user_defined(keys, metres), metres)
        height = _in_unit(_vertical(keys), scales.get("z", 1.0))
        if not height and not math.isclose(scales.get("z", metres), metres):
            height = parse_crs(height_wkt(scales["z"]))
        if plan and height and len(plan.axis_info) == 2:
            plan = CompoundCRS(f"{plan.name} + {height.name}", [plan, height])
        return to_wkt(plan) if plan else None
    return None


def _listed(keys: Keys, key: int) -> Any:
    return None if keys.get(key, USER_DEFINED) == USER_DEFINED else parse_crs(f"EPSG:{keys[key]}")


def _vertical(keys: Keys) -> Any:
    code = keys.get(VERTICAL_CRS, USER_DEFINED)
    crs = _listed({VERTICAL_CRS: OLD_VERTICAL_CODES.get(code, code)}, VERTICAL_CRS)
    return crs if crs and crs.is_vertical else None


def _user_defined(keys: Keys, metres: float) -> Any:
    from pyproj.crs import CoordinateOperation, Datum, GeographicCRS, ProjectedCRS
    from pyproj.crs.datum import CustomDatum

    if keys.get(PROJECTION, USER_DEFINED) != USER_DEFINED:
        conversion = CoordinateOperation.from_epsg(keys[PROJECTION])
    elif keys.get(METHOD) in METHODS and keys.get(ANGULAR_UNIT, DEGREES) == DEGREES:
        given = {name: [keys[key] for key in ids if key in keys] for name, ids in PARAMETERS.items()}
        terms = (
            f"+{name}={values[0] * (metres if name in ('x_0', 'y_0') else 1)!r}"
            for name, values in given.items()
            if values
        )
        crs = parse_crs(f"+proj={METHODS[keys[METHOD]]} {' '.join(terms)}")
        conversion = crs and crs.coordinate_operation
    else:
        return None
    if not (base := _listed(keys, GEOGRAPHIC_CRS)):
        if keys.get(DATUM, USER_DEFINED) != USER_DEFINED:
            base = GeographicCRS(datum=Datum.from_epsg(keys[DATUM]))
        elif ELLIPSOID in keys:
            base = GeographicCRS(
                datum=CustomDatum(ellipsoid=f"urn:ogc:def:ellipsoid:EPSG::{keys[ELLIPSOID]}")
            )
    return ProjectedCRS(conversion, conversion.name, geodetic_crs=base) if conversion and base else None


def _in_unit(crs: Any, metres: float) -> Any:
    """The same system, measured in another unit. It then no longer has its EPSG code."""
    from pyproj import CRS
    from pyproj.database import get_units_map

    if not crs or crs.is_compound or math.isclose(crs.axis_info[0].unit_conversion_factor, metres):
        return crs
    known = get_units_map("EPSG", "linear").values()
    name = next((unit.name for unit in known if math.isclose(unit.conv_factor, metres)), "unit")
    parts = {key: value for key, value in crs.to_json_dict().items() if key != "id"}
    for axis in parts["coordinate_system"]["axis"]:
        axis["unit"] = {"type": "LinearUnit", "name": name, "conversion_factor": metres}
    return CRS.from_json_dict(parts | {"name": f"{crs.name} in {name}"})
