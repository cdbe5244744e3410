"""Which volumes of a slicer's 3MF project only steer the print: modifiers, negatives, blockers and enforcers."""

import collections
import dataclasses
from typing import IO
from xml.etree import ElementTree
from xml.parsers import expat

# PrusaSlicer and its forks write the first, and Bambu Studio and OrcaSlicer the second.
SETTINGS_PARTS = ("metadata/slic3r_pe_model.config", "metadata/model_settings.config")
PRINTED_ROLES = ("ModelPart", "normal_part", "0")  # The oldest projects have only `modifier`, 0 or 1.
# Cura marks an object in the model itself, by setting one of these.
CURA_MARKS = ("anti_overhang_mesh", "infill_mesh", "cutting_mesh", "support_mesh")


@dataclasses.dataclass
class Roles:
    """By the number of an object in the root model."""

    hidden_triangles: dict[int, list[slice]] = dataclasses.field(default_factory=dict)
    # By the component's own object too, and then for each use in turn: parts of any role may share a mesh.
    hidden_components: dict[tuple[int, int], list[bool]] = dataclasses.field(default_factory=dict)

    def read(self, file: IO[bytes]) -> None:
        # Projects with embossed text use a prefix that they never declare, so namespaces stay off.
        parser, builder = expat.ParserCreate(), ElementTree.TreeBuilder()
        parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
        parser.ParseFile(file)
        for owner in builder.close().iterfind("object"):
            number = int(owner.attrib["id"])
            for volume in (*owner.iterfind("volume"), *owner.iterfind("part")):
                said = collections.ChainMap(
                    volume.attrib, {item.get("key", ""): item.get("value", "0") for item in volume}
                )
                role = said.get("subtype") or said.get("volume_type") or said.get("modifier", "0")
                if "firstid" not in said:
                    uses = self.hidden_components.setdefault((number, int(said["id"])), [])
                    uses.append(role not in PRINTED_ROLES)
                elif role not in PRINTED_ROLES:
                    rows = slice(int(said["firstid"]), int(said["lastid"]) + 1)
                    self.hidden_triangles.setdefault(number, []).append(rows)
