"""The viewer's framing, banner, Space key and sliders, and several files at once."""

from dataclasses import replace

import pytest

from addon_tests.player.pages import choose, drop, of_stage, texts
from addon_tests.player.puppets import puppet
from addon_tests.player.test_picture import figure, moving
from addon_tests.support import avatars

WIDEST = "Math.max(...stage.outline().flatMap((point) => [...point.project(camera)].slice(0, 2).map(Math.abs)))"
"""How far the avatar reaches from the picture's middle, where the edges are at 1."""


def frames(page):
    page("evaluate", "new Promise(requestAnimationFrame).then(() => new Promise(requestAnimationFrame))")


@pytest.mark.slow
def test_another_clip_and_a_turned_phone_are_framed_from_the_users_angle(page, visit, sample):
    leap = moving(sample, "Leap")
    leap.translations[12:, 0, 1] = 1.5
    visit(figure(sample, clips=(moving(sample, "Stand"), leap)), {"width": 600, "height": 300})
    page("keyboard.press", "ArrowLeft")
    angle = of_stage(page, "controls.getAzimuthalAngle()")
    choose(page, "Leap", 1)
    assert 0.5 < of_stage(page, WIDEST) < 1
    choose(page, "Stand")
    page("setViewport", {"width": 150, "height": 700})
    frames(page)
    assert 0.5 < of_stage(page, WIDEST) < 1
    assert of_stage(page, "controls.getAzimuthalAngle()") == pytest.approx(angle)


def test_motion_alone_never_sinks_into_the_floor(page, visit, sample):
    clip = moving(sample, "Capture")
    clip.translations[:, 0, 1] = -0.2
    clip.translations[0, 0, 1] = -0.9
    visit(figure(sample, clips=(clip,)))
    for seconds in (0, 0.5):
        choose(page, "Capture", seconds)
        lowest = "Math.min(...stage.outline().map(({ y }) => y))"
        assert of_stage(page, f"{lowest} - stage.ground.position.y") == pytest.approx(0, abs=0.02)


def test_space_plays_and_pauses_whatever_was_clicked(page, visit):
    visit(avatars.worm(sides=6, rings=5))
    for control in ("#time", "#skeleton", "#reset", "#clips :checked", "#keys input", "#play"):
        page("click", control)
        before = texts(page, "#play")
        page("keyboard.press", "Space")
        assert texts(page, "#play") != before, control
    assert page("evaluate", "skeleton.checked")


def test_a_key_keeps_its_own_value_under_an_expression_and_both_reset(page, visit):
    def slide(rows, value):
        page("evaluate", f"Object.assign({rows}.querySelector('input'), {{ value: {value} }}).oninput()")
        frames(page)

    def seen():
        frames(page)
        weight = of_stage(page, "stage.avatar.getObjectByName('Tube').morphTargetInfluences[0]")
        return page("evaluate", "keys.querySelector('input').valueAsNumber"), *texts(page, "#keys output"), weight

    visit(replace(puppet(), clips=()))
    start = seen()
    slide("keys", 0)
    slide("expressions", 1)
    assert seen() == (0, "0.00 +0.50", 0.5)
    slide("keys", 0.5)
    assert seen() == (0.5, "0.50 +0.50", 1)
    page("evaluate", "resetExpressions.click()")
    assert seen() == (0.5, "0.50", 0.5)
    page("evaluate", "resetKeys.click()")
    assert seen() == start


def test_of_several_files_the_first_sound_one_opens_and_the_others_are_explained(page, visit):
    worm = visit(avatars.worm(sides=6, rings=5)).read_bytes()
    said = drop(page, {"cut.mp4": worm[:200], "hero.glb": b"glTF", "notes.txt": b"", "whole.mp4": worm})
    assert texts(page, "#name, #avatars label:has(:checked) span") == ["whole", "whole.mp4"]
    assert 'avaport convert "hero.glb" -o "hero.mp4"' in said and '"notes.txt"' in said and '"cut.mp4" cannot' in said
    page("click", "#dismiss")
    assert texts(page, "#status") == [""]
    assert "must be converted first" in drop(page, {"hero.vrm": b"glTF"})
    page("keyboard.press", "Escape")
    assert texts(page, "#status, #name") == ["", "whole"]
