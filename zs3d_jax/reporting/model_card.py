"""Says on a scan's page which model made its labels, and how far to trust them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from zs3d_jax.reporting.escapes import printable

PRETRAINED = (
    "It joins a network trained on generated rooms with an image-text model. "
    "Only the weights that join them were fitted on labelled real rooms. "
    "Flat things on walls, small things and rough scans are often labelled wrongly."
)
TRAINED = "It is best on rooms like those it was trained on. Classes marked unseen are far less reliable than the rest."
EVERY_MODEL = "Check counts and sizes against the points. Areas cover only what was scanned."


def model_card(workdir: str, protocol: Mapping[str, Any]) -> dict[str, str]:
    """The `name` and `limits` of a run's model, or of the pretrained one if there is no `workdir`."""
    if not workdir:
        return {"name": "Labelled by the pretrained model", "limits": f"{PRETRAINED} {EVERY_MODEL}"}
    helped = ", with the pretrained model" * bool(protocol.get("pictures"))
    return {
        "name": f"Labelled by the run {printable(Path(workdir).resolve().name)}{helped}",
        "limits": f"{TRAINED} {EVERY_MODEL}",
    }
