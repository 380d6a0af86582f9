"""Where the actors stand, where they look, and what the camera shows."""

from dataclasses import replace

import numpy as np
import pytest

from addon_tests.support import avatars
from avatar_addon.animation.speech import script
from avatar_addon.animation.speech.utterance import Utterance
from avatar_addon.core import steps
from avatar_addon.core.options import Settings
from avatar_addon.core.report import Report
from avatar_addon.formats import message as messages
from avatar_addon.humanoid.body import body_of
from avatar_addon.jobs.video import blocking, camera, staging, turns
from avatar_addon.model.components.springs import Chain, Joint, Springs
from avatar_addon.model.posing import skinning_matrices

RATE = 8000
HUM = Utterance(np.pad(0.5 * np.sin(np.arange(2 * RATE) / 5), RATE // 2), RATE)
"""It lasts 3 s."""


def at_once(result):
    yield from ()
    return result


@pytest.fixture
def stage(monkeypatch, tmp_path):
    """Stages a message in which "a.mp4" and "b.mp4" are one avatar, and all speech is a hum."""
    for name in "ab":
        (tmp_path / f"{name}.mp4").write_bytes(b"unread")
    monkeypatch.setattr(turns, "speech_for", lambda _avatar, text, *_: at_once((HUM, script.parse(text))))
    monkeypatch.setattr(staging, "run_steps", lambda avatar, *_: at_once(avatar))

    def staged(avatar, text):
        monkeypatch.setattr(staging, "open_source", lambda *_: at_once(avatar))
        (tmp_path / "m.toml").write_text(f'avatar = "a.mp4"\nwidth = 720\nfps = 12\n{text}')
        message = messages.read(tmp_path / "m.toml")
        result = steps.run(staging.stage(message, 0, Settings(), Report()))
        return result, camera.views_of(result, message)

    return staged


def joint(actor, role):
    return body_of(actor).joint(skinning_matrices(actor.skeleton, actor.clips[0]), role)


def is_shown(points, views):
    return all(
        np.abs((point - view.centre) @ view.axes[:, :2]).max() < view.side / 2
        for point, view in zip(points, views, strict=True)
    )


@pytest.mark.slow
def test_two_face_each_other_in_one_picture_and_the_listener_nods_and_sways(stage, sample):
    staged, views = stage(sample, '[[clip]]\nsay = "Hello"\n[[clip]]\navatar = "b.mp4"\nsay = "Hi"')
    pitches = []
    for actor, towards in zip(staged.actors, (1, -1), strict=True):
        assert is_shown(joint(actor, "head"), views)
        head = skinning_matrices(actor.skeleton, actor.clips[0])[:, body_of(actor).roles["head"], :3, :3]
        right, back, up = (head @ -body_of(actor).humanoid.axes[:, 1]).T
        yaw = towards * np.degrees(np.arctan2(right, -back))
        assert yaw.min() > 30 and yaw.max() < 60
        assert np.abs(np.diff(yaw)).max() < 3
        pitches.append(np.degrees(-np.arcsin(up)))
        assert np.ptp(joint(actor, "hips")[:, 0]) > 0.02
        assert np.ptp(joint(actor, "leftFoot"), axis=0).max() < 0.005
    listening = pitches[1][: round(staged.turns[0].end * 12)]
    assert listening.max() - np.median(listening) > 5


def test_a_close_up_holds_hands_that_are_posed_low_and_wide(stage, sample):
    rows = "[[0, 0.6, 0.1, -0.8, 0.6, 0.1, -0.8], [1, 1, 0, -0.2, 0.1, 0.1, -1]]"
    staged, views = stage(sample, f'[[clip]]\nsay = "Hello"\nposes = {rows}')
    assert all(is_shown(joint(staged.actors[0], hand), views) for hand in ("leftHand", "rightHand"))


def test_springs_swing_in_a_message(stage):
    avatar = avatars.worm(4)
    bones = [2, 3]
    avatar = avatar.with_components(
        Springs((Chain("Tail", tuple(Joint(avatar.skeleton.names[bone]) for bone in bones)),))
    )
    clip = avatars.swaying(avatar.skeleton)
    clip.rotations[:, bones] = (1, 0, 0, 0)
    staged, _ = stage(replace(avatar, clips=(clip,)), '[[clip]]\nname = "Sway"')
    assert np.ptp(staged.actors[0].clips[0].rotations[:, bones], axis=0).max() > 0.02


def test_wide_actors_stand_further_apart_and_the_tall_look_down():
    assert [place.x for place in blocking.places_for([0.3, 0.3], 2)] == [-0.5, 0.5]
    left, middle, right = blocking.places_for([1, 1, 0.2], 2)
    assert middle.x - left.x > 2 and right.x - middle.x > 1.2
    assert left.yaw > middle.yaw == 0 > right.yaw
    assert blocking.look_at(1, 0, [1.7, 1.2])[1] > 10 > -10 > blocking.look_at(0, 1, [1.7, 1.2])[1]
    assert blocking.addressees([0, 0, 1, 2, 0]) == [1, 1, 0, 1, 2]
    assert blocking.addressees([0, 0]) == [None, None]
