from dataclasses import replace

import numpy as np
import pytest

from addon_tests.support.avatars import worm
from addon_tests.support.corpus import AVATAR_FOLDER
from avatar_addon import api
from avatar_addon.core.errors import AvaportError
from avatar_addon.create.rigging.rigging import rig, without_rig
from avatar_addon.formats.mp4 import avatar_file
from avatar_addon.geometry.arrays import length
from avatar_addon.humanoid.recognition.recognise import require_humanoid
from avatar_addon.humanoid.roles import LIMBS
from avatar_addon.model import edits
from avatar_addon.model.joining import concatenate


def joints(avatar):
    humanoid = require_humanoid(avatar)
    return np.array([humanoid.at(role) for role in LIMBS])


@pytest.mark.parametrize("turn", [np.eye(3), np.array([[0, 0, 1], [1, 0, 0], [0, 1, 0.0]])])
def test_joints_are_near_the_artists_whichever_way_it_lies(person, turn):
    rigged, _ = rig(edits.transform(without_rig(person), turn, 100, np.zeros(3)), {})
    assert length(joints(rigged) / 100 - joints(person)).mean() < 0.03 * 1.7
    assert all(np.allclose(mesh.skin.weights.sum(axis=1), 1) for mesh in rigged.meshes)


def test_an_obj_is_rigged_and_a_marker_overrules_the_guess(person, tmp_path, avaport):
    mesh = concatenate([replace(m, shape_keys=()) for m in person.meshes]).triangulated()
    lines = [f"v {x} {z} {-y}" for x, y, z in mesh.positions] + [
        f"f {a} {b} {c}" for a, b, c in mesh.corners.reshape(-1, 3) + 1
    ]
    (tmp_path / "Bare.OBJ").write_text("\r\n".join(lines))
    (tmp_path / "joints.toml").write_text("LeftLowerLeg = [0.12, -0.02, 0.55]")
    result = avaport("rig", "Bare.OBJ", "-o", "out.mp4", "--markers", "joints.toml", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    skeleton = avatar_file.unpack((tmp_path / "out.mp4").read_bytes(), "out").avatar.skeleton
    assert skeleton.heads[skeleton.names.index("leftLowerLeg")] == pytest.approx([0.12, -0.02, 0.55], abs=2e-3)


def test_what_is_no_humanoid_is_refused_with_the_reason(person):
    shoes = replace(person, meshes=person.meshes[:1])
    with pytest.raises(AvaportError, match=r"no humanoid .* since"):
        rig(shoes, {})


def test_a_marker_that_is_no_point_is_named(tmp_path):
    (tmp_path / "joints.toml").write_text("hips = [1, 2]")
    with pytest.raises(AvaportError, match="hips must be three numbers"):
        api.rig(tmp_path / "a.obj", tmp_path / "out.glb", markers=tmp_path / "joints.toml")


@pytest.mark.corpus
def test_a_fox_is_not_stood_on_its_tail(tmp_path):
    with pytest.raises(AvaportError, match="no humanoid"):
        api.rig(AVATAR_FOLDER / "Fox.glb", tmp_path / "out.glb")


def test_a_pillar_is_refused():
    with pytest.raises(AvaportError, match="no humanoid"):
        rig(worm(), {})
