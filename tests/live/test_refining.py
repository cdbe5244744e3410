"""A new job opens on the network's labels, and takes the pictures' while the user works."""

import contextlib
import threading

import numpy as np
import pytest

from tests.made_rooms import PANELS
from tests.serving import Tab, click, names, new_session, opened, part
from zs3d_jax.io.errors import InputError
from zs3d_jax.live.scans import session as scan_session


@pytest.fixture(autouse=True)
def empty_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("ZS3D_CACHE", str(tmp_path / "cache"))


@contextlib.contextmanager
def drafted(flags, monkeypatch, fails=False):
    """Yields a session that is ready, but has seen no picture until the block ends."""
    session, ready, go, real = (
        new_session(**flags),
        threading.Event(),
        threading.Event(),
        scan_session.through_rooms,
    )

    def held(*given):
        ready.set(), go.wait()
        return 1 / 0 if fails else real(*given)

    def work():
        with contextlib.suppress(ZeroDivisionError):
            session.open()

    with monkeypatch.context() as patch:
        patch.setattr(scan_session, "through_rooms", held)
        (thread := threading.Thread(target=work)).start()
        try:
            assert ready.wait(120)
            yield session
        finally:
            go.set(), thread.join()


def test_with_no_edit_it_ends_as_a_job_whose_pictures_were_cached(flags, monkeypatch, tmp_path):
    with drafted(flags, monkeypatch) as session:
        rough = session.found.confidence
        assert "first draft" in part(session, "refining") and part(session, "classes")
    ours, plain = session.found, opened(**flags | {"out": tmp_path / "other.las"}).found
    assert part(session, "refining") is None and not np.array_equal(rough, ours.confidence)
    np.testing.assert_equal(*((names(one), one.confidence, one.instances) for one in (ours, plain)))


def test_edits_and_their_way_back_outlast_it_and_save_waits(flags, monkeypatch):
    first, second = list(PANELS)[:2]
    with drafted(flags, monkeypatch) as session:
        rough = session.sheet.copy()
        click(session, first, "beam"), click(session, second, "floor")
        edited = session.sheet.copy()
        Tab(session).edit("undo")
        (saving := threading.Thread(target=session.save)).start()
        saving.join(0.3)
        assert not flags["out"].exists()
    saving.join()
    assert flags["out"].exists() and (session.sheet.confidence != rough.confidence)[~edited.is_set].any()
    for one in (opened(**flags), session):
        np.testing.assert_array_equal(one.sheet.confidence, session.sheet.confidence)
    for kinds, expected in ((["redo"], edited), (["undo", "undo"], rough)):
        for kind in kinds:
            Tab(session).edit(kind)
        for column in ("labels", "confidence", "instances"):
            np.testing.assert_array_equal(
                *(getattr(s, column)[edited.is_set] for s in (session.sheet, expected))
            )


def test_a_job_that_stops_saves_no_rough_draft_and_carries_on(flags, monkeypatch, tmp_path):
    with drafted(flags, monkeypatch, fails=True) as session:
        click(session, next(iter(PANELS)), "beam")
    with pytest.raises(InputError):
        session.save()
    again, plain = opened(**flags).sheet, opened(**flags | {"out": tmp_path / "other.las"}).sheet
    assert again.is_set.any() and np.array_equal(again.is_set, session.sheet.is_set)
    np.testing.assert_array_equal(again.confidence[~again.is_set], plain.confidence[~again.is_set])
