"""Node and Chromium, each driven through one long-lived process."""

import json
import shutil
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from addon_tests.player.pages import SMALL
from addon_tests.support import avatars
from addon_tests.support.hosting import hosted  # noqa: F401
from avatar_addon.jobs.viewer.serving import Viewer

HERE = Path(__file__).parent
PLAYER = HERE.parents[1] / "avatar_addon" / "player"


class Script:
    """Sends a line of JSON, and gets one back."""

    def __init__(self, name, *arguments):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
        self._process = subprocess.Popen(["node", HERE / name, *arguments], **pipes)

    def __call__(self, *request):
        print(json.dumps(request, default=str), file=self._process.stdin, flush=True)
        answer = json.loads(self._process.stdout.readline())
        assert "thrown" not in answer, answer["thrown"]
        return answer.get("value")

    def close(self):
        self._process.communicate()


@pytest.fixture(scope="session")
def node():
    if not shutil.which("node"):
        pytest.skip("Node.js is not installed")


@pytest.fixture(scope="session")
def player(node):
    """The player's folder, with its packages and its copies of three.js and three-vrm."""
    if not (PLAYER / "node_modules" / "puppeteer-core").is_dir():
        pytest.skip("npm install has not been run in avatar_addon/player")
    if not (PLAYER / "vendor" / "three-vrm.js").is_file():
        subprocess.run([shutil.which("npm"), "run", "--silent", "vendor"], cwd=PLAYER, check=True)
    return PLAYER


@pytest.fixture(scope="session")
def decode_in_node(node):
    """Takes a path, and perhaps the size of the chunks in which the file arrives."""
    with closing(Script("decode.mjs")) as script:
        yield script


@pytest.fixture(scope="session")
def page(player):
    """Calls a method of a Puppeteer page, such as `page("keyboard.press", "Space")`."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not chromium:
        pytest.skip("Chromium is not installed")
    with closing(Script("browse.mjs", chromium)) as script:
        yield script


@pytest.fixture
def visit(page, tmp_path):
    """Opens the viewer on a file or an avatar. The page must log no fault, and ask no other server."""
    viewers = []

    def opened(source, screen=SMALL):
        page("setViewport", screen)
        if not isinstance(source, Path):
            (tmp_path / "shown.mp4").write_bytes(avatars.packed(source))
            source = tmp_path / "shown.mp4"
        viewers.append(Viewer(source))
        page("goto", viewers[-1].url)
        page("waitForSelector", "#status:empty, #status.failed")
        return source

    page("takeLog")
    yield opened
    page("goto", "about:blank")
    for viewer in viewers:
        viewer.close()
    log = page("takeLog")
    assert not log["faults"]
    assert all(url.startswith(("data:", "blob:", "http://127.0.0.1:")) for url in log["requests"])
