"""Real VRM files, judged by three-vrm; and real glTF files by Khronos's validator and the referee."""

import json
import shutil
import subprocess
from itertools import cycle, pairwise

import numpy as np
import pytest

from addon_tests.support.corpus import AVATAR_FOLDER, AVATARS, MOTIONS, SHARED, as_blender_should_see, stem
from addon_tests.support.outside import PLAYER, differences, gltf_errors, needs_node
from avatar_addon.core import steps
from avatar_addon.core.options import Settings
from avatar_addon.core.report import Report
from avatar_addon.formats.vrm import reading
from avatar_addon.geometry.arrays import length, unit
from avatar_addon.humanoid.body import Body
from avatar_addon.humanoid.recognition.recognise import require_humanoid
from avatar_addon.humanoid.roles import ARM, LEG, SIDES
from avatar_addon.jobs.pipeline.sources import open_source
from avatar_addon.model.components.expressions import Expressions
from avatar_addon.model.posing import skinning_matrices
from blender_scripts.measuring import faults_of, referee

pytestmark = [pytest.mark.corpus, needs_node]
VRM_FOLDER, GODETTE = SHARED / "corpus" / "vrm", AVATAR_FOLDER / "Godette_VRM0.vrm"
VRMS = [
    path for path in (*AVATARS, *sorted(VRM_FOLDER.glob("*.vrm"))) if path.suffix == ".vrm" and "Roll" not in path.name
]


REFEREED = ("CesiumMan", "Fox", "Godette", "KayKit", "MorphStressTest", "RobotExpressive")
"""It takes minutes on the large ones."""


@pytest.fixture(scope="session")
def probe(tmp_path_factory):
    folder = tmp_path_factory.mktemp("probe")
    shutil.copy(SHARED / "vrm-probe.mjs", folder)
    (folder / "node_modules").symlink_to(PLAYER / "node_modules")
    return lambda *paths, steps=120: json.loads(
        subprocess.check_output(["node", folder / "vrm-probe.mjs", *paths, f"--steps={steps}"])
    )


def converted(avaport, source, target, *options):
    result = avaport("convert", source, "-o", target, *options)
    assert not result.returncode, result.stderr
    return target


@pytest.mark.parametrize("middle", ["a.mp4", "a.blend"])
@pytest.mark.parametrize("source", VRMS, ids=stem)
def test_a_round_trip_gives_the_same_vrm(avaport, probe, tmp_path, source, middle):
    back = converted(avaport, converted(avaport, source, tmp_path / middle), tmp_path / "a.vrm")
    named = (".morph", ".warnings", ".meshes.")  # three.js numbers the keys that a primitive names
    faults = [each for each in differences(probe(source), probe(back), 0.002) if each[1] not in ("", [])]
    assert not [each for each in faults if not any(word in each[0] for word in named)] and not gltf_errors(back)


def test_version_1_of_godette_swings_as_version_0(avaport, probe, tmp_path):
    old, new = probe(GODETTE), probe(converted(avaport, GODETTE, tmp_path / "a.vrm", "--vrm-version", "1"))
    places = [  # from the head, since her legs are straightened
        {j["node"]: np.subtract(j["place"], each["humanoid"]["head"]["place"]) for j in each["moved"]["springJoints"]}
        for each in (old, new)
    ]
    assert max(length(np.multiply(place, (-1, 1, -1)) - places[1][name]) for name, place in places[0].items()) < 0.002
    assert old["expressions"].keys() == new["expressions"].keys() and new["meta"]["metaVersion"] == "1"


@pytest.mark.parametrize("more", [(), ("--triangles", "1200")], ids=["profile", "fewer triangles"])
def test_a_phone_version_keeps_every_expression_and_swings(avaport, probe, tmp_path, more):
    small = converted(avaport, GODETTE, tmp_path / "a.vrm", "--profile", "low-end-phone", *more)
    before, after = probe(GODETTE), probe(small)
    assert {n: bool(e["binds"]) for n, e in after["expressions"].items()} == {
        n: bool(e["binds"]) for n, e in before["expressions"].items()
    }
    assert max(abs(joint["turn"][3]) < 0.999 for joint in after["moved"]["springJoints"])
    assert len(after["colliders"]) == len(before["colliders"]) and not any(m["transparent"] for m in after["mtoon"])
    assert small.stat().st_size < GODETTE.stat().st_size and not gltf_errors(small)
    whole, light = (reaches(reading.decode(path.read_bytes(), path, Report())) for path in (GODETTE, small))
    assert all(0.8 * whole[name] <= light[name] <= 1.25 * whole[name] for name in whole)


