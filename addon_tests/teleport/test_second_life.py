import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from addon_tests.support.avatars import packed
from addon_tests.support.corpus import AVATAR_FOLDER, SHARED
from addon_tests.support.humanoids import figure, posed
from addon_tests.support.second_life import wear_dae, wear_glb
from avatar_addon.core.options import Settings
from avatar_addon.core.report import Report
from avatar_addon.core.steps import run
from avatar_addon.create.rigging.bones import Bone, with_bones
from avatar_addon.geometry.arrays import length
from avatar_addon.jobs.pipeline.sources import open_source
from avatar_addon.model.mesh import Skin
from avatar_addon.model.posing import pose, skinning_matrices

X, Y, Z = np.eye(3)
WEAR = {".dae": wear_dae, ".glb": wear_glb}


def fitted():
    """With a jaw, and with skin on a collision volume that rests turned and on one that does not."""
    avatar = figure(arms_down=35, rolls=True, fingers=True)
    skeleton = avatar.skeleton
    extras = []
    for name, parent in (("jaw", "head"), ("BELLY", "spine"), ("L_UPPER_LEG", "leftUpperLeg")):
        head = skeleton.heads[skeleton.names.index(parent)] - 0.03 * Y
        extras.append(Bone(name, parent, head, head - 0.05 * Y))
    carriers = np.arange(len(skeleton))
    carriers[[skeleton.names.index(bone.parent) for bone in extras]] = len(skeleton) + np.arange(len(extras))
    meshes = []
    for mesh in avatar.meshes:
        bones = np.hstack([mesh.skin.bones, carriers[mesh.skin.bones]])
        meshes.append(replace(mesh, skin=Skin.from_rows(bones, np.tile(mesh.skin.weights, 2))))
    avatar = replace(avatar, skeleton=with_bones(skeleton, extras), meshes=tuple(meshes), clips=())
    return posed(avatar, "Kick", leftUpperLeg=(X, -50), rightLowerArm=(Z, 60), spine=(Y, 15), hips=(Z, 30))


@pytest.fixture
def source(tmp_path):
    (tmp_path / "a.mp4").write_bytes(packed(fitted(), 0.1))
    return tmp_path / "a.mp4"


@pytest.mark.parametrize("ending", WEAR)
def test_the_viewer_shows_fitted_mesh_as_modelled_and_plays_our_bvh_on_it(source, ending, avaport):
    for each in (ending, ".bvh", ".mp4"):
        result = avaport("teleport", source, "--to", "second-life", "-o", source.with_name("b" + each))
        assert result.returncode == 0, result.stderr
        assert ("BELLY" in result.stderr) == (each == ".glb")
    worn = WEAR[ending](source.with_name("b" + ending))
    assert length(worn.shown() - worn.modelled).max() < 0.001
    assert {"BELLY", "L_UPPER_LEG", "mFaceJaw"} <= set(worn.skins[0][1])
    assert avaport("check", source.with_name("b" + ending), "--world", "second-life").returncode == 0

    avatar = run(open_source(source.with_name("b.mp4"), Settings(), Report()))
    expected = np.vstack(
        [pose(mesh, skinning_matrices(avatar.skeleton, avatar.clips[0])[-1]) for mesh in avatar.meshes]
    )
    last = worn.playing(source.with_name("b.bvh"))[-1]
    assert length(last - worn.modelled).max() > 0.3
    assert length(last[:, None] - expected).min(axis=1).max() < 0.003


def test_check_refuses_a_dae_whose_bones_rest_turned(source, avaport):
    world = source.with_name("old.toml")
    world.write_text(
        'family = "second_life"\nfacing = "+X"\nother_bones = "merge"\nrequired = ["neck", "leftToes", "rightToes"]'
    )
    assert avaport("teleport", source, "--to", world, "-o", source.with_name("b.dae")).returncode == 0
    worn = wear_dae(source.with_name("b.dae"))
    gap_mm = 1000 * length(worn.shown() - worn.modelled).max()
    result = avaport("check", source.with_name("b.dae"), "--world", "second-life")
    assert result.returncode and gap_mm > 100 and f"up to {gap_mm:.0f} mm" in result.stdout + result.stderr


@pytest.mark.corpus
@pytest.mark.parametrize("name", ["Rocketbox_Female_Adult_01_facial.fbx", "Godette_VRM0.vrm", "CesiumMan.glb"])
def test_real_avatars_arrive_where_they_were_modelled(name, tmp_path, avaport):
    for ending, wear in WEAR.items():
        target = tmp_path / f"a{ending}"
        assert avaport("teleport", AVATAR_FOLDER / name, "--to", "second-life", "-o", target).returncode == 0
        worn = wear(target)
        assert length(worn.shown() - worn.modelled).max() < 0.002
        assert avaport("check", target, "--world", "second-life").returncode == 0
    found = json.loads(subprocess.check_output([sys.executable, SHARED / "judges/second_life.py", tmp_path / "a.dae"]))
    assert found["max"] < 0.002 and not found["joints_with_no_place"]
