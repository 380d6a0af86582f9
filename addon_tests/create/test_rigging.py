from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from addon_tests.support.avatars import worm
from addon_tests.support.bodies import beast, cartoon, tube
from addon_tests.support.corpus import AVATAR_FOLDER, SHARED
from avatar_addon import api
from avatar_addon.core.errors import AvaportError
from avatar_addon.create.rigging import markers as marker_files
from avatar_addon.create.rigging.rigging import rig, without_rig
from avatar_addon.formats.mp4 import avatar_file
from avatar_addon.geometry.arrays import length
from avatar_addon.humanoid.recognition.recognise import require_humanoid
from avatar_addon.humanoid.roles import LIMBS
from avatar_addon.jobs.commands.rig import _direction_of
from avatar_addon.model import edits
from avatar_addon.model.joining import concatenate
from avatar_addon.model.material import Material


def joints(avatar):
    humanoid = require_humanoid(avatar)
    return np.array([humanoid.at(role) for role in LIMBS])


@pytest.mark.parametrize("turn", [np.eye(3), np.array([[0, 0, 1], [1, 0, 0], [0, 1, 0.0]])])
def test_joints_are_near_the_artists_whichever_way_it_lies(person, turn):
    rigged = rig(edits.transform(without_rig(person), turn, 100, np.zeros(3)), {}).avatar
    assert length(joints(rigged) / 100 - joints(person)).mean() < 0.03 * 1.7
    assert all(np.allclose(mesh.skin.weights.sum(axis=1), 1) for mesh in rigged.meshes)


def test_an_obj_is_rigged_and_a_marker_overrules_the_guess(person, tmp_path, avaport):
    mesh = concatenate([replace(m, shape_keys=()) for m in person.meshes]).triangulated()
    lines = [f"v {x} {z} {-y}" for x, y, z in mesh.positions] + [
        f"f {a} {b} {c}" for a, b, c in mesh.corners.reshape(-1, 3) + 1
    ]
    (tmp_path / "Bare.OBJ").write_text("\r\n".join(lines))
    (tmp_path / "joints.toml").write_text("LeftLowerLeg = [0.12, -0.02, 0.55]\nleftFrontFoot = [0.1, 0, 0]")
    result = avaport("rig", "Bare.OBJ", "-o", "out.mp4", "--markers", "joints.toml", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert 'The markers "leftFrontFoot" were not used' in result.stderr
    skeleton = avatar_file.unpack((tmp_path / "out.mp4").read_bytes(), "out").avatar.skeleton
    assert skeleton.heads[skeleton.names.index("leftLowerLeg")] == pytest.approx([0.12, -0.02, 0.55], abs=2e-3)


def test_what_is_no_humanoid_is_refused_with_the_reason(person):
    shoes = replace(person, meshes=person.meshes[:1])
    with pytest.raises(AvaportError, match=r"no body .* as a person it"):
        rig(shoes, {})


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("hips = [1, 2]", "hips must be three numbers"),
        ("hips = [0, 0, 1]\nHips = [0, 0, 2]", "Hips repeats hips"),
        ("hips = [0, 0, 1]\n[markers]\nhead = [0, 0, 2]", "hips is unknown"),
    ],
)
def test_a_marker_that_cannot_be_read_is_named(tmp_path, text, fault):
    (tmp_path / "joints.toml").write_text(text)
    with pytest.raises(AvaportError, match=fault):
        marker_files.read(tmp_path / "joints.toml")


@pytest.mark.parametrize("name", ["a.glb", "a.x3d", "a.X3DZ", "a.x3dvz", "a.wrz"])
def test_y_is_up_in_a_file_whether_or_not_it_is_gzipped(name):
    assert _direction_of("y", Path(name)).tolist() == [0, 0, 1]


def weight_on(rigged, mesh, word):
    """(V,) for the mesh with that name, on the bones whose names hold the word."""
    bones = np.flatnonzero([word in name for name in rigged.avatar.skeleton.names])
    return next(each for each in rigged.avatar.meshes if each.name == mesh).skin.share_on(bones)


def at(rigged, name):
    return rigged.avatar.skeleton.heads[rigged.avatar.skeleton.names.index(name)]


