"""Starts `zs3d label` on 127.0.0.1, and talks to it as its page does."""

import base64
import contextlib
import http.client
import json
import os
import subprocess
import sys
import time
from urllib.parse import urlsplit

import numpy as np
import pytest
import trimesh

from tests.made_rooms import middle_of, panel_room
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


def names(found):
    return np.array([*found.classes, ""])[found.labels]


class Tab:
    """What a scan's page asks and sends."""

    def __init__(self, session):
        self.session, view = session, session.ask({"kind": "drawn"})
        self.drawn = view["drawn"]
        self.xyz = view["low"] + view["step"] * unpacked(view["xyz"], "<u2").reshape(-1, 3)
        self.rows = session.page._rows(self.drawn, "drawn")

    def ask(self, kind, **more):
        return self.session.ask({"kind": kind, "drawn": self.drawn, **more})

    def edit(self, kind, **more):
        self.session.change({"kind": kind, **more})

    def item_at(self, point):
        return int(np.linalg.norm(self.xyz - on_page(self.session, point), axis=1).argmin())

    def preview(self, panel, step=1, hidden=()):
        return self.ask("click", item=self.item_at(middle_of(panel, SHIFT)), step=step, hidden=list(hidden))

    def lit(self, preview):
        """The scan's rows that the page would light."""
        bits = np.unpackbits(unpacked(preview["marks"], "u1"), bitorder="little")
        return self.rows[np.flatnonzero(bits)]

    def label(self, preview, name):
        self.edit("label", name=name, selections=[preview["token"]])

    def box(self, low, high, depth=np.inf, selections=(), subtracts=False, keeps_set=False, **view):
        """A box drawn in the plan, between two places of the input. It reaches `depth` metres below the height of 3."""
        (left, top, _), (right, bottom, _) = (
            on_page(self.session, [*place, SHIFT[2]]) for place in (low, high)
        )
        eye = on_page(self.session, np.add(SHIFT, (0, 0, 3)))[2]
        cells = np.full(
            (round(100 * (bottom - top)), round(100 * (right - left))), min(1000 * depth, 65535), "<u2"
        )
        stencil = {
            "frame": [left, top, 0.01, 0.001],
            "width": cells.shape[1],
            "depths": base64.b64encode(cells).decode(),
        }
        view = plan_view(eye) | view
        return self.ask(
            "shape",
            view=view,
            stencil=stencil,
            selections=list(selections),
            subtracts=subtracts,
            keeps_set=keeps_set,
        )


def plan_view(eye):
    """A pixel is a metre."""
    matrix = [[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 0, 1], [0, 0, -1, eye]]
    return {
        "matrix": matrix,
        "near": [0.05],
        "hidden": [],
        "storey": -1,
        "room": 0,
        "clip": [[-99, 99]] * 3,
        "heading": [0],
    }


def on_page(session, point):
    return session.building.to_upright(np.array([point], float))[0] - session.points.origin


def click(session, panel, name, step=1):
    tab = Tab(session)
    tab.label(tab.preview(panel, step), name)


def move(session, name, *files):
    session.change({"kind": "label", "name": name, "items": list(map(session.files.index, files))})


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


def expect(locator):
    return pytest.importorskip("playwright.sync_api").expect(locator)


def line_of(page, name):
    return page.locator(".class").filter(has=page.get_by_text(name, exact=True))


def add_names(page, text):
    page.fill("#new-name", text)
    page.keyboard.press("Enter")


def expect_edits(page, count):
    expect(page.locator("#kept")).to_contain_text(f"{count} edit")
    expect(page.locator("body.busy")).to_have_count(0)
