"""The composer in Chromium, on a service whose jobs are pretended. Videos are made here, with few frames."""

import json
import shutil
import subprocess
import time

import numpy as np
import pytest
from PIL import Image

from addon_tests.player.pages import texts
from addon_tests.support import library
from addon_tests.support.hosting import wait_until
from avatar_addon.core import steps
from avatar_addon.core.extras import has_extra
from avatar_addon.core.options import Settings
from avatar_addon.core.report import Report
from avatar_addon.formats import message as messages
from avatar_addon.jobs.outputs.destination import Destination
from avatar_addon.jobs.video.filming import film_message
from avatar_addon.server import drafts

pytestmark = pytest.mark.slow

SIDE = 240
SCREEN = {"width": 360, "height": 600}
"""It gives the stage that side."""
HANGING = [0.13, 0.1, -0.95]
POSES = [[0, *HANGING, *HANGING], [0.4, 0.9, 0.3, 0.2, 0.6, 0.3, -0.7]]
"""One hand goes wide, and the other low."""


@pytest.fixture(scope="module")
def item_files(tmp_path_factory, sample):
    folder = tmp_path_factory.mktemp("items")
    library.write_items(folder, sample)
    return folder


@pytest.fixture
def site(page, hosted, item_files, tmp_path, monkeypatch):
    monkeypatch.setenv("AVAPORT_MODELS", str(tmp_path / "models"))
    monkeypatch.setattr("avatar_addon.animation.speech.voices.installed_for", lambda _language: None)
    for item, (kind, name, source) in library.ITEMS.items():
        shutil.copytree(item_files / item, hosted.store.folder_of(item), dirs_exist_ok=True)
        if not hosted.store.get(item):
            hosted.store.add(item, kind, name, source, 99)
            hosted.store.finish(item, "ready")
    hosted.go.set()
    page("setViewport", SCREEN)
    page("takeLog")
    yield hosted
    page("goto", "about:blank")
    assert not page("takeLog")["faults"]


def part(avatar="ava", **changes):
    return {"avatar": avatar, "clip": "idle", "text": "", "speak": False, "poses": []} | changes


def compose(page, site, *parts):
    """With a draft as an earlier release kept it."""
    draft = json.dumps({"background": "magenta", "parts": parts})
    page("goto", f"{site.url}/composer/style.css")
    page("evaluate", f"localStorage.clear(), localStorage.setItem('avaport-draft', {json.dumps(draft)})")
    page("goto", site.url)
    page("waitForSelector", "body[data-acting]")


def kept(page):
    return json.loads(page("evaluate", "localStorage.getItem('avaport-draft')"))


def wait_for_text(page, selector, text):
    page("waitForFunction", f"document.querySelector('{selector}')?.textContent.includes({json.dumps(text)})")


def send(page):
    page("click", "#send")
    page("waitForSelector", "#video")


def sent_drafts(site):
    return [json.loads(source) for (source,) in site.store._run("SELECT source FROM entries WHERE kind = 'message'")]


def stage_picture(page, tmp_path):
    left = (SCREEN["width"] - SIDE) / 2
    page("screenshot", {"path": tmp_path / "stage.png", "clip": {"x": left, "y": 0, "width": SIDE, "height": SIDE}})
    return np.array(Image.open(tmp_path / "stage.png").convert("RGB"), int)


def video_of(site, tmp_path, fps):
    """The frames of the one message that was sent, as FFmpeg reads them at the stage's size."""
    (draft,) = sent_drafts(site)
    message = messages.composed(drafts.message_of(draft, site.store, can_speak=False) | {"fps": fps}, tmp_path / "m")
    steps.run(film_message(Report(), Settings(), message, Destination(tmp_path / "video.mp4")))
    command = ["ffmpeg", "-v", "error", "-i", tmp_path / "video.mp4", "-s", f"{SIDE}x{SIDE}", "-pix_fmt", "rgb24"]
    pixels = subprocess.check_output([*command, "-f", "rawvideo", "-"])
    return np.frombuffer(pixels, np.uint8).reshape(-1, SIDE, SIDE, 3).astype(int)


