import errno
import json
import os

import pytest

from avatar_addon.core import drafts
from avatar_addon.core.errors import AvaportError
from avatar_addon.core.text import breakable
from avatar_addon.formats import xml_text
from avatar_addon.formats.gltf import extras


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
    credits = {"authors": "A; B", "allowRedistribution": "false"}
    assert extras.read_extras(tmp_path / "a.vrm") == extras.Extras(credits, {"hips": "Pelvis"}, ["spring bones"])


@pytest.mark.parametrize("fault", [OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)), KeyboardInterrupt()])
def test_a_full_disk_or_an_interrupt_leaves_earlier_output(tmp_path, fault):
    (tmp_path / "a").write_text("old")
    with pytest.raises(type(fault)), drafts.writing(tmp_path) as unplaced:
        unplaced.write(tmp_path / "a", b"new")
        raise fault
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("a", "old")]
