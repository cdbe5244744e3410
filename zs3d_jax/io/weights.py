"""The numbers that were fitted to data. They ship in one file, which only the fitting code writes."""

import functools
import json
from pathlib import Path

WEIGHTS_FILE = Path(__file__).parents[1] / "weights.json"
Weights = dict[str, float]


@functools.cache
def fitted() -> dict[str, Weights]:
    """By section, and then by name."""
    return json.loads(WEIGHTS_FILE.read_bytes())