def figures(picture):
    """Where it is not the background, nor a shadow or a caption's plate on that."""
    red, green, blue = picture.transpose(2, 0, 1)
    return (green > 0.4 * red) | (np.abs(red - blue) > 50)


def overlap(first, second):
    return (first & second).sum() / (first | second).sum()


def is_inside(mask):
    return not (mask[:2].any() or mask[:, :2].any() or mask[:, -2:].any())


def drag(page, start, end):
    """Between shares of the stage's side."""
    left = (SCREEN["width"] - SIDE) / 2
    page("mouse.move", left + start[0] * SIDE, start[1] * SIDE)
    page("mouse.down")
    page("mouse.move", left + end[0] * SIDE, end[1] * SIDE)
    page("mouse.up")


def test_a_pose_plays_once_and_looks_as_in_the_preview(page, site, tmp_path):
    compose(page, site, part(poses=POSES, text="Look at my hands, both"))
    time.sleep(0.8)
    previewed = figures(stage_picture(page, tmp_path))
    send(page)
    first, *held = map(figures, video_of(site, tmp_path, fps=2))
    assert len(held) >= 3 and overlap(first, held[0]) < 0.8
    assert all(overlap(frame, previewed) > 0.8 and is_inside(frame) for frame in held)


def test_two_avatars_and_a_travelling_clip_stand_as_in_the_preview(page, site, tmp_path):
    compose(page, site, part(clip="stroll"), part("chibi"))
    time.sleep(1)
    previewed = figures(stage_picture(page, tmp_path))
    send(page)
    for frame in map(figures, video_of(site, tmp_path, fps=1)):
        assert min(frame[:, : SIDE // 2].sum(), frame[:, SIDE // 2 :].sum()) > 1000
        assert overlap(frame, previewed) > 0.75 and is_inside(frame)


@pytest.mark.skipif(not has_extra("speech"), reason="the speech extra is not installed")
def test_other_scripts_are_lettered_as_in_the_video_and_a_missing_voice_is_told_before_sending(page, site, tmp_path):
    compose(page, site, part(speak=True))
    page("evaluate", "text.value = 'こんにちは 👍🏽\\nनमस्ते (مرحبا)', text.oninput(), send.click()")
    wait_for_text(page, "#status", "not sent yet")
    wait_for_text(page, "#notices", "shown and not spoken")
    assert not sent_drafts(site)
    page("waitForFunction", "!lettering.hidden && lettering.complete")
    previewed = stage_picture(page, tmp_path)[-50:]
    send(page)
    filmed = video_of(site, tmp_path, fps=1)[-1, -50:]
    assert np.corrcoef(previewed[..., 1].ravel(), filmed[..., 1].ravel())[0, 1] > 0.9


def test_hands_stay_on_the_stage_under_a_large_head(page, site, tmp_path):
    compose(page, site, part("chibi"))
    page("click", "#record")
    time.sleep(0.3)
    before = figures(stage_picture(page, tmp_path))
    drag(page, (0.6, 0.7), (0.99, 0.55))
    drag(page, (0.4, 0.7), (0.3, 0.99))
    time.sleep(0.5)
    posed = figures(stage_picture(page, tmp_path))
    assert is_inside(posed) and (posed & ~before)[:, SIDE // 2 :].sum() > 50
    page("click", "#record")
    _, left_out, _, _, _, _, right_up = kept(page)["parts"][0]["poses"][-1]
    assert left_out > 0.8 and right_up < -0.8


def test_a_stray_tap_keeps_the_pose_and_a_new_one_counts_down_and_can_be_undone(page, site, monkeypatch):
    monkeypatch.setitem(drafts.LIMITS, "poseSeconds", 2)
    compose(page, site, part(poses=POSES))
    page("click", "#record")
    drag(page, (0.6, 0.5), (0.6, 0.5))
    time.sleep(0.3)
    assert texts(page, "#countdown") == ["Drag a hand to record: 2 s left"]
    page("click", "#record")
    assert kept(page)["parts"][0]["poses"] == POSES

    page("click", "#record")
    drag(page, (0.6, 0.5), (0.8, 0.2))
    wait_for_text(page, "#countdown", "Recording: 1 s left")
    wait_for_text(page, "#status", "2 s that a part can hold are recorded")
    assert 1.5 < kept(page)["parts"][0]["poses"][-1][0] <= 2
    page("click", "#undo")
    assert kept(page)["parts"][0]["poses"] == POSES


def test_typing_during_the_preview_stays_in_the_chosen_part(page, site):
    compose(page, site, part(text="One"), part(text="Two"))
    page("click", "#play")
    page("focus", "#text")
    page("keyboard.press", "End")
    wait_for_text(page, "#caption", "Two")
    page("keyboard.type", " more")
    assert [each["text"] for each in kept(page)["parts"]] == ["One more", "Two"]
    page("click", "#undo")
    assert [each["text"] for each in kept(page)["parts"]] == ["One", "Two"]


def test_what_has_left_the_library_is_named_and_not_replaced(page, site):
    compose(page, site, part("chibi", text="Mine"), part(clip="wave"))
    for item in ("chibi", "wave", "magenta"):
        assert site.ask(f"/api/items/{item}", method="DELETE")[0] == 200
    page("reload")
    wait_for_text(page, "#notices", "Chibi")
    assert [notice.partition(" is no longer")[0] for notice in texts(page, "#notices li")] == [
        "Part 1: The avatar “Chibi”",
        "Part 2: The clip “Wave”",
        "The background “Magenta”",
    ]
    page("click", "#send")
    wait_for_text(page, "#status", "First choose")
    assert kept(page)["parts"] == [part("chibi", text="Mine"), part(clip="wave")]

    page("click", "#avatar button")
    assert len(texts(page, "#notices li")) == 2
    page("click", "#parts .broken")
    page("click", "#clip button")
    page("click", "#background button")
    send(page)
    assert sent_drafts(site) == [{"background": "", "parts": [part(text="Mine"), part()]}]


def test_a_fresh_message_and_the_list_of_those_sent(page, site):
    site.warnings = ["The mouth stays still."]
    compose(page, site, part(text="First", poses=POSES))
    page("click", "#new")
    assert kept(page)["parts"] == [part(clip="wave", speak=True)]
    page("click", "#undo")
    send(page)
    wait_for_text(page, "#warnings", "The mouth stays still.")
    page("waitForSelector", "#delete:not([hidden])")

    page("goBack")
    page("waitForFunction", "document.body.dataset.acting && text.value === ''")
    page("click", "#history")
    wait_for_text(page, "#messages .state", "Ready. The mouth stays still.")
    assert texts(page, "#messages a") == ["First"]
    page("click", "#messages .reuse")
    assert kept(page)["parts"] == [part(text="First", poses=POSES)]
    page("click", "#history")
    page("click", "#messages .delete")
    page("waitForFunction", "!messages.children.length")
    wait_until(lambda: not sent_drafts(site))


def test_a_broken_connection_is_told_and_tried_again_and_nothing_is_sent_twice(page, site):
    compose(page, site, part())
    site.stop()
    page("type", "#text", "Hello")
    wait_for_text(page, "#status", "cannot be reached; check the connection. Trying again")
    site.start()
    wait_for_text(page, "#caption", "Hello")
    page("waitForSelector", "#status:empty")

    # The service takes each send, but a proxy loses its answer. Then the page is loaded anew.
    page(
        "evaluate",
        """const whole = fetch;
        window.fetch = async (path, options) => {
            const answer = await whole(path, options);
            if (path !== "api/messages") return answer;
            window.tries = (window.tries ?? 0) + 1;
            return new Response("<h1>Bad Gateway</h1>", { status: 502 });
        }""",
    )
    page("click", "#send")
    wait_for_text(page, "#status", "The service is not answering (502). Trying again")
    page("waitForFunction", "window.tries === 2")
    page("reload")
    page("waitForSelector", "body[data-acting]")
    send(page)
    assert len(sent_drafts(site)) == 1
