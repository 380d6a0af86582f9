from dataclasses import replace

import numpy as np
import pytest

from addon_tests.support import avatars
from addon_tests.support.humanoids import joints
from avatar_addon.animation import mixing
from avatar_addon.animation.speech import face
from avatar_addon.geometry import framing
from avatar_addon.geometry.arrays import length
from avatar_addon.model.leaps import without_calibration
from avatar_addon.model.posing import outline
from avatar_addon.rendering import stick_figure

UP = np.array([0.0, 0, 1])


def clips_of(avatar):
    return {clip.name: clip for clip in avatar.clips}


def played(avatar, parts, blend, fps=30):
    moving = mixing.chain(avatar, parts, fps, blend)
    return outline(moving, moving.clips[0])


def test_blending_takes_the_jump_out_of_place_and_speed():
    worm = avatars.worm()
    parts = [(worm.clips[0], 0.7), (avatars.swaying(worm.skeleton, seed=5), 2.5)]

    def worst(blend, order):
        return length(np.diff(played(worm, parts, blend, 60), order, axis=0)).max()

    assert worst(0.5, 1) < worst(0, 1) / 5
    assert worst(0.5, 2) < worst(0.5, 1) / 3


def test_a_part_plays_as_it_is_once_it_has_faded_in(sample):
    wave = clips_of(sample)["Wave"]
    points = played(sample, [(clips_of(sample)["Walk"], 0.5), (wave, 2.0)], 0.3)
    offsets = points[15 + 9 :] - outline(sample, wave)[9:60]
    assert np.ptp(offsets, axis=(0, 1)).max() < 1e-9
    walked, waving = joints(sample, clips_of(sample)["Walk"]), joints(sample, wave)
    stands = [walked[name][15] - waving[name][0] for name in walked if "Foot" in name]
    assert min(length((offsets[0, 0] - place)[:2]) for place in stands) < 0.01


def test_a_repeated_walk_keeps_going_at_its_own_pace(sample):
    walk = clips_of(sample)["Walk"]
    points = played(sample, [(walk, 3 * 32 / 30)], 0.4)
    assert mixing.loops(sample, walk)
    assert not mixing.loops(sample, walk.take(slice(16)))
    np.testing.assert_allclose(points[64:], points[:32] + np.array([0, -1.8, 0]), atol=1e-6)


def test_only_a_leap_from_the_first_frame_counts_as_calibration(sample):
    idle = clips_of(sample)["Idle"]
    turns = idle.rotations.copy()
    turns[0] = (1, 0, 0, 0)
    assert without_calibration(replace(idle, rotations=turns)).frames[0] == idle.frames[1]
    assert all(without_calibration(clip) is clip for clip in sample.clips)


def test_the_camera_follows_only_an_avatar_that_travels(sample):
    def views(name):
        points = played(sample, [(clips_of(sample)[name], 4.0)], 0.3)
        return points, framing.track(points, framing.looking(np.eye(3), 90), UP, 1.0, 15)

    assert not np.ptp([view.centre for view in views("Wave")[1]], axis=0).any()
    for pose, view in zip(*views("Walk"), strict=True):
        assert 0.4 < np.abs((pose - view.centre) @ view.axes[:, :2]).max() / view.side < 0.5


def test_bare_bones_get_a_closed_figure_that_faces_outwards(sample):
    (mesh,) = stick_figure.visible(replace(sample, meshes=())).meshes
    middles = mesh.positions.reshape(-1, 6, 3).mean(axis=1).repeat(24, axis=0)
    assert (mesh.polygons.opposite >= 0).all()
    assert (((mesh.positions[mesh.corners] - middles) * mesh.normals).sum(axis=1) > 0).all()
    assert stick_figure.visible(sample) is sample


def tracks(avatar):
    return {track.key: track.values for track in avatar.clips[0].shapes}


@pytest.fixture
def idling(sample):
    return mixing.chain(sample, [(clips_of(sample)["Idle"], 3.0)], 20, 0)


def test_mouth_shapes_become_visemes(idling):
    mouths = face.mouth_keys(idling)
    spoken = tracks(face.speaking(idling, np.array([0.5, 1, 1.5, 2]), [mouths.get(shape) for shape in "DFHX"]))
    assert spoken["aa"][[5, 10, 15, 25, 35, 45]] == pytest.approx([0, 0.5, 1, 0, 0.4, 0])
    assert spoken["ou"][[15, 25, 35]] == pytest.approx([0, 1, 0])
    assert (spoken["blink"] == tracks(idling)["blink"]).all()


def test_a_bare_jaw_speaks_too():
    worm = avatars.worm()
    mesh = replace(worm.meshes[0], shape_keys=(replace(worm.meshes[0].shape_keys[0], name="MouthOpen"),))
    mouths = face.mouth_keys(replace(worm, meshes=(mesh,)))
    assert {key for key, _ in mouths.values()} == {"MouthOpen"}
    assert mouths["A"][1] == 0 < mouths["B"][1] < mouths["C"][1] < mouths["D"][1]
    assert not face.mouth_keys(worm)


def test_expressions_ease_from_one_clip_to_the_next(idling):
    faces = tracks(face.expressing(idling, [(0, 1, {"happy": 1.0}), (1, 2, {"happy": 0.4}), (2, 3, {"sad": 1.0})], 0.4))
    assert faces["happy"][[0, 18, 30, 55]] == pytest.approx([1, 1, 0.4, 0])
    assert faces["sad"][[30, 59]] == pytest.approx([0, 1])
    assert np.abs(np.diff([faces["happy"], faces["sad"]])).max() < 0.2
