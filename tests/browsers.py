"""Real browsers for the pages. Each one that is on PATH is used."""

import contextlib
import shutil
from urllib.parse import urlsplit

import pytest

OFFLINE = [
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
LAPTOP = {"width": 1366, "height": 768}


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def browser(request):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (program := shutil.which(request.param)):
        pytest.skip(f"needs {request.param} on PATH")
    playwright.expect.set_options(timeout=20_000)
    options = (
        {"channel": "moz-firefox"} if request.param == "firefox" else {"args": [*OFFLINE, "--disable-gpu"]}
    )
    with (
        playwright.sync_playwright() as driver,
        contextlib.closing(driver[request.param].launch(executable_path=program, **options)) as launched,
    ):
        yield launched


@pytest.fixture
def visit(browser):
    """A function that opens an address in a new window. None may fail, alert, or ask another host."""
    trouble = []
    with contextlib.ExitStack() as windows:

        def opened(address, viewport=LAPTOP, scale=1):
            page = windows.enter_context(
                browser.new_context(viewport=viewport, device_scale_factor=scale)
            ).new_page()
            page.set_default_timeout(60_000)
            page.on("pageerror", lambda error: trouble.append(error))
            page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
            page.on(
                "request",
                lambda one: urlsplit(one.url).hostname in ("127.0.0.1", None) or trouble.append(one.url),
            )
            page.goto(address)
            return page

        yield opened
    assert not trouble, trouble


def at_rest(page):
    """Waits until the scan is drawn in full, and returns how many points that took."""
    return int(page.get_attribute("body:not(.busy) #plot[aria-busy=false]", "data-drawn"))


def on_screen(page, scan, point):
    """Where the window shows a point. `scan` is the expression that gives the page's viewer."""
    at_rest(page)
    x, y, _ = page.evaluate(f"(point) => projected({scan}.cloud.lens(), point)", list(map(float, point)))
    box = page.locator("#plot").bounding_box()
    return round(box["x"] + x), round(box["y"] + y)


def drag(page, first, *rest):
    page.mouse.move(*first)
    page.mouse.down()
    for place in rest:
        page.mouse.move(*place, steps=3)
    page.mouse.up()
