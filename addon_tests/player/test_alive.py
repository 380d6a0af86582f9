"""Toon shading, expressions, gaze, constraints and springs: in the alive module, and on the viewer's page."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from addon_tests.player.pages import choose, drop, of_stage, run, texts
from addon_tests.player.puppets import EXPRESSIONS, MARKUP, puppet
from addon_tests.support import avatars
from avatar_addon.model.avatar import Avatar
from avatar_addon.model.components.constraints import Constraint, Constraints
from avatar_addon.model.components.credits import Credits
from avatar_addon.model.components.expressions import Expression, Expressions, KeyBind, TextureBind
from avatar_addon.model.components.gaze import Gaze, GazeRange
from avatar_addon.model.components.springs import Chain, Collider, Joint, Springs
from avatar_addon.model.material import Image, Map, Material, Toon
from avatar_addon.model.pictures import encode_png

RED, GREEN, BLUE, WHITE, CLEAR = (255, 0, 0, 255), (0, 255, 0, 255), (0, 0, 255, 255), (255,) * 4, (0,) * 4


def live(page, body, avatar=None):
    """The body has a fresh copy of the viewer's file, or of this avatar, which was in mid-clip when it came `alive`."""
    source = f"new Uint8Array({list(avatars.packed(avatar))})" if avatar else '"avatar.mp4"'
    return run(
        page,
        f"""{{ const avatar = await new AvaportLoader().load({source}), {{ scene }} = avatar;
        const mixer = new THREE.AnimationMixer(scene), action = mixer.clipAction(avatar.animations[0] ?? "")?.play();
        mixer.setTime(0.4);
        const alive = new (await import("./alive/index.js")).Alive(avatar);
        mixer.stopAllAction();
        const get = (name) => scene.getObjectByName(name), tube = get("Tube"), degrees = THREE.MathUtils.radToDeg;
        const place = (name) => get(name).getWorldPosition(new THREE.Vector3());
        const front = (name) => get(name).getWorldDirection(new THREE.Vector3());
        const angles = (name) => [Math.atan2(front(name).x, front(name).z), -Math.asin(front(name).y)].map(degrees);
        const show = (weights, ...rest) => {{
            for (const name of alive.expressions.keys()) alive.expressions.set(name, weights[name] ?? 0);
            alive.update(0, ...rest);
            return tube?.morphTargetInfluences[0];
        }};
        {body} }}""",
    )


def test_expressions_add_to_clips_and_override_each_other(page, visit):
    visit(puppet())
    weights = [
        {"happy": 1},
        {"blink": 1},
        {"happy": 0.5, "blink": 1},
        {"angry": 0.4, "blink": 1},
        {"angry": 0.6, "blink": 1},
    ]
    assert live(page, f"return {weights}.map((each) => show(each))") == pytest.approx([0.5, 0.2, 0.35, 0.2, 0])
    outlines = "return [0.4, 0.6, 0].map((angry) => (show({ angry }), tube.material[1].outlineColorFactor.r))"
    assert live(page, outlines) == [0, 1, 0]
    with_clip = "action.play(); mixer.setTime(0.5); return [{ happy: 1 }, { happy: 1 }, {}].map((each) => show(each))"
    assert live(page, with_clip) == pytest.approx([1.5, 1.5, 1], abs=0.02)
    acted = """action.play(); mixer.setTime(0.5); alive.update(0, action);
        const during = [alive.expressions.get("happy"), angles("EyeL")[0] - angles("Bone2")[0]];
        mixer.stopAllAction(); alive.update(0);
        return [...during, alive.expressions.get("happy"), angles("EyeL")[0]]"""
    still = replace(puppet().clips[0], rotations=np.tile([1.0, 0, 0, 0], (25, len(puppet().skeleton), 1)))
    assert live(page, acted, replace(puppet(), clips=(still,))) == pytest.approx([0.5, -5, 0, 0], abs=0.05)


def test_the_eyes_follow_a_target_by_bones_or_by_expressions(page, visit):
    visit(puppet())
    looking = """scene.position.x = 5;
        return [[6, 1.6, 1.1], [4, 1.6, 1.1], [5, 0.6, 1.1], [5, 2.6, 1.1], null].map((point) => {
            alive.target = point && new THREE.Vector3(...point);
            return [show({}), ...angles("EyeL"), ...angles("EyeR")];
        })"""
    expected = [[0, 10, 0, 5, 0], [0, -5, 0, -10, 0], [0, 0, 15, 0, 15], [0, 0, -20, 0, -20], [0] * 5]
    assert_allclose(live(page, looking), expected, atol=0.05)
    by_keys = puppet().with_components(Gaze("Bone2", (0, -0.1, 1.6), "expression", outer=GazeRange(90, 1)))
    assert_allclose(live(page, looking, by_keys), [[0.05, 0, 0, 0, 0], *[[0] * 5] * 4], atol=1e-3)


