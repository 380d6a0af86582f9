from dataclasses import replace

import numpy as np
import pytest

from addon_tests.support.builds import solid, walking
from addon_tests.support.strands import with_strand
from avatar_addon.animation.swinging import STEP_SECONDS, Swinger, baked
from avatar_addon.core import steps
from avatar_addon.core.options import Settings
from avatar_addon.core.report import Report
from avatar_addon.create.characters.assembling import bare, shape_of
from avatar_addon.create.characters.recipe import CharacterRecipe
from avatar_addon.create.springs.finding import find_strands
from avatar_addon.create.springs.springing import sprung
from avatar_addon.create.springs.tuning import trial
from avatar_addon.geometry.arrays import dot, length
from avatar_addon.geometry.rotations import transform
from avatar_addon.geometry.surface import Surface
from avatar_addon.humanoid.recognition.recognise import require_humanoid
from avatar_addon.jobs.pipeline.sources import open_source
from avatar_addon.jobs.pipeline.targets import check_target, deliver
from avatar_addon.model.components.springs import Springs
from avatar_addon.model.material import Material
from avatar_addon.model.posing import pose, skinning_matrices

BEHIND_HEAD = ((0, 0.13, 0.07), (0, 0.03, -0.4))
BEHIND_HIPS = ((0, 0.15, 0), (0, 0.4, -0.1))


@pytest.fixture(scope="module")
def body():
    humanoid = bare(shape_of(CharacterRecipe(), {}))
    mesh = humanoid.avatar.meshes[0].without_loose_vertices().triangulated()
    return replace(humanoid, avatar=replace(humanoid.avatar, meshes=(mesh,)))


@pytest.fixture(scope="module")
def tailed():
    return with_strand(require_humanoid(solid()[0]), "hips", ["tail1", "tail2", "tail3"], *BEHIND_HIPS)


@pytest.mark.parametrize(
    ("role", "names", "place", "kinds"),
    [
        ("head", ["J_Sec_Hair1_01", "J_Sec_Hair2_01"], BEHIND_HEAD, ["hair"]),
        ("head", ["Bone.001", "Bone.002"], BEHIND_HEAD, ["hair"]),
        ("head", ["leftEar1"], ((0.08, 0, 0.15), (0, 0, 0.15)), ["ear"]),
        ("hips", ["Bone.001", "Bone.002"], BEHIND_HIPS, ["tail"]),
        ("hips", ["尻尾1"], BEHIND_HIPS, ["tail"]),
        ("hips", ["Sword1", "Sword2"], BEHIND_HIPS, []),
        ("head", ["ear.L"], ((0.08, 0, 0.03), (0, 0, 0.04)), []),
        ("head", ["Bone.001", "Bone.002"], ((0, -0.03, 0), (0, -0.13, 0)), []),  # a tongue
        ("leftUpperLeg", ["Bone.001", "Bone.002"], ((0, 0, -0.05), (0.04, 0, -0.3)), []),  # twist bones
    ],
)
def test_chains_are_found_by_name_or_shape_and_the_bodys_are_left(body, role, names, place, kinds):
    avatar = with_strand(body, role, names, *place)
    strands = find_strands(avatar, require_humanoid(avatar))
    assert [(strand.kind, list(strand.bones)) for strand in strands] == [(kind, names) for kind in kinds]


def with_springs(humanoid):
    return sprung(humanoid.avatar, humanoid, may_add_bones=True).avatar


def test_a_body_in_trousers_gets_nothing(body, person):
    assert with_springs(body) is body.avatar
    assert with_springs(require_humanoid(person)) is person


def test_boneless_hair_and_a_skirt_swing_settle_and_stay_out_of_the_body(body):
    haired = require_humanoid(with_strand(body, "head", [], *BEHIND_HEAD))
    source = with_strand(haired, "hips", [], (0, -0.02, 0.03), (0, 0, -0.5), (0.26, 0.19))
    avatar = with_springs(require_humanoid(source))
    skin, hair, skirt = avatar.meshes
    springs = avatar.component(Springs)
    swinger = Swinger(avatar.skeleton, springs)
    assert not skin.skin.share_on(swinger.bones).any()
    for mesh in (hair, skirt):
        shares = mesh.skin.share_on(swinger.bones)
        assert shares[0] == 0
        assert shares[-1] == pytest.approx(1)

    offsets = []
    for index, matrices in enumerate(trial(avatar, require_humanoid(avatar), np.arange(0, 4.9, STEP_SECONDS))):
        swinger.step(matrices)
        offsets.append(swinger.tails[0] - transform(matrices[swinger.bones], swinger.rest_tails))
        if index % 20 == 0:
            surface = Surface(pose(skin, matrices), skin.corners.reshape(-1, 3))
            spots = surface.nearest(swinger.tails[0])
            assert dot(swinger.tails[0] - surface.at(spots), surface.normals[spots.triangles]).min() > -0.005
    assert length(np.array(offsets))[:, swinger.last_joints].max(axis=0).min() > 0.02
    assert length(offsets[-1] - offsets[-10]).max() < 0.001
    assert length(offsets[-1]).max() < 0.02
    assert with_springs(require_humanoid(avatar)) is avatar


def test_a_baked_loop_swings_and_closes_and_keyed_chains_are_left(tailed):
    avatar = sprung(walking(tailed), None, may_add_bones=True).avatar  # as an animal's is found, by its name
    springs = avatar.component(Springs)
    clip = baked(avatar.skeleton, springs, avatar.clips[0], avatar.fps)
    tail = avatar.meshes[-1]
    before, after = (
        np.array([pose(tail, matrices)[-1] for matrices in skinning_matrices(avatar.skeleton, each)])
        for each in (avatar.clips[0], clip)
    )
    assert length(after - before).max() > 0.005
    assert (after - before)[0] == pytest.approx((after - before)[-1], abs=1e-3)
    assert baked(avatar.skeleton, springs, clip, avatar.fps) is clip


def written(avatar, path, **options):
    report = Report()
    settings = Settings(**options)
    steps.run(deliver(avatar, check_target(path, [], settings), settings, report, discard_scene=True))
    return steps.run(open_source(path, Settings(), Report())), report


def test_a_vrm_gets_springs_a_title_and_mtoon_unasked(tailed, tmp_path):
    meshes = tuple(replace(mesh, slots=(0,)) for mesh in tailed.meshes)
    flat = Material("Flat", (0.2, 0.4, 0.6), unlit=True)
    vrm, report = written(replace(tailed, name="Armature.001", meshes=meshes, materials=(flat,)), tmp_path / "Mika.vrm")
    assert [len(chain.joints) for chain in vrm.component(Springs).chains] == [3]
    assert "1 tail" in report.findings["New springs"]["Chains"]
    assert vrm.credits["name"] == "Mika"
    assert vrm.materials[0].toon.shade == pytest.approx(flat.colour)


def test_the_option_bakes_only_where_the_format_has_no_springs(tailed, tmp_path):
    def tail_turn(avatar):
        return np.ptp(avatar.clips[0].rotations[:, avatar.skeleton.names.index("tail1")], axis=0).max()

    glb, report = written(walking(tailed), tmp_path / "a.glb", springs=True)
    assert tail_turn(glb) > 0.005
    assert not any("spring" in warning for warning in report.warnings)
    mp4, _ = written(walking(tailed), tmp_path / "a.mp4", springs=True)
    assert tail_turn(mp4) < 1e-4
    assert mp4.component(Springs).chains
