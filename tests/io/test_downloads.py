import gzip
import hashlib
import http.server
import io
import logging
import os
import subprocess
import sys
import threading
import types
import zipfile

import pytest

from zs3d_jax.io import downloads
from zs3d_jax.io.downloads import Download, fetch
from zs3d_jax.io.errors import DownloadError, InputError


def zipped(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return content.getvalue()


ZIP = zipped({"Shapes/chair/a.off": "OFF a", "Shapes/bed/b.off": "OFF b", "__MACOSX/junk": ""})
GZIP = gzip.compress(b"chair 1 2\n" * 100)


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A loopback server in place of every real address."""
    site = types.SimpleNamespace(body=ZIP, status=200, length=None, requests=0, cache=tmp_path / "downloads")

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            site.requests += 1
            self.send_response(site.status)
            if site.length != "unstated":
                self.send_header("Content-Length", site.length or len(site.body))
            self.end_headers()
            self.wfile.write(site.body if self.command == "GET" else b"")

        do_HEAD = do_GET

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        site.address = f"127.0.0.1:{server.server_port}"
        url = f"http://127.0.0.1:{server.server_port}/file"
        table = {
            "shapes": Download(url, "shapes.zip", "free", member="Shapes"),
            "checked": Download(url, "shapes.zip", "free", "Shapes", hashlib.sha256(ZIP).hexdigest()),
            "words": Download(url, "words.gz", "free"),
        }
        monkeypatch.setattr(downloads, "DOWNLOADS", table)
        monkeypatch.setenv("ZS3D_CACHE", str(tmp_path))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield site
        server.shutdown()


def kept(site):
    files = (path for path in site.cache.parent.rglob("*") if path.is_file() and path.suffix != ".lock")
    return sorted(path.name for path in files)


def test_an_archive_is_fetched_once_with_progress_and_only_its_member_is_kept(site, caplog, monkeypatch):
    monkeypatch.setattr("zs3d_jax.io.progress.LOG_SECONDS", 0)
    with caplog.at_level(logging.INFO, "zs3d_jax"):
        folder = fetch("checked")
    assert (folder / "chair" / "a.off").read_text() == "OFF a"
    assert (fetch("Checked"), site.requests, kept(site)) == (folder, 1, ["a.off", "b.off"])
    assert "shapes.zip (MB) 1/1" in caplog.text


def test_a_gzip_file_is_kept_as_it_is(site):
    site.body, site.length = GZIP, "unstated"
    assert fetch("words").read_bytes() == GZIP


FAULTS = {
    "404": ("shapes", {"status": 404}, "404"),
    "dropped connection": ("shapes", {"body": ZIP[:100], "length": len(ZIP)}, "IncompleteRead"),
    "short zip": ("shapes", {"body": ZIP[:100], "length": "unstated"}, "not a zip"),
    "short gzip": ("words", {"body": GZIP[:-9], "length": "unstated"}, "ended before"),
    "empty": ("words", {"body": b""}, "empty"),
    "web page": ("checked", {"body": b"\n<!DOCTYPE html><p>Quota exceeded"}, "web page"),
    "checksum": ("checked", {"body": zipped({"Shapes/a": ""})}, "checksum"),
    "flipped byte": ("shapes", {"body": ZIP.replace(b"OFF b", b"OFF c")}, "CRC"),
    "other archive": ("shapes", {"body": zipped({"Other/a": ""})}, "has no Shapes"),
    "parent path": ("shapes", {"body": zipped({"Shapes/../../../a": ""})}, "outside"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_bad_download_leaves_nothing_and_the_next_try_works(site, fault):
    name, reply, cause = FAULTS[fault]
    vars(site).update(reply)
    with pytest.raises(DownloadError, match=f"{cause}.*with a browser"):
        fetch(name)
    assert kept(site) == []
    vars(site).update(body=GZIP if name == "words" else ZIP, status=200, length=None)
    assert fetch(name).exists()


def test_what_a_killed_process_left_is_not_trusted(site):
    (site.cache / ".shapes.partial" / "Shapes").mkdir(parents=True)
    (site.cache / ".shapes.partial" / "Shapes" / "half.off").touch()
    (site.cache / ".shapes.partial" / "shapes.zip").write_bytes(ZIP[:100])
    fetch("shapes")
    assert kept(site) == ["a.off", "b.off"]


def test_the_unpacked_size_is_limited(site, monkeypatch):
    monkeypatch.setattr(downloads, "MAX_UNPACKED_BYTES", 8)
    with pytest.raises(InputError, match="unpacks to more than"):
        fetch("shapes")


@pytest.mark.parametrize("name", ["S3DIS", "scannet", "scanobjectnn", "mcgill", "shrec2015"])
def test_other_datasets_say_where_to_get_them(site, name):
    with pytest.raises(InputError, match=r"https?://.*--data"):
        fetch(name)
    assert site.requests == 0


def test_a_cache_that_cannot_be_written_still_serves_what_it_has_and_fetches_the_rest(site, monkeypatch):
    def read_only(_folder):
        raise PermissionError(13, "Permission denied")

    folder, site.body = fetch("shapes"), GZIP
    monkeypatch.setattr("zs3d_jax.io.locations.try_writing", read_only)
    assert fetch("shapes") == folder and fetch("words").read_bytes() == GZIP
    assert (site.requests, kept(site)) == (2, ["a.off", "b.off"])


ASK_THE_HUB = """
import sys
sys.modules["socksio"] = None
from zs3d_jax.io.downloads import DownloadError, hub_file
try:
    hub_file("maker/model", "config.json", "0" * 40, "give a folder")
except DownloadError as error:
    print(error)
"""


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({"HF_HUB_OFFLINE": "1"}, ("offline mode is on", "Unset $HF_HUB_OFFLINE")),
        ({}, ("from 127.0.0.1: the server refused it with HTTP status 403", "$HF_ENDPOINT")),
        ({"all_proxy": "socks5://{}"}, ("SOCKS proxy", "pip install socksio")),
    ],
)
def test_a_model_that_cannot_be_had_gets_the_real_cause(site, tmp_path, variables, words):
    site.status = 403
    given = {name: value for name, value in os.environ.items() if "proxy" not in name.lower()}
    given |= {"HF_ENDPOINT": f"http://{site.address}", "HF_HOME": str(tmp_path), "HF_HUB_OFFLINE": "0"}
    given |= {name: value.format(site.address) for name, value in variables.items()}
    said = subprocess.check_output([sys.executable, "-c", ASK_THE_HUB], env=given, text=True)
    assert all(word in said for word in words) and said.endswith("or give a folder.\n")
    assert "connection" not in said and bool(site.requests) == (not variables)


def test_a_dataset_behind_a_socks_proxy_names_the_missing_package(site, monkeypatch):
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.setenv("http_proxy", f"socks5://{site.address}")
    with pytest.raises(DownloadError, match="pip install PySocks"):
        fetch("shapes")
