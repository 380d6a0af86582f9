import json
import wave

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from addon_tests.support import builds
from avatar_addon.animation.gestures import puppet, score
from avatar_addon.animation.retarget.retargeting import retarget
from avatar_addon.animation.speech import performing, script
from avatar_addon.animation.speech.lips import visemes_of
from avatar_addon.animation.speech.performing import Performance
from avatar_addon.animation.speech.utterance import Phone, Utterance
from avatar_addon.core.extras import has_extra
from avatar_addon.core.report import Report
from avatar_addon.formats import wav
from avatar_addon.formats.mp4 import avatar_file
from avatar_addon.humanoid.body import Body
from avatar_addon.humanoid.recognition.recognise import require_humanoid
from avatar_addon.jobs.inputs import speech
from avatar_addon.model.posing import play, skinning_matrices
from blender_scripts.benchmark_speech import closures

RATE = 8000
HUM = np.pad(0.5 * np.sin(np.arange(2 * RATE) / 5), RATE)
"""It sounds from 1 s to 3 s, of 4."""
SAID = Utterance(HUM, RATE, (Phone("aa", 1, 1.9, True), Phone("PP", 1.9, 1.93), Phone("ou", 1.93, 3, True)), (1.0, 1.9))
needs_models = pytest.mark.skipif(not has_extra("speech"), reason="the speech extra is not installed")


def test_marks_are_told_from_words():
    parsed = script.parse("[Nod] Yes [happy:0.5], I [look 20,-5] see [sic] [wave 2]")
    assert (parsed.text, parsed.strays) == ("Yes, I see [sic]", ("[sic]",))
    assert [(m.word, m.name, m.numbers) for m in parsed.marks] == [
        (0, "Yes", ()),
        (1, "happy", (0.5,)),
        (2, "look", (20, -5)),
        (4, "Wave", (2,)),
    ]


@given(st.text("[]: ,.-1lokwave", max_size=30))
def test_any_text_is_a_script(text):
    parsed = script.parse(text)
    assert all(mark.word <= len(parsed.words) for mark in parsed.marks)


@pytest.mark.parametrize("fps", [12, 24, 60])
def test_lips_close_on_a_short_p_round_early_and_rest_in_silence(fps):
    times = np.arange(0, 4, 1 / fps)

    def weights_at(second, *phones):
        frame = round(second * fps)
        weights = visemes_of(Utterance(HUM, RATE, phones), times)
        return {viseme: values[frame] for viseme, values in weights.items()}

    # A p of 10 ms shuts the lips on its nearest frame, wherever between two frames it falls, and only briefly.
    for middle in 2 + np.array([0, 0.2, 0.45, 0.7]) / fps:
        apa = (Phone("aa", 1, middle - 0.005), Phone("PP", middle - 0.005, middle + 0.005), Phone("aa", middle, 3))
        assert weights_at(middle, *apa) == {"aa": 0, "PP": 1}
        closed = visemes_of(Utterance(HUM, RATE, apa), times)["PP"]
        assert not closed[np.abs(times - middle) > 0.06 + 0.5 / fps].any()

    # In the middle of the d of "doo" the lips are well on their way to round, whereas "dee" has hardly begun its vowel.
    in_the_d = 1 + 10 / 12  # a frame at all three rates
    d = Phone("DD", 1.8, 1.9)
    assert weights_at(in_the_d, d, Phone("ou", 1.9, 2.05, True))["ou"] == pytest.approx(0.31, abs=0.03)
    assert weights_at(in_the_d, d, Phone("ih", 1.9, 2.05, True))["ih"] == pytest.approx(0.05, abs=0.03)

    # Each vowel shows nearly in full and alone. Sounds that reach into silence move nothing there.
    too_long = (Phone("aa", 0, 1.9, True), Phone("ou", 1.9, 4, True))
    assert weights_at(1.25, *too_long) == pytest.approx({"aa": 0.93, "ou": 0, "PP": 0}, abs=0.01)
    assert weights_at(2.75, *too_long) == pytest.approx({"aa": 0, "ou": 0.94, "PP": 0}, abs=0.01)
    total = sum(visemes_of(Utterance(HUM, RATE, too_long), times).values())
    assert not total[(times < 0.85) | (times > 3.1)].any()
    assert sum(visemes_of(SAID, times).values()).max() <= 1 + 1e-9


def test_a_stroke_lands_on_its_word_and_the_arm_goes_back(sample):
    performance = Performance.of(SAID, script.parse("a [point] poo"))
    clip = performing.body_clip(sample, performance, "Speech")
    ahead = -Body(require_humanoid(sample)).joint(skinning_matrices(sample.skeleton, clip), "rightHand")[:, 1]
    assert np.argmax(ahead > ahead.max() - 0.03 * np.ptp(ahead)) / sample.fps == pytest.approx(1.93, abs=0.1)
    assert ahead[-1] == pytest.approx(ahead[0], abs=0.03)


def test_unmarked_words_get_beats_and_the_eyes_blink(sample):
    performance = Performance.of(SAID, script.parse("wonderful poodle"))
    assert performance.strokes and {stroke.at for stroke in performance.strokes} <= {1, 1.93}
    clip = performing.body_clip(sample, performance, "Speech")
    tracks = performing.with_face(
        sample, clip, performing.face_weights(performance, clip.frames / sample.fps), Report()
    ).shapes
    assert max(track.values.max() for track in tracks if "blink" in track.key.lower()) == 1


