import json
import re
from dataclasses import replace

import numpy as np
import pytest

from addon_tests.support.avatars import worm
from addon_tests.support.humanoids import figure, nameless
from avatar_addon.core.report import Report
from avatar_addon.formats.mpegv import sidecar
from avatar_addon.formats.x3d import hanim_reading, hanim_writing
from avatar_addon.model import pictures


@pytest.fixture
def folder(tmp_path, sample):
    """X3D needs no Blender, which keeps these quick."""
    plain = replace(sample, materials=tuple(replace(m, maps={}) for m in sample.materials), images=())
    for name, avatar in {"ava": plain, "figure": nameless(figure(twist=True)), "worm": worm()}.items():
        (tmp_path / f"{name}.x3d").write_bytes(hanim_writing.encode(avatar, Report()))
    return tmp_path


def test_retarget_adds_clips_by_label(avaport, folder):
    result = avaport(
        "retarget", "ava.x3d", "--onto", "figure.x3d", "--clips", "walk", "-o", "out.x3d", "--json", cwd=folder
    )
    assert json.loads(result.stdout)["clips"] == {"Walk": pytest.approx(32 / 30, abs=1e-5)}


def test_teleport_follows_a_bone_map_and_passes_the_check(avaport, folder):
    wrist = figure(twist=True).skeleton.names.index("leftTwist")
    (folder / "map.toml").write_text(f'leftHand = "n{wrist}"')
    assert not avaport(
        "teleport", "figure.x3d", "--to", "H-Anim", "--bone-map", "map.toml", "-o", "out.x3d", cwd=folder
    ).returncode
    skeleton = hanim_reading.read(folder / "out.x3d", Report()).skeleton
    assert skeleton.heads[skeleton.names.index("l_radiocarpal")] == pytest.approx([0.17, 0, 1.38 - 0.41], abs=1e-5)
    findings = json.loads(avaport("check", "out.x3d", "--hanim", "--json", cwd=folder).stdout)["findings"]
    assert findings["H-Anim"]["Level of articulation"] == "1"


@pytest.mark.slow
def test_a_look_s_picture_shows_source_template_and_result(avaport, folder):
    assert not avaport("convert", "ava.x3d", "-o", "src.mp4", cwd=folder).returncode
    look = folder / "src.mpegv.xml"
    look.write_text(re.sub("<HairColor>#\\w+", "<HairColor>#10E010", look.read_text()))
    result = avaport("teleport", "src.mpegv.xml", "--onto", "ava.x3d", "-o", "green.x3d", "--json", cwd=folder)
    assert any(name.endswith("green_look.png") for name in json.loads(result.stdout)["files"])
    pixels = pictures.decode_any((folder / "green_look.png").read_bytes(), "")[::-1].astype(int)
    faces = np.split(pixels[: pixels.shape[1] // 3], 3, axis=1)
    assert [(face[..., 1] > face[..., 0] + 80).mean() > 0.02 for face in faces] == [False, False, True]
    assert [(face[..., 0] > face[..., 1] + 20).mean() > 0.02 for face in faces] == [True, True, False]  # brown hair


@pytest.mark.slow
def test_a_look_needs_only_its_sidecar(avaport, folder):
    text = """<Avatar ID="7" Name="Bo"><Appereance><Body><BodyHeight>150</BodyHeight><BodyFat>high</BodyFat>
        <NeckThikness>1.23</NeckThikness></Body></Appereance></Avatar>"""
    (folder / "bo.mpegv.xml").write_text(text)
    result = avaport("teleport", "bo.mpegv.xml", "--onto", "ava.x3d", "-o", "out.mp4", cwd=folder)
    assert "NeckThickness" in result.stdout.partition("Not taken")[2]
    assert (folder / "out_look.png").exists()
    written = sidecar.decode((folder / "out.mpegv.xml").read_bytes(), "out")
    assert (written.name, written.appearance["Body"]["BodyHeight"], written.appearance["Body"]["BodyFat"]) == (
        "Bo",
        "1.5",
        "high",
    )


@pytest.mark.parametrize(
    "arguments, code, fault",
    [
        ("teleport worm.x3d --to mixamo -o out.x3d", 1, '"worm.x3d" is no humanoid'),
        ("teleport ava.x3d --to mars -o out.x3d", 2, 'no world named "mars"'),
        ("teleport ava.x3d --onto figure.x3d -o out.x3d", 1, "is no sidecar and has none"),
        ("retarget figure.x3d --onto ava.x3d -o out.x3d", 1, '"figure.x3d" has no clips'),
        ("retarget ava.x3d --onto figure.x3d -o figure.x3d", 1, "is an input"),
    ],
)
def test_a_mistake_gets_one_sentence_and_no_file(avaport, folder, arguments, code, fault):
    result = avaport(*arguments.split(), cwd=folder)
    assert (result.returncode, len(result.stderr.splitlines())) == (code, 1) and fault in result.stderr
    assert not (folder / "out.x3d").exists()
