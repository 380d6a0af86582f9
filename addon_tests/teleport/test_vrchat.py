"""The dance keys, and the page of what to set in Unity."""

from dataclasses import replace

import numpy as np
import pytest
from lxml import html

from addon_tests.support.avatars import packed
from addon_tests.support.humanoids import figure
from avatar_addon.core.options import Settings
from avatar_addon.core.report import Report
from avatar_addon.core.steps import run
from avatar_addon.jobs.steps.making.enter_world import go_to_world
from avatar_addon.model import edits
from avatar_addon.model.components.gaze import Gaze
from avatar_addon.model.components.springs import Chain, Collider, ColliderGroup, Joint, Springs
from avatar_addon.model.mesh import ShapeKey
from avatar_addon.teleport.worlds import definitions
from avatar_addon.teleport.worlds.checking import lacking_dance_keys
from avatar_addon.teleport.worlds.vrchat_page import encode_page


def carried(avatar):
    return run(go_to_world(avatar, "vrchat", Settings(), Report()))[0]


def with_keys(avatar, lengths):
    """Each moves the first vertex so many centimetres."""
    first, *others = avatar.meshes
    keys = tuple(ShapeKey(name, np.array([0]), np.array([[0, 0, cm / 100]])) for name, cm in lengths.items())
    return replace(avatar, meshes=(replace(first, shape_keys=keys), *others))


def test_dance_keys_are_the_artist_s_own_or_else_mixed():
    own = {"あ": 1, "PP": 2, "blink": 3, "困る": 4, "browInnerUp": 5, "Fcl_EYE_Joy": 6, "browDownLeft": 7, "怒り": 0}
    result = carried(with_keys(figure(), own))
    (body,) = (mesh for mesh in result.meshes if mesh.name == "Body")
    found = {key.name: round(100 * np.abs(key.offsets).max(initial=0), 3) for key in body.shape_keys}
    wanted = {"vrc.v_aa": 1, "あ": 1, "まばたき": 3, "blink": 3, "困る": 4, "笑い": 6, "怒り": 7, "じと目": 1.2}
    assert {name: found[name] for name in wanted} == wanted
    assert not [name for name in found if name.endswith(".001")]
    assert set(lacking_dance_keys(result, definitions.load("vrchat"))).isdisjoint(wanted)
    assert carried(result).shape_key_names == result.shape_key_names


def test_the_page_gives_unity_s_numbers_and_keeps_names_as_text():
    name = "<script>alert(1)</script>&"
    avatar = carried(with_keys(figure(), {"aa": 1, "PP": 1, "blink": 1}))
    rest = np.eye(4)[None].copy()
    rest[0, :3, 3] = (0.1, 0, 1.5)
    avatar = edits.add_bones(avatar, [name], np.array([avatar.skeleton.names.index("Head")]), rest, np.array([0.1]))
    springs = Springs(
        (Chain("Hair", (Joint(name, 1.5, 0.4, 0.5, radius=0.02),), tip=(0.2, 0, 1.5), groups=(0,)),),
        (Collider("", "capsule", (0, 0, 1), (0.2, 0, 1), 0.05),),
        (ColliderGroup("Body", (0,)),),
    )
    avatar = replace(avatar, name=name).with_components(springs, Gaze("Head", (0.01, -0.08, 1.6)))
    page = html.fromstring(encode_page(avatar))
    rows = {row[0].text: [cell.text for cell in row[1:]] for row in page.iter("tr")}
    assert not list(page.iter("script"))
    assert rows["View Position"] == ["-0.01, 1.6, 0.08"]
    assert rows["Viseme: aa"] == ["vrc.v_aa"] and rows["Eyelids: Blink"] == ["blink"]
    assert rows["LeftUpperArm"] == ["LeftUpperArm"]
    assert rows[name] == ["None", "-0.1, 0, 0", "0.25", "0.60", "0.25", "0.020", "1"]
    assert rows["1"][1:6] == ["Capsule", "0.050", "0.300", "-0.1, 1, 0", "90, -90, 0"]
    assert (rows["Quest, Excellent"][-1], rows["Quest, Good"][-1]) == ("No", "Yes")


@pytest.mark.slow
def test_the_page_is_written_beside_the_fbx(avaport, tmp_path, scene, sample):
    (tmp_path / "a.mp4").write_bytes(packed(sample.with_clips()))
    options = ("--profile", "vrchat-mobile-good")
    assert not avaport("teleport", tmp_path / "a.mp4", "--to", "vrchat", *options, "-o", tmp_path / "b.fbx").returncode
    assert "vrc.v_aa" in (tmp_path / "b_unity.html").read_text("utf-8")
    assert not avaport("check", tmp_path / "b.fbx", "--world", "vrchat", *options).returncode
