"""The viewer's page in Chromium, and the job that serves or saves it."""

import http.client
import json
import re
import signal
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from urllib.parse import urlsplit

import pytest

from addon_tests.player.pages import of_stage, texts
from addon_tests.support import avatars
from avatar_addon.core import steps
from avatar_addon.core.errors import AvaportError
from avatar_addon.core.options import Settings
from avatar_addon.core.report import Report
from avatar_addon.formats.mp4 import avatar_file
from avatar_addon.formats.mpegv import sidecar
from avatar_addon.jobs.commands.view import ViewCommand
from avatar_addon.jobs.viewer import site
from avatar_addon.jobs.viewer.serving import Viewer
from avatar_addon.model.components.characteristics import Characteristics, Label

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def worm_file(tmp_path):
    worm = avatars.worm()
    clips = (*worm.clips, avatars.swaying(worm.skeleton, MARKUP, 49, seed=1))
    path = tmp_path / "my worm #1 &amp; 'é'.mp4"
    path.write_bytes(avatars.packed(replace(worm, name=MARKUP, clips=clips)))
    labels = Characteristics(clips=(Label("Dance", "Dance", "Sway"),), face=(Label("Visemes", "aa", "Swell"),))
    sidecar.path_beside(path).write_bytes(sidecar.encode(labels))
    return path


def get(url, path, **headers):
    with closing(http.client.HTTPConnection(urlsplit(url).netloc)) as connection:
        connection.request("GET", path, headers=headers)
        response = connection.getresponse()
        return response.status, response.read()


def test_it_plays_the_first_clip_and_lists_what_the_file_holds(page, visit, worm_file):
    visit(worm_file)
    page("waitForFunction", "document.querySelector('#time').valueAsNumber > 0.2")
    assert texts(page, "#clips label:has(:checked) :is(span, small)") == ["Sway", "Dance"]
    assert texts(page, "#clips span") == ["Rest pose", "Sway", MARKUP]
    assert texts(page, "#name, #keys span, img") == [worm_file.stem, "Swell aa"]
    assert page("evaluate", "document.title") == worm_file.stem
    sizes = [*avatar_file.parts(worm_file.read_bytes()).values(), worm_file.stat().st_size]
    assert texts(page, "#bytes span:last-child") == [f"{size:,}" for size in sizes]
    assert of_stage(page, "stage.renderer.info.render.triangles") >= avatars.worm().triangle_count


def test_the_keyboard_reaches_every_control(page, visit, worm_file):
    def press(*keys):
        for key in keys:
            page("keyboard.press", key)

    visit(worm_file)
    press("Tab", "Space")
    assert texts(page, "#play") == ["Play"]
    angle, distance = of_stage(page, "[controls.getAzimuthalAngle(), controls.getDistance()]")
    press("ArrowLeft", "+")
    assert of_stage(page, "controls.getAzimuthalAngle()") > angle + 0.1
    assert of_stage(page, "controls.getDistance()") < 0.9 * distance
    height = of_stage(page, "controls.target.y")
    page("keyboard.down", "Shift")
    press("ArrowDown")
    page("keyboard.up", "Shift")
    assert of_stage(page, "controls.target.y") > height + 0.05
    press("Tab", "Tab", "End")
    assert texts(page, "#clock") == ["1.00 / 1.00 s"]
    press("Tab", "Space", "Tab", "Space", "Tab", "Space")
    assert of_stage(page, "controls.getDistance()") == pytest.approx(distance)
    press("Tab", "Tab", "ArrowDown", "Tab", "Tab", "End")
    assert texts(page, "#clock") == ["0.00 / 2.00 s"]
    tube, lines = "stage.scene.getObjectByName('Tube')", "stage.scene.getObjectByProperty('type', 'SkeletonHelper')"
    assert of_stage(page, f"[{lines}.visible, {tube}.material.wireframe, {tube}.morphTargetInfluences]") == [
        True,
        True,
        [1],
    ]


def test_only_this_avatars_files_are_offered(player, worm_file):
    (worm_file.parent / "private.txt").write_text("private")
    with closing(Viewer(worm_file)) as viewer:
        assert viewer.url.startswith("http://127.0.0.1:")
        assert get(viewer.url, "/avatar.mp4?again") == (200, worm_file.read_bytes())
        for path in ("/private.txt", "/package.json", "/viewer/../package.json", "/decoder/"):
            assert get(viewer.url, path) == (404, b"")
        assert get(viewer.url, "/avatar.mp4", Host="elsewhere.invalid") == (403, b"")
        with pytest.raises(AvaportError, match="choose another with --port"):
            Viewer(worm_file, urlsplit(viewer.url).port)


@pytest.mark.applies_if(sys.platform != "win32", reason="it sends a signal")
def test_the_command_serves_until_it_is_interrupted(player, worm_file):
    command = [sys.executable, "-m", "avatar_addon", "view", worm_file, "--no-browser", "--json"]
    process = subprocess.Popen(
        command, cwd=player.parents[1], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )
    try:
        url = re.search(r"http://\S+", process.stderr.readline())[0]
        assert b"<canvas" in get(url, "/")[1]
    finally:
        process.send_signal(signal.SIGINT)
    assert json.loads(process.communicate()[0])["findings"] == {"Viewer": {"Address": url}}
    assert process.returncode == 0


def test_a_saved_site_is_what_is_served_and_replaces_only_its_like(player, worm_file, tmp_path):
    def save(folder):
        steps.run(ViewCommand(source=worm_file, save=folder).run(Settings(), Report()))

    site = tmp_path / "site"
    save(site)
    save(site)
    saved = {path.relative_to(site).as_posix(): path.read_bytes() for path in site.rglob("[!.]*.*")}
    assert {
        "index.html",
        "avatar.mp4",
        "vendor/three.js",
        "vendor/LICENSE.txt",
        "vendor/three-vrm.js",
        "vendor/LICENSE-three-vrm.txt",
        "alive/index.js",
        "decoder/kernel.wasm",
    } <= saved.keys()
    with closing(Viewer(worm_file)) as viewer:
        assert all(get(viewer.url, f"/{name}") == (200, data) for name, data in saved.items())
    (tmp_path / "index.html").write_text("mine")
    with pytest.raises(AvaportError, match="is not Avaport's"):
        save(tmp_path)
    assert (tmp_path / "index.html").read_text() == "mine"


def test_it_says_what_is_missing_without_three_js(worm_file, tmp_path, monkeypatch):
    monkeypatch.setattr(site, "PLAYER", tmp_path)
    with pytest.raises(AvaportError, match=r"needs three\.js.*npm run vendor"):
        Viewer(worm_file)
