"""What the viewer's picture shows: the avatar's front, a figure for motion, the ground, and the chosen view."""

from dataclasses import replace

import numpy as np
import pytest

from addon_tests.player.pages import DESKTOP, PHONE, choose, drop, of_stage, texts
from addon_tests.support import avatars, corpus
from avatar_addon.formats.mpegv import sidecar
from avatar_addon.geometry import rotations
from avatar_addon.humanoid.recognition.recognise import recognise
from avatar_addon.model.avatar import Avatar
from avatar_addon.model.clip import Clip
from avatar_addon.model.components.characteristics import Characteristics, Label
from avatar_addon.model.components.humanoid_map import HumanoidMap
from avatar_addon.model.posing import world_matrices

ASIDE = np.degrees(0.3)
"""How far to the avatar's left of straight ahead the camera starts."""


def figure(sample, degrees=0, rename=str, roles=None, clips=()):
    """The sample's bones alone, turned about the vertical."""
    turn = rotations.affine(rotations.to_matrix(rotations.from_vector(np.radians([0, 0, degrees]))), np.zeros(3))
    names = tuple(map(rename, sample.skeleton.names))
    skeleton = replace(sample.skeleton, names=names, rest=turn @ sample.skeleton.rest)
    return Avatar("root", skeleton, clips=clips).with_components(HumanoidMap(roles or {}))


def moving(sample, name, forward=0.0, degrees=0):
    """One second. The hips' own axes have Y up and Z forwards."""
    clip = Clip.still(name, np.arange(25.0), len(sample.skeleton))
    clip.translations[:, 0, 2] = np.linspace(0, forward, 25)
    clip.rotations[:, 0] = rotations.from_vector(np.radians([0, degrees, 0]))
    return clip


def assert_seen_from(page, degrees, within=2):
    seen = np.degrees(of_stage(page, "controls.getAzimuthalAngle()")) - ASIDE
    assert abs((seen - degrees + 180) % 360 - 180) < within, seen


def on_screen(page, bone):
    """From the picture's top left corner, in pixels."""
    place = f"stage.avatar.getObjectByName('{bone}').getWorldPosition(new THREE.Vector3()).project(camera)"
    x, y, _, width, height = of_stage(page, f"[...{place}, canvas.clientWidth, canvas.clientHeight]")
    return np.array([(1 + x) * width, (1 - y) * height]) / 2


def pixels(page):
    """(height, width, 4) of the picture, top row first."""
    read = """{ const gl = stage.renderer.getContext(), { width, height } = canvas;
        const bytes = new Uint8Array(4 * width * height);
        stage.stale = true;
        stage.draw();
        gl.readPixels(0, 0, width, height, gl.RGBA, gl.UNSIGNED_BYTE, bytes);
        return [width, bytes.toHex?.() ?? Array.from(bytes, (byte) => byte.toString(16).padStart(2, 0)).join("")]; }"""
    width, text = of_stage(page, f"(() => {read})()")
    return np.frombuffer(bytes.fromhex(text), np.uint8).reshape(-1, width, 4)[::-1].astype(int)


def nameless(name):
    return "Node" + name.encode().hex()


def mirrored(name):
    return name.replace(".L", ".x").replace(".R", ".L").replace(".x", ".R")


def test_it_opens_on_the_front_of_a_nameless_rig_unless_the_sidecar_knows_better(page, visit, sample):
    visit(figure(sample, 90, nameless))
    assert_seen_from(page, 90)
    legs = [
        Label("DownBodyBones", f"{side}UpperLeg", nameless(f"UpperLeg.{to}"))
        for side, to in (("Left", "R"), ("Right", "L"))
    ]
    drop(page, {"shown.mpegv.xml": sidecar.encode(Characteristics(bones=tuple(legs)))})
    assert_seen_from(page, 270)


@pytest.mark.slow
def test_the_front_is_found_by_roles_names_and_the_pose_shown(page, visit, sample, tmp_path):
    def footless(avatar):
        """So that only what is being tested can tell the front."""
        feet = [bone for bone, name in enumerate(sample.skeleton.names) if name.startswith(("Foot", "Toe"))]
        rest = avatar.skeleton.rest.copy()
        for bone in feet:  # each goes straight on from its parent
            parent = avatar.skeleton.parents[bone]
            rest[bone] = rest[parent] @ rotations.affine(np.eye(3), np.array([0, avatar.skeleton.lengths[parent], 0]))
        return replace(avatar, skeleton=replace(avatar.skeleton, rest=rest))

    def spelled(pattern):
        def rename(name):
            part, _, side = name.partition(".")
            word, kanji = {"L": ("Left", "左"), "R": ("Right", "右"), "": ("", "")}[side]
            number = sample.skeleton.names.index(name)
            return pattern.format(part=part, side=side, small=side.lower(), word=word, kanji=kanji, number=number)

        return rename

    roles = {"leftUpperArm": nameless("UpperArm.L"), "rightUpperArm": nameless("UpperArm.R")}
    labels = tuple(Label("UpperBodyBones", role[0].upper() + role[1:], bone) for role, bone in roles.items())
    (tmp_path / "shown.mpegv.xml").write_bytes(sidecar.encode(Characteristics(bones=labels)))
    visit(footless(figure(sample, 135, nameless)))
    assert_seen_from(page, 135)
    patterns = ("{part}.{side}", "rig:{word}{part}", "{small}{part}", "Bip01 {side} {part}", "{kanji}{part}")
    cases = [(footless(figure(sample, 180, spelled(each))), 180) for each in (*patterns, "b_{word}{part}_{number}")]
    cases += [(footless(figure(sample, -120, nameless, roles)), -120), (figure(sample, 45, mirrored), 45)]
    cases += [(footless(figure(sample, 200, nameless)), 20)]
    cases += [(figure(sample, degrees, nameless), degrees) for degrees in (0, 180, 270)]
    cases += [(figure(sample, 30, clips=(moving(sample, "Turned", degrees=120),)), 150), (avatars.worm(), 0)]
    for avatar, degrees in cases:
        assert drop(page, {"dropped.mp4": avatars.packed(avatar)}) == ""
        assert_seen_from(page, degrees)


