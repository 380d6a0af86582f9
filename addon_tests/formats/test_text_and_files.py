import errno
import json
import os

import pytest

from addon_tests.support.avatars import worm
from avatar_addon.core import files
from avatar_addon.core.errors import AvaportError
from avatar_addon.core.text import breakable
from avatar_addon.formats import bvh, xml_text
from avatar_addon.formats.gltf import extras

MOTION = bvh.encode(worm().skeleton, worm(frames=3).clips[0], 24).decode()


@pytest.mark.parametrize(
    "data",
    [
        MOTION.replace("\n", "\r\n").encode("utf-8-sig"),
        MOTION.replace("\n", "\r").encode("utf-16"),
        MOTION.replace(" ", " \t").replace("MOTION", "\nmotion").replace("OFFSET", "offset").encode(),
        MOTION.replace(".", ",").encode(),
    ],
    ids=["windows", "utf-16", "spacing and case", "decimal commas"],
)
def test_bvh_as_people_save_it(data):
    assert bvh.tidy(data, "a") == bvh.tidy(MOTION.encode(), "a")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (MOTION[:-40], "promises 3 frames"),
        (MOTION[:60], "no MOTION section"),
        (MOTION.replace("}", "", 1), "not a whole BVH"),
    ],
    ids=["frames", "motion", "brace"],
)
def test_a_broken_bvh_names_the_cause(text, cause):
    with pytest.raises(AvaportError, match=cause):
        bvh.tidy(text.encode(), "a")


def test_a_bvh_joint_with_one_rotation_gets_all_three():
    text = "HIERARCHY\nROOT A\n{\nOFFSET 0 0 0\nCHANNELS 1 Xrotation\n}\nMOTION\nFrames: 1\nFrame Time: 0.1\n5"
    lines = bvh.tidy(text.encode(), "a")[0].splitlines()
    assert "CHANNELS 3 Xrotation Zrotation Yrotation" in lines and lines[-1] == "5.0 0.0 0.0"


def test_only_runs_with_no_space_are_broken():
    assert breakable("あいうえおかき a short line", 4) == "あいうえ\nおかき a short line"


def test_cubic_tangents_of_a_gltf_are_named(tmp_path):
    (tmp_path / "a.gltf").write_text(json.dumps({"animations": [{"samplers": [{"interpolation": "CUBICSPLINE"}]}]}))
    assert "cubic" in extras.read_extras(tmp_path / "a.gltf").dropped[0]


def test_xml_resolves_no_entities(tmp_path):
    (tmp_path / "secret").write_text("secret")
    with pytest.raises(AvaportError):
        xml_text.parse(f'<!DOCTYPE a [<!ENTITY b SYSTEM "{(tmp_path / "secret").as_uri()}">]><a>&b;</a>'.encode(), "a")


def test_a_vrms_terms_and_what_is_dropped(tmp_path):
    extension = {
        "meta": {"authors": ["A", "B"], "allowRedistribution": False},
        "humanoid": {"humanBones": {"hips": {"node": 0}}},
    }
    document = {"nodes": [{"name": "Pelvis"}], "extensions": {"VRMC_vrm": extension, "VRMC_springBone": {}}}
    (tmp_path / "a.vrm").write_text(json.dumps(document))
    credits = {"authors": "A, B", "allowRedistribution": "false"}
    assert extras.read_extras(tmp_path / "a.vrm") == extras.Extras(credits, {"hips": "Pelvis"}, ["spring bones"])


@pytest.mark.parametrize("fault", [OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)), KeyboardInterrupt()])
def test_a_full_disk_or_an_interrupt_leaves_earlier_output(tmp_path, fault):
    (tmp_path / "a").write_text("old")
    with pytest.raises(type(fault)), files.writing(tmp_path, {}) as drafts:
        drafts.write(tmp_path / "a", b"new")
        raise fault
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("a", "old")]
