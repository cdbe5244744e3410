"""The server lets no one else in. Every request here goes to the server that the test started."""

import json
import signal
import sys
from urllib.parse import urlsplit

import pytest

from tests.serving import SCRIPT, ask, new_session, opened, part, served, started, wait_for_part, write_room
from tests.tiny import refused, zs3d
from zs3d_jax.live import server

ADD = {"kind": "add", "name": "intruder"}
ROUTES = [("/", None), ("/state", None), ("/edit", ADD), ("/save", {}), ("/ask", {}), ("/absent", None)]


@pytest.fixture(scope="module")
def flags(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    return {
        "task": "scenes",
        "input": write_room(folder / "room.npy"),
        "out": folder / "out.ply",
        "classes": "wall",
    }


@pytest.fixture(scope="module")
def session(flags):
    return opened(**flags)


@pytest.fixture(scope="module")
def address(session):
    with served(session) as address:
        yield address


@pytest.mark.parametrize(
    "wrong",
    [
        {"query": ""},
        {"query": "token="},
        {"query": "token=%C3%A9&ticket="},
        {"Host": "example.test"},
        {"Host": "127.0.0.1.example.test"},
        {"Host": "example.test", "Origin": "http://example.test"},
        {"Origin": "http://example.test"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ],
    ids=str,
)
def test_a_request_without_the_token_or_from_elsewhere_is_refused(address, session, wrong):
    assert [ask(address, path, body, **wrong)[0] for path, body in ROUTES] == [403] * len(ROUTES)
    assert part(session, "history")["edits"] == 0 and not session.out.exists()


def test_the_page_is_served_here_and_through_a_tunnel_and_may_reach_nothing_else(address):
    assert urlsplit(address).hostname == "127.0.0.1"
    status, _, headers = ask(address, "/", Host="localhost:9000", Origin="http://localhost:9000")
    assert status == 200 and "default-src 'none'" in headers["Content-Security-Policy"]


def test_no_path_is_served(address, flags):
    paths = [
        "/live.js",
        "/room.npy",
        "/../room.npy",
        "/%2e%2e/room.npy",
        flags["input"].as_posix().replace(" ", ""),
    ]
    assert {ask(address, path)[0] for path in paths} == {404}


def test_a_large_or_garbled_request_changes_nothing(address, session):
    large = json.dumps(ADD | {"padding": " " * server.MAX_BYTES}).encode()
    assert (
        ask(address, "/edit", large)[0] == ask(address, "/edit", iter([large]))[0] == 413
    )  # Whole, and in chunks.
    for body in (b"{", b"[]", b"\xff", b"[" * 20_000):
        status, text, _ = ask(address, "/edit", body)
        assert status == 400 and "not a JSON object" in text
    assert ask(address, "/edit")[0] == 405 and part(session, "history")["edits"] == 0


def test_a_tab_is_sent_only_what_it_lacks(address):
    first = json.loads(ask(address, "/state")[1])
    later = json.loads(
        ask(address, "/state", query=f"{urlsplit(address).query}&known={first['revision']}")[1]
    )
    assert {"scene", "classes", "objects", "history", "progress"} <= first["parts"].keys() and not later[
        "parts"
    ]


def test_the_ticket_works_once_and_the_title_stays_text(flags, tmp_path):
    session = new_session(**flags | {"out": tmp_path / "out.ply"})
    session.title = SCRIPT
    with server.listening(session, 0) as (address, guard):
        ticket = f"ticket={guard.ticket}"
        assert ask(address, "/", query=ticket)[2]["Location"] == f"/?token={guard.token}"
        assert ask(address, "/", query=ticket)[0] == 403
        assert SCRIPT not in ask(address, "/", query=f"token={guard.token}")[1]
        assert "not been read" in ask(address, "/save", {}, f"token={guard.token}")[1]


def test_a_port_in_use_is_refused(address, flags, tmp_path):
    given = flags | {"out": tmp_path / "out.ply", "port": urlsplit(address).port}
    refused(zs3d("label", "--browser=false", **given), "Cannot use port")


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_a_file_that_cannot_be_read_is_a_message_for_the_page_and_the_terminal(tmp_path):
    (tmp_path / "bad.ply").write_text("ply\nnonsense")
    with started(task="scenes", input=tmp_path / "bad.ply", out=tmp_path / "out.ply") as (process, address):
        assert "bad.ply" in wait_for_part(address, "failure")
        process.send_signal(signal.SIGINT)
        printed = process.communicate(timeout=60)[1]
    assert process.returncode == 2 and "bad.ply" in printed and "Traceback" not in printed
