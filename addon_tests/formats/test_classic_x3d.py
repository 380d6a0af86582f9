import gzip
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lxml import etree

from addon_tests.support.corpus import SHARED
from avatar_addon import api
from avatar_addon.core.errors import AvaportError
from avatar_addon.core.report import Report
from avatar_addon.formats.x3d import classic, hanim_reading, hanim_writing
from avatar_addon.geometry.rotations import transform
from avatar_addon.model.posing import skinning_matrices

WORLD = """#VRML V2.0 utf8
EXTERNPROTO Joint [ exposedField SFVec3f center ] "joints.wrl#Joint"
PROTO Block [ field SFVec3f size 1 1 1, exposedField SFVec3f at 0 0 0 ] {
  Transform { translation IS at children Shape { geometry Box { size IS size } } }
}
PROTO Swing [ eventOut SFRotation turn ] {
  DEF Clock TimeSensor { cycleInterval 2 loop TRUE }
  DEF Keys OrientationInterpolator { key [0 1] keyValue [0 1 0 0, 0 1 0 1.5] value_changed IS turn }
  ROUTE Clock.fraction_changed TO Keys.set_fraction
}
Humanoid { name "Tin # man" humanoidBody [ DEF root Joint { name "HumanoidRoot" center 0 1 0 children [
  Segment { children DEF Part Block { size 1 2 1 # a comment
    at 0 1 0 } }
  Joint { name "skullbase" center 0 2 0 children USE Part } ] } ] }
Script { field SFBool on TRUE eventIn SFTime go url "javascript: function go() { }" }
DEF Mover Swing {}
ROUTE Mover.turn TO root.set_rotation
"""


@pytest.mark.parametrize(
    "saved",
    [
        str.encode,
        lambda text: gzip.compress(text.encode()),
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    ],
)
def test_prototypes_uses_and_routes(tmp_path, saved):
    (tmp_path / "a.wrl").write_bytes(saved(WORLD))
    avatar = hanim_reading.read(tmp_path / "a.wrl", Report())
    assert (avatar.name, avatar.skeleton.names, avatar.triangle_count) == (
        "Tin # man",
        ("HumanoidRoot", "skullbase"),
        32,
    )
    assert avatar.bounds[:, 2] == pytest.approx([0, 2]) and avatar.clips[0].span == 2 * avatar.fps


def test_a_syntax_error_names_its_line(tmp_path):
    (tmp_path / "a.x3dv").write_text(WORLD.replace("at 0 1 0 }", "at 0 1 0 ]"))
    with pytest.raises(AvaportError, match='line 13 has "]"'):
        hanim_reading.read(tmp_path / "a.x3dv", Report())


@given(st.integers(0, len(WORLD)), st.integers(0, 12), st.text('{}[]".#1aIS ', max_size=3))
def test_any_edit_is_read_or_refused(at, cut, inserted):
    with suppress(AvaportError):
        assert classic.parse(WORLD[:at] + inserted + WORLD[at + cut :]).tag == "X3D"


def test_clips_are_added_to_the_users_own_document(sample, tmp_path):
    own = hanim_writing.encode(sample.with_clips(), Report()).replace(
        b"</Scene>", b"<!-- mine --><PointLight/></Scene>"
    )
    (tmp_path / "own.x3d").write_bytes(own)
    giver = sample.with_clips(replace(sample.clips[0], shapes=()))
    (tmp_path / "giver.x3d").write_bytes(hanim_writing.encode(giver, Report()))
    api.retarget(tmp_path / "giver.x3d", tmp_path / "own.x3d", tmp_path / "out.x3d")
    root = etree.parse(tmp_path / "out.x3d").getroot()
    root[-1].remove(root[-1][-1])
    assert etree.tostring(root, method="c14n") == etree.tostring(etree.fromstring(own), method="c14n")
    back = hanim_reading.read(tmp_path / "out.x3d", Report())
    joints = [transform(skinning_matrices(a.skeleton, a.clips[0]), a.skeleton.heads) for a in (back, sample)]
    order = [back.skeleton.names.index(name) for name in sample.skeleton.names]
    assert np.abs(joints[0][:, order] - joints[1]).max() < 0.02


@pytest.mark.corpus
def test_the_diamond_man_opens():
    assert "l_knee" in hanim_reading.read(SHARED / "corpus" / "hanim" / "DiamondManLOA-0.wrl", Report()).skeleton.names


def test_a_name_means_its_latest_node_and_may_be_loosely_written():
    text = "#X3D\nCOMPONENT H-Anim : 1\nGroup { children [DEF 1.a Box {} USE 1.a DEF 1.a Cone {} USE 1.a] }"
    assert [node.tag for node in classic.parse(text).find("Scene/Group")] == ["Box", "Box", "Cone", "Cone"]