@pytest.mark.parametrize("name", score.gestures())
def test_every_starter_keeps_its_feet_and_has_no_pop(name):
    avatar = puppet.starter(name)
    body, skinning = Body(require_humanoid(avatar)), skinning_matrices(avatar.skeleton, avatar.clips[0])
    assert np.ptp(body.joint(skinning, "leftFoot"), axis=0).max() < 0.01
    assert np.abs(np.diff(body.joint(skinning, "rightLowerArm"), axis=0)).max() < 0.12


def hand_clearance(avatar, name):
    """How far the right hand stays outside the head's outline, as seen from the front, in radii of the head."""
    (clip,) = retarget(puppet.starter(name, suiting=avatar), avatar, Report())
    body = Body(require_humanoid(avatar))
    skinning = skinning_matrices(avatar.skeleton, clip)
    (mesh,) = avatar.meshes
    head, hand = (
        play(mesh, np.flatnonzero(mesh.skin.bones[:, 0] == body.roles[role]), skinning, {})[:, [0, 2]]
        for role in ("head", "rightHand")
    )
    radius = np.ptp(head[:, 0, 0]) / 2
    return np.linalg.norm(hand - head.mean(axis=0), axis=1).min() / radius - 1


def test_a_hand_does_not_hide_a_large_face():
    avatar, _ = builds.solid(leg=0.5, trunk=0.4, arm=0.45, head=0.24, shoulders=0.13)
    assert 0 < hand_clearance(avatar, "Salute") < 0.6


def test_a_usual_body_takes_the_gestures_as_they_are():
    poses, fitted = (score.performed(score.repeated("Salute"), puppet.times_for(1)) for _ in range(2))
    puppet.fit(fitted, builds.BUILDS["usual"][0])
    assert fitted["right"] == pytest.approx(poses["right"], abs=0.03)


def test_life_goes_on_from_one_part_of_a_scene_to_the_next(sample):
    def turns(seconds, **place):
        return performing.body_clip(sample, Performance(seconds, **place), "Still").rotations

    whole = turns(5)
    later = turns(2, start=3)
    assert later == pytest.approx(whole[-len(later) :], abs=0.004)
    assert np.abs(turns(2, seed=1) - whole[: len(later)]).max() > 0.02


def test_without_the_extra_a_recording_moves_the_jaw(sample, tmp_path, avaport, monkeypatch):
    monkeypatch.setattr(speech, "has_extra", lambda _extra: False)
    (tmp_path / "a.mp4").write_bytes(avatar_file.pack(sample.with_clips(), 1).write())
    (tmp_path / "hum.wav").write_bytes(wav.encode(HUM, RATE))
    result = avaport("speak", "a.mp4", "--audio", "hum.wav", "-o", "b.mp4", cwd=tmp_path)
    assert "[speech]" in result.stderr and not (tmp_path / "b.wav").exists()
    (clip,) = avatar_file.unpack((tmp_path / "b.mp4").read_bytes(), "b").avatar.clips
    (jaw,) = (track.values for track in clip.shapes if track.key.endswith("aa"))
    assert jaw[2 * 24] > 0.5 and jaw[12] == pytest.approx(0, abs=0.01)


@pytest.mark.slow
@needs_models
def test_lips_close_in_time_on_real_models():
    """The voice differs on each run, so a recording may miss a few sounds more than docs/speech.md has measured."""
    found = closures("en_US-ljspeech-medium")
    in_time, rightly = found["made"]
    assert in_time == 1 and rightly >= 0.97
    # The recogniser knows nothing of the voice's own times, so these also test that those are true of the sound.
    # It is set by recordings of people, which costs a few hits against this voice's times.
    for way in ("recording and words", "recording alone"):
        in_time, rightly = found[way]
        assert in_time >= 0.87 and rightly >= 0.87, way


@pytest.mark.slow
@needs_models
def test_text_gives_a_clip_and_a_wav_and_a_dialogue_gives_a_video(sample, tmp_path, avaport):
    for name in "ab":
        (tmp_path / f"{name}.mp4").write_bytes(avatar_file.pack(sample, 1).write())
    report = json.loads(
        avaport("speak", "a.mp4", "--text", "[wave] Hello!", "-o", "c.glb", "--json", cwd=tmp_path).stdout
    )
    with wave.open(str(tmp_path / "c.wav")) as sound:
        assert 0.8 < sound.getnframes() / sound.getframerate() <= report["clips"]["Speech"]
    (tmp_path / "m.toml").write_text(
        'avatar = "a.mp4"\n[[clip]]\nsay = "Hi."\n[[clip]]\navatar = "b.mp4"\nsay = "Bye."'
    )
    for target in ("m.mp4", "m.blend"):
        report = json.loads(avaport("render", "m.toml", "-o", target, "--draft", "--json", cwd=tmp_path).stdout)
        assert report["contents"]["bones"] == 2 * len(sample.skeleton), report
    assert b"mp4a" in (tmp_path / "m.mp4").read_bytes()
