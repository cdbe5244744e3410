import numpy as np
import pytest

import zs3d_jax
from tests.buildings import labels_among
from tests.tiny import refused, zs3d
from zs3d_jax.data.generated import make_scanned_room
from zs3d_jax.features.scans import cameras

ORIGIN = np.array([5e5, 4e6, 30])


@pytest.fixture(autouse=True)
def few_pictures(monkeypatch):
    monkeypatch.setattr(cameras, "AREA_PER_PICTURE", 8)


@pytest.fixture(scope="module")
def bathroom():
    return make_scanned_room(3, "bathroom", False, 600)


@pytest.fixture
def scan(bathroom, tmp_path):
    np.save(tmp_path / "scan.npy", np.hstack([bathroom.cloud.xyz + ORIGIN, bathroom.cloud.rgb]))
    return tmp_path / "scan.npy"


def test_the_thing_is_among_the_best_matches_and_lands_on_the_scan(real_pictures, bathroom, scan, tmp_path):
    rows = zs3d("search", "--json", input=scan, text="a toilet", top=2, html=tmp_path / "page.html").json()
    assert (tmp_path / "page.html").read_text().count("data:image/jpeg") == len(rows) == 2
    found = zs3d_jax.pretrained().search(zs3d_jax.read_cloud(scan), "a toilet", top=0)
    assert [one.score for one in found[:2]] == pytest.approx([row["score"] for row in rows])
    is_toilet = labels_among(bathroom, ["toilet"]) == 0
    row, best = next(pair for pair in zip(rows, found, strict=False) if is_toilet[pair[1].rows].mean() > 0.8)
    assert best.score > 10 * np.median([one.score for one in found]) and row["room"] == 1
    toilet = bathroom.cloud.xyz[is_toilet] + ORIGIN
    assert np.linalg.norm((toilet.min(0) + toilet.max(0)) / 2 - row["centre"]) < 0.1
    assert best.picture.shape == (224, 224, 3) and len(best.rows) == row["points"]


def test_any_phrase_ranks_every_object_and_the_page_is_no_input(tiny_pictures, scan):
    reply = zs3d("search", input=scan, text="<b>4711 flux capacitor", top=0)
    scores = [float(line.split()[0]) for line in reply.out.splitlines()[1:]]
    assert len(scores) > 5 and scores == sorted(scores, reverse=True) and " in room 1, storey 0" in reply.out
    refused(zs3d("search", input=scan, text="Other"), "Say what to find")
    refused(zs3d("search", input=scan, text="toilet", html=scan), "scan.npy")