def test_constraints_turn_and_springs_settle_on_their_colliders(page, visit):
    visit(puppet())
    turning = """get("Bone1").rotateY(0.6); alive.update(0);
        const aim = front("Aim").angleTo(place("EyeL").sub(place("Aim")));
        const twisted = [angles("Copy"), angles("Roll"), [aim, aim]];
        get("Bone1").rotateY(-0.6).rotateX(0.6); alive.update(0);
        return [...twisted, angles("Copy"), angles("Roll")];"""
    assert_allclose(np.radians(live(page, turning)), [[0.3, 0], [0.6, 0], [0, 0], [0, 0.3], [0, 0]], atol=2e-3)
    falling = """const moved = Array.from({ length: 200 }, () => alive.update(1 / 60));
        return [moved[1], moved.slice(-60).includes(true), place("Tip").toArray()];"""
    early, late, tip = live(page, falling)
    assert (early, late) == (True, False)
    assert np.linalg.norm(np.subtract(tip, (0, 1.3, -0.3))) == pytest.approx(0.22, abs=0.005)
    # Whatever names something that is not there, or closes a cycle, is dropped.
    springs = puppet().component(Springs)
    gone = Collider("Gone", "sphere", (0, 0.3, 1.3), (0, 0.3, 1.3), 0.2)
    odd = puppet().with_components(
        replace(springs, chains=(*springs.chains, Chain("", (Joint("Gone"), Joint("Hair")))), colliders=(gone,)),
        Constraints(
            tuple(
                Constraint(*pair, "rotation", (1, 0, 0)) for pair in (("Copy", "Aim"), ("Aim", "Copy"), ("Gone", "Aim"))
            )
        ),
        Gaze("Gone"),
        Expressions((Expression("aa", (KeyBind("Tube", "Gone"), KeyBind("Gone", "")), (), (TextureBind("Gone"),)),)),
    )
    assert live(page, falling, odd)[2] == pytest.approx([0, 1.4, -0.21], abs=0.005)


