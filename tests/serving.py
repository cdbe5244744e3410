"""Starts `zs3d label` on 127.0.0.1, and talks to it as its page does."""

import base64
import contextlib
import http.client
import json
import os
import shutil
import subprocess
import sys
import time
from urllib.parse import urlsplit

import numpy as np
import pytest
import trimesh

from tests.made_rooms import middle_of, panel_room
from tests.reporting.test_viewer import OFFLINE
from tests.tiny import ROOT, arguments
from zs3d_jax.cli import label
from zs3d_jax.io import flags
from zs3d_jax.live.server import listening

SHIFT = (500_000, 4_000_000, 120)  # Survey coordinates.
ROOM = panel_room(0.07, shift=SHIFT)
SCRIPT = "<img src=x onerror=alert(1)>"


def write_room(path, room=ROOM):
    np.save(path, np.hstack([room.xyz, room.rgb]))
    return path


def write_solids(folder):
    """Two of each kind, which differ a little. Their colours let the tiny image model tell the kinds apart."""
    folder.mkdir(exist_ok=True)
    for number, stretch in enumerate((1, 1.04)):
        for kind, colour, solid in (
            ("ball", (255, 0, 0), trimesh.creation.icosphere(2)),
            ("plank", (0, 255, 0), trimesh.creation.box((2, 3, 1))),
            ("ring", (0, 0, 255), trimesh.creation.torus(1, 0.5, 12, 8)),
        ):
            solid.apply_scale((1, 1, stretch)).visual.vertex_colors = colour
            solid.export(folder / f"{kind}{number}.ply")
    return folder


def new_session(**given):
    return label.open_session(flags.build(label.Options, flags.parse(arguments(**given), label.Options)))


def opened(**given):
    session = new_session(**given)
    with session.board.listening():
        session.open()
    return session


def part(session, name):
    return session.board.since(0)["parts"][name]


def unpacked(text, dtype):
    return np.frombuffer(base64.b64decode(text), dtype)


def row_on(session, panel):
    """The drawn point nearest the middle of a panel."""
    return int(
        np.linalg.norm(session.drawn.points - session.drawn.on_page(middle_of(panel, SHIFT)), axis=1).argmin()
    )


def click(session, panel, name, spread=True):
    session.change({"kind": "mark", "name": name, "item": row_on(session, panel), "spread": spread})


@contextlib.contextmanager
def served(session):
    """Yields the page's address."""
    with session.locked(), listening(session, 0) as (address, guard):
        yield f"{address}/?token={guard.token}"


@contextlib.contextmanager
def started(**given):
    """Yields the real command's process, and the address that it printed."""
    command = [sys.executable, "-m", "launch.label", *arguments("--browser=false", **given)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=ROOT, env=os.environ, **pipes) as process:
        try:
            yield process, process.stdout.readline().strip() or pytest.fail(process.stderr.read())
        finally:
            process.kill()


def ask(address, path, body=None, query=None, **headers):
    """The status, the text and the headers of a reply. A `body` makes it a POST."""
    url = urlsplit(address)
    with contextlib.closing(http.client.HTTPConnection(url.hostname, url.port, timeout=120)) as connection:
        target = f"{path}?{url.query if query is None else query}"
        content = json.dumps(body) if isinstance(body, dict) else body
        connection.request("GET" if body is None else "POST", target, content, headers)
        reply = connection.getresponse()
        return reply.status, reply.read().decode(), reply.headers


def wait_for_part(address, name):
    for _ in range(1200):
        if name in (parts := json.loads(ask(address, "/state")[1])["parts"]):
            return parts[name]
        time.sleep(0.1)
    pytest.fail(f"The server never posted {name}.")


@contextlib.contextmanager
def browser_tabs():
    """Yields a function that opens an address in a new tab. No tab may fail, alert, or ask another host."""
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    playwright.expect.set_options(timeout=20_000)
    with playwright.sync_playwright() as driver:
        browser, trouble = (
            driver.chromium.launch(executable_path=chromium, args=[*OFFLINE, "--disable-gpu"]),
            [],
        )
        context = browser.new_context(viewport={"width": 1100, "height": 640})
        context.set_default_timeout(120_000)
        context.on("weberror", lambda error: trouble.append(error.error))
        context.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
        context.on(
            "request",
            lambda one: urlsplit(one.url).hostname in ("127.0.0.1", None) or trouble.append(one.url),
        )

        def visit(address):
            page = context.new_page()
            page.goto(address)
            return page

        yield visit
        browser.close()
    assert not trouble, trouble