@pytest.mark.corpus
@pytest.mark.parametrize("source", [*corpus.AVATARS, *corpus.MOTIONS], ids=corpus.stem)
def test_the_corpus_opens_on_its_front_with_and_without_a_sidecar(page, visit, corpus_mp4, source):
    data = corpus_mp4(source).read_bytes()
    avatar, degrees = avatars.unpacked(data), 0
    if humanoid := recognise(avatar):
        clip = avatar.clips[0] if avatar.clips else Clip.still("", np.zeros(1), len(avatar.skeleton))
        moments = clip.frames[0] + np.linspace(0.05, 0.95, 10) * min(clip.span, avatar.fps)
        heads = world_matrices(avatar.skeleton, clip.at(moments).bases())[..., :3, 3].mean(axis=0)
        gaps = [
            heads[humanoid.roles["left" + part]] - heads[humanoid.roles["right" + part]]
            for part in ("UpperLeg", "UpperArm")
        ]
        left = sum(gap / np.linalg.norm(gap) for gap in gaps)
        degrees = np.degrees(np.arctan2(left[1], left[0]))
    visit(corpus_mp4(source))
    assert_seen_from(page, degrees, within=25)
    assert drop(page, {"alone.mp4": data}) == ""
    assert_seen_from(page, degrees, within=25)


@pytest.mark.parametrize("screen", [pytest.param(DESKTOP, marks=pytest.mark.slow), PHONE], ids=["desktop", "phone"])
def test_motion_alone_is_a_solid_figure_that_travels_over_the_ground(page, visit, sample, screen):
    clips = (moving(sample, "Stand"), moving(sample, "Lean", 0.1), moving(sample, "Walk", 4.25))
    visit(figure(sample, clips=clips), screen)
    choose(page, "Stand")
    width, box, hint = page(
        "evaluate", "[document.body.scrollWidth, canvas.getBoundingClientRect().toJSON(), hint.innerText]"
    )
    assert (width, box["width"]) == (screen["width"], 360 if screen is PHONE else 980)
    assert box["height"] > 350
    assert hint.endswith("Two fingers to pan" if screen is PHONE else "Shift-drag to pan")
    assert not page("evaluate", "skeleton.checked")
    start = pixels(page)
    orange = start[..., 0] > start[..., 2] + 40
    rows = np.flatnonzero(orange.any(axis=1))
    assert rows[0] > 0 and rows[-1] < len(start) - 1 and len(rows) > len(start) / 2
    assert np.median(orange[rows].sum(axis=1)) >= 15

    head = on_screen(page, "Head")
    page("mouse.move", *head)
    distance = of_stage(page, "controls.getDistance()")
    page("mouse.wheel", {"deltaY": -300})
    page(
        "waitForFunction",
        f"import('./viewer/main.js').then((m) => m.stage.viewpoint.controls.getDistance() < {0.9 * distance})",
    )
    assert on_screen(page, "Head") == pytest.approx(head, abs=1.5)

    view = of_stage(page, "[...camera.position, ...controls.target]")
    for name in ("Lean", "Rest pose"):
        choose(page, name)
        assert of_stage(page, "[...camera.position, ...controls.target]") == pytest.approx(view)
    choose(page, "Walk")
    start = pixels(page)
    choose(page, "Walk", 1)
    assert on_screen(page, "Head") == pytest.approx(head, abs=1.5)
    assert of_stage(page, "camera.position.z") == pytest.approx(view[2] + 4.25, abs=0.01)
    # An odd number of squares further on, light and dark have changed places.
    change = np.abs(pixels(page) - start)[..., 3]
    assert (change > 20).mean() > 0.05


@pytest.mark.slow
def test_the_skeleton_tick_is_the_users_alone(page, visit, sample):
    visit(figure(sample))
    for ticked in (False, True):
        for avatar in (figure(sample), avatars.worm()):
            drop(page, {"next.mp4": avatars.packed(avatar)})
            lines = "stage.scene.getObjectByProperty('type', 'SkeletonHelper').visible"
            sticks = "!!stage.scene.getObjectByProperty('isInstancedMesh', true)"
            assert of_stage(page, f"[skeleton.checked, {lines}, {sticks}]") == [ticked, ticked, not avatar.meshes]
        page("evaluate", "skeleton.click()")
    assert texts(page, "#name") == ["next"]