def degrees_between(a, b):
    return np.degrees(np.arccos(min(1, unit(a) @ unit(b))))


def reaches(avatar):
    def reach(expression, mesh):
        return length(
            mesh.shaped({b.key: b.weight for b in expression.keys if b.mesh == mesh.name}) - mesh.positions
        ).max()

    return {each.name: max(reach(each, mesh) for mesh in avatar.meshes) for each in avatar.component(Expressions).items}


@pytest.mark.parametrize(
    ("source", "wearer"),
    list(zip(MOTIONS, cycle([GODETTE, AVATAR_FOLDER / "KayKit_Knight.glb", AVATAR_FOLDER / "CesiumMan.glb"]))),
    ids=stem,
)
def test_a_capture_as_vrma_plays_within_3_degrees(avaport, probe, tmp_path, tmp_path_factory, source, wearer):
    """Godette comes with thighs 10 degrees from upright, and the others without shoulders."""
    vrm = tmp_path_factory.getbasetemp() / f"{wearer.stem}_as_written.vrm"
    if not vrm.exists():
        converted(avaport, wearer, vrm, "--vrm-version", "1", "--textures", "none")
    clip = converted(avaport, source, tmp_path / "a.vrma")
    avatar = steps.run(open_source(source, Settings(), Report()))
    body, motion = Body(require_humanoid(avatar)), avatar.clips[0]
    for count in (int(share * 60 * motion.span / avatar.fps) for share in (0.3, 0.8)):
        theirs = probe(vrm, clip, steps=count)["moved"]["humanoid"]
        skinning = skinning_matrices(avatar.skeleton, motion.at(motion.frames[:1] + count / 60 * avatar.fps))
        for upper, lower in (
            (side + a, side + b) for side in SIDES for parts in (ARM, LEG) for a, b in pairwise(parts)
        ):
            x, y, z = np.subtract(theirs[lower], theirs[upper])
            ours = (body.joint(skinning, lower) - body.joint(skinning, upper))[0] @ body.clip_axes
            assert degrees_between(ours, np.array([x, -z, y])) < 3, upper
    assert not gltf_errors(clip)


@pytest.mark.parametrize("name", ["Test", "IdleLoop"])
def test_a_vrma_comes_back_and_retargets(avaport, probe, tmp_path, name):
    source = VRM_FOLDER / f"{name}.vrma"
    back = converted(avaport, converted(avaport, source, tmp_path / "a.mp4"), tmp_path / "a.vrma")
    assert not differences(
        *(probe(GODETTE, each, steps=100)["moved"] | {"springJoints": 0} for each in (source, back)), 0.005
    )
    assert not avaport(
        "retarget", source, "--onto", AVATAR_FOLDER / "KayKit_Knight.glb", "-o", tmp_path / "a.glb"
    ).returncode


@pytest.mark.parametrize("name", ["KayKit_Knight.glb", "CesiumMan.glb", "Sintel.glb"])
def test_any_humanoid_becomes_a_vrm_that_follows_a_clip(avaport, probe, tmp_path, name):
    result = probe(vrm := converted(avaport, AVATAR_FOLDER / name, tmp_path / "a.vrm"), VRM_FOLDER / "IdleLoop.vrma")
    at_rest, moved = result["humanoid"], result["moved"]["humanoid"]
    assert at_rest["leftHand"]["place"][1] == pytest.approx(at_rest["leftUpperArm"]["place"][1], abs=1e-3)
    assert unit(np.subtract(moved["leftHand"], moved["leftUpperArm"]))[1] < -0.8
    assert not result["warnings"] and not gltf_errors(vrm)


@pytest.mark.parametrize("source", AVATARS, ids=stem)
def test_glb_passes_the_validator_and_the_referee(avaport, tmp_path, source):
    target = converted(avaport, source, tmp_path / "a.glb")
    assert not gltf_errors(target)
    if source.stem.startswith(REFEREED):
        assert not faults_of(referee(as_blender_should_see(source, tmp_path), target, picture=True), 1.0)
