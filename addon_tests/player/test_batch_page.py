"""A batch's report page in Chromium."""

import base64
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest

from addon_tests.player.pages import DESKTOP, PHONE, texts
from addon_tests.support import avatars
from avatar_addon.core.report import Report
from avatar_addon.jobs.batch import report_page
from avatar_addon.jobs.batch.pools import Outcome

LONG = "Knight_of_the_round_table_final_v2_retopologised_LOD0+1"
MARKUP = "<img src=x onerror=alert(1)>"
CONTENT = b"an avatar"
NARROW = pytest.param({"width": 900, "height": 700}, marks=pytest.mark.slow)


@pytest.fixture(scope="module")
def report_file(tmp_path_factory):
    target = tmp_path_factory.mktemp("batch")
    thumbnail = base64.b64encode(avatars.picture().data).decode()

    def converted(stem, **more):
        (target / f"{stem}.mp4").write_bytes(CONTENT)
        files = {f"{stem}.mp4": 46_137, f"{stem}.mpegv.xml": 900}
        return Outcome(
            Report(files=files, contents={"meshes": 1, "shape_keys": 2}, error_mm=0.87, **more), thumbnail=thumbnail
        )

    outcomes = {
        Path(f"{LONG}.glb"): converted(LONG),
        Path("warned.glb"): converted("warned", warnings=[f"{MARKUP} has no texture."]),
        Path("broken.glb"): Outcome(Report(ok=False, failures=["It is cut short."], warnings=["An old one is left."])),
    }
    (target / "report.html").write_bytes(report_page.page(outcomes, {"converted": 2, "failed": 1}))
    return target / "report.html"


@pytest.fixture(autouse=True)
def blank_afterwards(page):
    """A change of screen reloads the page, which the next test would take for a request of its own."""
    yield
    page("goto", "about:blank")


def luminance(colour):
    shares = np.array(colour[colour.index("(") + 1 : -1].split(",")[:3], float) / 255
    return np.where(shares <= 0.04045, shares / 12.92, ((shares + 0.055) / 1.055) ** 2.4) @ [0.2126, 0.7152, 0.0722]


@pytest.mark.parametrize("screen", [DESKTOP, NARROW, PHONE], ids=["desktop", "narrow", "phone"])
def test_long_names_leave_every_column_readable(page, report_file, screen):
    page("setViewport", screen)
    page("goto", report_file.as_uri())
    assert page("evaluate", "document.documentElement.scrollWidth") == screen["width"]
    cells = "[...document.querySelectorAll('td:not(:empty)')].map((cell) => cell.clientWidth)"
    lines = "[...document.querySelectorAll('td b, td a')].map((text) => text.getClientRects().length)"
    assert min(page("evaluate", cells)) >= 128
    assert max(page("evaluate", lines)) <= 4


def test_trouble_comes_first_and_every_text_has_contrast(page, report_file):
    page("goto", report_file.as_uri())
    assert texts(page, "#summary") == ["2 converted, 1 failed; 2 with warnings"]
    assert texts(page, "th") == ["", "Avatar", "Holds", "Files", "Largest deviation"]
    assert page("evaluate", "document.querySelector('td.holds').innerText").endswith("1 mesh\n2 shape keys")
    assert texts(page, "td.deviation") == ["measured 0.87\xa0mm"] * 2
    assert texts(page, ".avatar p") == [
        *("broken.glb", "Failed: It is cut short.", "Warning: An old one is left."),
        *("warned.glb", f"Warning: {MARKUP} has no texture.", f"{LONG}.glb"),
    ]
    for scheme in ("dark", "light"):
        page("emulateMediaFeatures", [{"name": "prefers-color-scheme", "value": scheme}])
        ground = luminance(page("evaluate", "getComputedStyle(document.documentElement).backgroundColor"))
        assert (ground < 0.5) == (scheme == "dark")
        for colour in set(
            page("evaluate", "[...document.body.querySelectorAll('*')].map((e) => getComputedStyle(e).color)")
        ):
            darker, lighter = sorted([ground, luminance(colour)])
            assert (lighter + 0.05) / (darker + 0.05) >= 4.5, (scheme, colour)


def test_on_disk_an_mp4_link_says_where_the_file_is(page, report_file):
    page("goto", report_file.as_uri())
    page("click", "tr:last-child a")
    path = (report_file.parent / f"{LONG}.mp4").as_posix()
    assert texts(page, "tr:last-child [role=status]") == [
        f'It is on this computer: {path}. Play it with "avaport view".'
    ]
    assert page("evaluate", "location.href") == report_file.as_uri()


@pytest.mark.slow
def test_on_a_server_an_mp4_link_downloads(page, report_file, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=report_file.parent)) as site:
        threading.Thread(target=site.serve_forever, args=(0.01,), daemon=True).start()
        try:
            page("goto", f"http://127.0.0.1:{site.server_port}/{report_file.name}")
            page("download", "tr:last-child a", tmp_path)
        finally:
            site.shutdown()
    assert (tmp_path / f"{LONG}.mp4").read_bytes() == CONTENT