def test_toon_maps_scroll_spin_and_shift_in_gltfs_uvs(page, visit):
    plain = Map(0, nearest=True)
    extended = {"maps": {"colour": replace(plain, wrap="extend")}}
    cases = [
        (Toon(), {}, [RED, GREEN, BLUE, WHITE]),
        (Toon(scroll_v=-0.4), extended, [BLUE, WHITE, BLUE, WHITE]),
        (Toon(scroll_u=0.4), extended, [GREEN, GREEN, WHITE, WHITE]),
        (Toon(spin=np.pi / 2), {}, [GREEN, WHITE, RED, BLUE]),
        (Toon(), {"name": "Bound"}, [WHITE] * 4),
        (Toon(), {"maps": {"alpha": replace(plain, channel="r")}, "alpha_mode": "mask"}, [WHITE, CLEAR, CLEAR, WHITE]),
    ]
    uvs = np.array([(0.0, 0), (1, 0), (1, 1), (0, 1)])
    squares = [[(u + n % 4 - 2, 0, v + n // 4) for u, v in uvs] for n in range(len(cases))]
    meshes = (
        avatars.mesh_of(each, [range(4)], f"M{n}", slots=(n,), uv_maps={"UV": uvs}) for n, each in enumerate(squares)
    )
    usual = {"name": "Paint", "unlit": True, "maps": {"colour": plain}}
    texels = np.array([[RED, GREEN], [BLUE, (255, 255, 255, 0)]], np.uint8)
    tiles = Avatar(
        "Tiles",
        meshes=tuple(meshes),
        materials=tuple(Material(toon=toon, **usual | options) for toon, options, _ in cases),
        images=(Image("Four", encode_png(texels), "image/png", (2, 2)),),
    )
    top_right = TextureBind("Bound", (0.5, 0.5), (0.5, 0))
    visit(tiles.with_components(Expressions((Expression("happy", textures=(top_right,)),))))

    def quarters(pixels):
        return np.reshape(pixels, (96, 96, 4))[54::12, 6::12].reshape(2, 2, 4, 2, 4).swapaxes(1, 2).reshape(8, 4, 4)

    found = live(page, "show({ happy: 1 }); alive.update(1); alive.update(0); return photograph(renderer, scene)")
    assert_allclose(quarters(found)[: len(cases)], [expected for *_, expected in cases], atol=12)
    unlit = run(page, "return photograph(renderer, avatar.scene)")
    assert_allclose(quarters(unlit)[:5], [cases[0][2]] * 5, atol=12)


def test_the_loader_alone_shows_toon_unlit_and_leaves_the_thumbnail(page, visit):
    visit(puppet())
    body = """const kinds = [];
        for await (const { kind } of new AvaportLoader().stream("avatar.mp4")) kinds.push(kind);
        return [kinds, avatar.scene.getObjectByName("Tube").material.type, avatar.userData.alive];"""
    assert run(page, body) == [["standIn", "model", "clip", "image", "end"], "MeshBasicMaterial", True]


def test_the_viewer_has_sliders_and_eyes_for_the_pointer_and_then_rests(page, visit):
    def wait(condition):
        page("waitForFunction", f"import('./viewer/main.js').then(({{ stage }}) => {condition})")

    visit(puppet())
    assert texts(page, "#expressions span, img") == [each.name for each in EXPRESSIONS]
    tube, eye = (f"stage.avatar.getObjectByName('{name}')" for name in ("Tube", "EyeL"))
    assert of_stage(page, f"{tube}.material.map((each) => each.isOutline)") == [False, True]
    choose(page, "Sway", 0.5)
    wait("expressions.querySelector('input').valueAsNumber === 0.5")
    choose(page, "Rest pose")
    wait(f"{tube}.morphTargetInfluences[0] === 0")
    page("focus", "#expressions input")
    page("keyboard.press", "End")
    wait(f"{tube}.morphTargetInfluences[0] === 0.5")
    for x, turned in ((290, "> 0.03"), (10, "< -0.03")):
        page("mouse.move", x, 30)
        wait(f"{eye}.rotation.y {turned}")
    drawn = "stage.renderer.info.render.frame"
    wait(
        f"{{ const before = {drawn}; return new Promise((done) => setTimeout(() => done(before === {drawn}), 300)); }}"
    )


def test_a_slider_moved_before_the_next_frame_outlasts_the_clip_that_had_it(page, visit):
    visit(puppet())
    choose(page, "Sway", 0.5)
    page("waitForFunction", "expressions.querySelector('input').valueAsNumber === 0.5")
    left = page(
        "evaluate",
        """{ const slider = expressions.querySelector("input");
            clips.querySelector("input").click();
            Object.assign(slider, { value: 1 }).dispatchEvent(new Event("input"));
            const frame = () => new Promise(requestAnimationFrame);
            frame().then(frame).then(() => slider.valueAsNumber); }""",
    )
    assert left == 1


def test_only_an_avatar_that_needs_three_vrm_downloads_it(page, visit):
    def fetched():
        log = page("takeLog")
        assert not log["faults"]
        return any("three-vrm" in url or "/alive/" in url for url in log["requests"])

    visit(avatars.worm())
    assert not fetched()
    assert drop(page, {"puppet.mp4": avatars.packed(puppet())}) == ""
    assert fetched()
    assert drop(page, {"worm.mp4": avatars.packed(avatars.worm())}) == ""
    assert page("evaluate", "expressions.closest('details').hidden")


def test_the_licence_is_in_plain_words(page, visit):
    def shown(terms):
        avatar = avatars.worm(sides=4, rings=3).with_components(Credits(terms))
        assert drop(page, {"terms.mp4": avatars.packed(avatar)}) == ""
        return texts(page, "#credits, #terms li, img")

    visit(avatars.worm())
    new = {
        "version": " ",
        "licenseUrl": "javascript:1",
        "authors": MARKUP,
        "name": "Ada",
        "allowRedistribution": "true",
    }
    assert shown(new | {"commercialUsage": "constructor"}) == [
        f"Ada, by {MARKUP}",
        "Who may wear it: only the author",
        "Use for profit: constructor",
        "Credit: required",
        "Sharing: allowed",
        "Changes: forbidden",
        *(
            f"{kind} use: forbidden"
            for kind in ("Very violent", "Very sexual", "Political or religious", "Antisocial or hateful")
        ),
        "Licence: javascript:1",
    ]
    old = {"title": "Bo", "author": "Cy", "licenseName": "CC_BY_NC", "violentUssageName": "Disallow", "reference": ""}
    assert shown(old) == ["Bo, by Cy", "Licence: CC BY-NC", "Violent use: forbidden"]
    assert shown({"author": "Cy", "rights": MARKUP}) == ["By Cy", f"Rights: {MARKUP}"]
