"""Files that are dropped on the viewer, or chosen in it."""

from dataclasses import replace

import pytest

from addon_tests.player.pages import choose, drop, of_stage, texts
from addon_tests.support import avatars
from avatar_addon.formats.mpegv import sidecar
from avatar_addon.model.components.characteristics import Characteristics, Label

SHOWN = "#name, #clips span, #keys span, #bytes span"


@pytest.fixture(scope="module")
def worm():
    return avatars.packed(avatars.worm(sides=6, rings=5))


def calling_sway(term, link=""):
    return sidecar.encode(Characteristics(clips=(Label("Walk", term, "Sway"),)), link)


def title_and_label(page):
    return texts(page, "#name, #clips label:nth-child(2) small")


@pytest.mark.parametrize("shares", [(0.9,), pytest.param((0.01, 0.25, 0.5, 0.75, 0.99), marks=pytest.mark.slow)])
@pytest.mark.slow
def test_a_file_that_is_cut_off_leaves_the_avatar_in_place(page, visit, worm, shares):
    visit(replace(avatars.worm(sides=4, rings=3), clips=()))
    before = texts(page, SHOWN), of_stage(page, "[stage.avatar.uuid, ...camera.position]")
    for length in (*(int(share * len(worm)) for share in shares), len(worm) - 1):
        said = drop(page, {"cut.mp4": worm[:length]})
        assert said == '"cut.mp4" cannot be read, because it is cut short; copy or export it again.'
        assert (texts(page, SHOWN), of_stage(page, "[stage.avatar.uuid, ...camera.position]")) == before
    assert of_stage(page, "stage.renderer.info.render.triangles") >= avatars.worm(sides=4, rings=3).triangle_count


def test_each_sidecar_labels_its_own_avatar_whenever_it_comes(page, visit, worm):
    visit(replace(avatars.worm(sides=4, rings=3), clips=()))
    pairs = {"b.mpegv.xml": calling_sway("Run"), "a.mp4": worm, "b.mp4": worm, "A.MPEGV.XML": calling_sway("Walk")}
    assert drop(page, pairs) == ""
    assert title_and_label(page) == ["a", "Walk"]
    page("evaluate", "document.querySelector('#avatars label:last-child').click()")
    page("waitForSelector", "#status:empty")
    assert title_and_label(page) == ["b", "Run"]
    assert texts(page, "#avatars label:has(:checked) span") == ["b.mp4"]

    choose(page, "Sway", 0.5)
    assert drop(page, {"b.mpegv.xml": calling_sway("Stroll")}) == ""
    assert texts(page, "#clock, #clips label:has(:checked) small") == ["0.50 / 1.00 s", "Stroll"]
    assert drop(page, {"c.mpegv.xml": calling_sway("March")}) == (
        '"c.mpegv.xml" belongs to no avatar here; drop "c.mp4" too, or name the sidecar after its avatar.'
    )
    assert drop(page, {"b.xml": b"<Avatar>"}).startswith('"b.xml" is not well-formed XML')
    page("takeLog")  # Chromium styles its own report of the fault, against the page's policy
    assert drop(page, {"b.xml": b"<svg/>"}).startswith('"b.xml" is no sidecar')
    assert title_and_label(page) == ["b", "Stroll"]
    assert drop(page, {"c.mp4": worm}) == ""
    assert title_and_label(page) == ["c", "March"]
    assert of_stage(page, "stage.scene.getObjectsByProperty('isSkinnedMesh', true).length") == 1


@pytest.mark.slow
def test_chosen_files_are_paired_by_the_sidecars_link_but_never_by_chance(page, visit, worm, tmp_path):
    visit(avatars.worm())
    (tmp_path / "my worm.mp4").write_bytes(worm)
    (tmp_path / "labels.xml").write_bytes(calling_sway("Run", "my worm.mp4"))
    page("upload", "#files", tmp_path / "labels.xml", tmp_path / "my worm.mp4")
    page("waitForFunction", "document.title === 'my worm'")
    assert title_and_label(page) == ["my worm", "Run"]
    assert "belongs to no avatar here" in drop(page, {"a.mp4": worm, "b.mpegv.xml": calling_sway("Walk", "b.mp4")})
    assert title_and_label(page) == ["a", ""]
