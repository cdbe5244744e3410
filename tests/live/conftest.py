import pytest

from tests.serving import write_room


@pytest.fixture
def flags(tmp_path):
    """Of a job on a scan."""
    source, out = write_room(tmp_path / "room.npy"), tmp_path / "scans/room.las"
    return {"task": "scenes", "input": source, "out": out, "classes": "floor,wall,beam"}