def test_pigtails_are_neither_legs_nor_arms_and_a_tail_and_wings_get_chains():
    extras = [tube("Tail", (0, 0.05, 0.33), (0, 0.45, 0.2), 0.03)]
    for side, sign in (("L", 1), ("R", -1)):
        extras.append(tube("Pigtail" + side, (sign * 0.15, 0, 0.92), (sign * 0.55, 0.03, 0.72), 0.05))
        extras.append(tube("Wing" + side, (sign * 0.04, 0.06, 0.52), (sign * 0.35, 0.4, 0.55), 0.03))
    rigged = rig(cartoon(*extras), {})
    assert np.allclose(rigged.found.axes, np.eye(3)) and not rigged.doubts
    assert at(rigged, "leftHand") == pytest.approx([0.3, 0, 0.54], abs=0.05)
    assert sorted(rigged.chains) == ["hair1", "hair2_1", "leftWing1", "rightWing1", "tail1"]
    skeleton = rigged.avatar.skeleton
    assert skeleton.names[skeleton.parents[skeleton.names.index("tail1")]] == "hips"
    is_behind_trunk = extras[0].positions[:, 1] > 0.15
    assert weight_on(rigged, "Tail", "Leg")[is_behind_trunk].max() < 0.01
    assert weight_on(rigged, "Tail", "tail")[is_behind_trunk].min() > 0.6
    assert weight_on(rigged, "PigtailL", "hair").mean() > 0.6 and weight_on(rigged, "Head", "head").mean() > 0.9


def test_a_held_thing_and_armour_stay_stiff():
    sword = tube("Stick", (0.36, 0.1, 0.54), (0.36, -0.5, 0.54), 0.02)
    greave = replace(tube("Cuff", (0.07, 0, 0.06), (0.07, 0, 0.19), 0.052), slots=(0,))
    rigged = rig(replace(cartoon(sword, greave), materials=(Material("Steel", metallic=1),)), {})
    assert at(rigged, "leftHand") == pytest.approx(at(rigged, "rightHand") * (-1, 1, 1), abs=0.02)
    assert weight_on(rigged, "Stick", "leftHand").min() == weight_on(rigged, "Cuff", "leftLowerLeg").min() == 1


def test_a_joint_outside_the_mesh_is_named():
    assert rig(cartoon(), {"leftLowerLeg": np.array([0.3, 0, 0.15])}).doubts["leftLowerLeg"] == "lies outside the mesh"


@pytest.mark.parametrize("turn", [np.eye(3), np.diag([-1, -1, 1.0]), np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0.0]])])
def test_an_animal_gets_four_legs_a_jaw_and_a_tail_whichever_way_it_stands(turn):
    rigged = rig(edits.transform(beast(), turn, 1, np.zeros(3)), {})
    assert rigged.found.plan == "four legs" and np.allclose(rigged.found.axes, turn) and not rigged.doubts
    assert at(rigged, "leftFrontFoot")[:2] == pytest.approx([0.08, -0.25], abs=0.02)
    assert at(rigged, "rightBackFoot")[:2] == pytest.approx([-0.08, 0.25], abs=0.02)
    assert at(rigged, "head")[1] < at(rigged, "neck")[1] < at(rigged, "chest")[1] < at(rigged, "hips")[1]
    assert rigged.chains == ["tail1"] and weight_on(rigged, "Head", "jaw").max() > 0.5
    assert weight_on(rigged, "FrontLeft", "leftFront").mean() > 0.8


def test_up_is_in_the_files_own_axes(tmp_path, avaport):
    mesh = concatenate(cartoon().meshes).triangulated()
    lines = [f"v {x} {y} {z}" for x, y, z in mesh.positions] + [
        f"f {a} {b} {c}" for a, b, c in mesh.corners.reshape(-1, 3) + 1
    ]
    (tmp_path / "a.obj").write_text("\n".join(lines))
    assert avaport("rig", "a.obj", "-o", "out.mp4", "--up", "z", cwd=tmp_path).returncode == 0
    skeleton = avatar_file.unpack((tmp_path / "out.mp4").read_bytes(), "out").avatar.skeleton
    assert skeleton.heads[skeleton.names.index("leftHand")] == pytest.approx([0.3, 0, 0.54], abs=0.05)
    assert '"top" is no axis' in avaport("rig", "a.obj", "-o", "out.mp4", "--up", "top", cwd=tmp_path).stderr


@pytest.mark.corpus
@pytest.mark.parametrize(
    ("path", "plan"), [(AVATAR_FOLDER / "Fox.glb", "four legs"), (SHARED / "faults/person_with_tail.obj", "humanoid")]
)
def test_real_meshes_get_their_plan_and_a_tail(path, plan, tmp_path):
    report = api.rig(path, tmp_path / "out.glb")
    assert report.findings["Rig"]["Body"] == plan and "tail" in report.findings["Rig"]["Chains"]
    assert not any("doubtful" in warning for warning in report.warnings)


def test_a_pillar_is_refused():
    with pytest.raises(AvaportError, match="no body"):
        rig(worm(), {})
