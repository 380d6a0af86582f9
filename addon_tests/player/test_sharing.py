import base64
import json

import numpy as np
import pytest

from addon_tests.player.pages import run
from addon_tests.support.avatars import worm
from addon_tests.support.humanoids import figure, joints, posed, renamed, with_loose_feet
from avatar_addon.core import steps
from avatar_addon.core.options import Settings
from avatar_addon.core.report import Report
from avatar_addon.formats.mp4.kinds import Kind
from avatar_addon.geometry.arrays import unit
from avatar_addon.jobs.outputs.destination import Destination
from avatar_addon.jobs.pipeline.targets import deliver

TURNS = {"leftUpperArm": ((0, 1, 1), 60), "leftLowerArm": ((0, 0, 1), -50), "rightUpperLeg": ((1, 0, 0), -40)}
OWNER = posed(figure(), "mixamo_walking_02", spine=((1, 0, 0), 20), rightLowerLeg=((1, 0, 0), 70), **TURNS)
LIMBS = [("leftUpperArm", "leftLowerArm"), ("leftLowerArm", "leftHand"), ("rightLowerLeg", "rightFoot")]


def performer(avatar, path):
    """JavaScript that makes one, and gives it with its avatar."""
    steps.run(deliver(avatar, Destination(path, Kind.AVATAR), Settings(), Report(), discard_scene=False))
    data, sidecar = base64.b64encode(path.read_bytes()).decode(), path.with_suffix(".mpegv.xml").read_text()
    return f"""await Promise.all([
        new AvaportLoader().load(Uint8Array.from(atob("{data}"), (byte) => byte.charCodeAt(0))),
        import("./loader/sharing.js"),
    ]).then(([loaded, {{ Performer }}]) => [new Performer(loaded, {json.dumps(sidecar)}), loaded])"""


@pytest.mark.parametrize(
    "other",
    [figure(thigh=0.2, shin=0.2, arms_down=45, rolls=True, spine=2), with_loose_feet(figure(twist=True))],
    ids=["short, in an A-pose", "loose feet"],
)
def test_a_clip_found_by_its_label_plays_on_another_humanoid(page, visit, tmp_path, other):
    visit(worm())
    body = f"""const [owner] = {performer(OWNER, tmp_path / "a.mp4")};
        const [other, {{ scene }}] = {performer(renamed(other, lambda name, _: f"x_{name}"), tmp_path / "b.mp4")};
        const clip = other.borrow(owner.clip("WALK"), owner), mixer = new THREE.AnimationMixer(scene);
        Object.assign(mixer.clipAction(clip).play(), {{ time: clip.duration - 1e-5 }}).getMixer().update(0);
        const place = (name) => scene.getObjectByName("x_" + name).getWorldPosition(new THREE.Vector3()).toArray();
        return {json.dumps(LIMBS)}.map((pair) => pair.map(place));"""
    found, wanted = np.array(run(page, body))[..., [0, 2, 1]] * (1, -1, 1), joints(OWNER, OWNER.clips[0])
    for (start, end), (first, second) in zip(found, LIMBS, strict=True):
        assert unit(end - start) @ unit(wanted[second][-1] - wanted[first][-1]) > np.cos(np.radians(2)), first


def test_one_that_is_no_humanoid_is_refused_by_name(page, visit, tmp_path):
    visit(worm())
    body = f"""const [owner] = {performer(OWNER, tmp_path / "a.mp4")};
        const [other] = {performer(worm(), tmp_path / "b.mp4")};
        try {{ other.borrow(owner.clip("walk"), owner); }} catch (error) {{ return error.message; }}"""
    assert run(page, body).startswith('"Worm" has no bone for hips')
