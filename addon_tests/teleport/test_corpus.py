"""The real avatars and captures."""

from functools import cache

import numpy as np
import pytest

from addon_tests.support.corpus import AVATAR_FOLDER, AVATARS, MOTION_FOLDER, SHARED, stem
from addon_tests.support.fidelity import compare, unhindered
from addon_tests.support.humanoids import degrees_between, joints, nameless, turn, turns_of
from avatar_addon.animation.retarget.retargeting import retarget
from avatar_addon.core.options import Settings
from avatar_addon.core.report import Report
from avatar_addon.core.steps import run
from avatar_addon.geometry.arrays import length
from avatar_addon.humanoid.recognition.recognise import recognise
from avatar_addon.humanoid.roles import LIMBS
from avatar_addon.jobs.pipeline.sources import open_source
from avatar_addon.teleport.look.describing import describe

pytestmark = pytest.mark.corpus
LIBRARY = AVATAR_FOLDER / "Quaternius_AnimationLibrary.gltf"
SOURCES = [
    *(MOTION_FOLDER / f"{name}.bvh" for name in ("02_01", "131_03", "05_20_daz", "ACCAD_Male1_B3_Walk")),
    LIBRARY,
]
TARGETS = [
    "Rocketbox_Female_Adult_01_facial.fbx",
    "Godette_VRM0.vrm",
    "CesiumMan.glb",
    "RobotExpressive.blend",
    "KayKit_Knight.glb",
]


@cache
def read(path):
    return run(
        open_source(path, Settings(clips=None if path in SOURCES or path.parent.name == "scenes" else ()), Report())
    )


@pytest.mark.parametrize("path", [*AVATARS, *SOURCES[:-1]], ids=stem)
def test_every_humanoid_is_recognised_with_its_names_and_without(path):
    named, unnamed = recognise(read(path)), recognise(nameless(read(path)))
    if path.stem in {"Fox", "MorphStressTest"}:
        assert named is None and unnamed is None
        return
    for role in LIMBS:  # a wrist and a hand may both serve as the hand
        assert length(named.at(role) - unnamed.at(role)) < 0.25 * named.limb_length(("UpperLeg", "LowerLeg", "Foot"))
        assert role.endswith("Hand") or named.roles[role] == unnamed.roles[role]


@pytest.mark.parametrize(
    "path, expected",
    [
        (
            AVATAR_FOLDER / "RobotExpressive.blend",
            {"leftFoot": "Foot.L", "rightLowerArm": "LowerArm.R", "head": "Head"},
        ),
        (AVATAR_FOLDER / "CesiumMan.glb", {"leftUpperArm": "Node_16", "rightFoot": "Node_5", "head": "Node_20"}),
        (LIBRARY, {"neck": "DEF-neck", "hips": "DEF-hips"}),
        (SOURCES[0], {"spine": "LowerBack", "leftIndexProximal": None}),
    ],
)
def test_awkward_rigs_get_the_right_bones(path, expected):
    names = recognise(read(path)).names
    assert {role: names.get(role) for role in expected} == expected


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("path", SOURCES, ids=stem)
def test_retargeting_meets_its_targets(path, target):
    source, onto = read(path), read(AVATAR_FOLDER / target)
    pairs = zip(source.clips, retarget(source, onto, report := Report()), strict=True)
    giver, taker = recognise(source), recognise(onto)
    results = [compare(giver, old, taker, new) for old, new in pairs]
    plain = retarget(source, onto, Report(), by_skin=False)
    feet_only = [compare(giver, old, taker, new).degrees for old, new in zip(source.clips, plain, strict=True)]
    assert np.concatenate(feet_only).mean() < 8
    free = np.concatenate([unhindered(taker, clip) for clip in plain])
    # The Knight's shoes are longer than his legs, and holding them turns those by over 8 degrees even without contacts.
    most = max(8 * free.sum(), 1.25 * np.concatenate(feet_only)[free].sum())
    assert np.concatenate([result.degrees for result in results])[free].sum() <= most
    assert np.concatenate([result.extra_slide["Foot"] for result in results]).mean() < 0.03
    for clip, result in zip(source.clips, results, strict=True):
        is_warned_of = any(f'"{clip.name}"' in each and "cannot stay on the floor" in each for each in report.warnings)
        assert np.abs(result.sole_metres).max(initial=0) < 0.02 or is_warned_of, clip.name


def test_the_scenes_play_on_the_plain_reference():
    plain, a_pose, moving = (
        read(SHARED / "scenes" / f"{name}.blend")
        for name in ("plain_reference", "a_pose_with_rolled_bones", "root_motion_on_the_object")
    )
    hand = turns_of(plain, retarget(a_pose, plain, Report())[0])["Hand.L"]
    assert degrees_between(hand[[0, 12]], np.array([turn((0, 1, 0), 45), np.eye(3)])).max() < 1
    hips = joints(plain, retarget(moving, plain, Report())[0])["Hips"]
    assert length(hips - hips[0]).max() == pytest.approx(2, abs=0.02)


@pytest.mark.parametrize(
    "name, expected",
    [
        ("Rocketbox_Female_Adult_01_facial.fbx", set()),
        ("CesiumMan.glb", set()),
        ("KayKit_Knight.glb", {"Skin", "Hair", "Eyebrow", "UpperClothes", "LowerClothes"}),
        ("Sintel.glb", {"Skin", "Hair", "Eye", "UpperClothes", "LowerClothes"}),
    ],
)
def test_only_colours_that_can_be_told_apart_are_described(name, expected):
    groups = describe(read(AVATAR_FOLDER / name)).appearance.values()
    assert {term.removesuffix("Color") for group in groups for term in group if term.endswith("Color")} == expected
