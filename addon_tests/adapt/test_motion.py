from dataclasses import replace

import numpy as np
import pytest

from addon_tests.support.avatars import everything, worm
from addon_tests.support.measures import vertex_gap_mm
from avatar_addon.adapt.bones import reduce_bones
from avatar_addon.adapt.frames import reduce_frames
from avatar_addon.adapt.influences import limit_influences
from avatar_addon.core import steps
from avatar_addon.core.options import Settings
from avatar_addon.core.report import Report
from avatar_addon.geometry import rotations
from avatar_addon.geometry.arrays import spread
from avatar_addon.jobs.pipeline.adapting import adapt
from avatar_addon.model import deviation, posing
from avatar_addon.model.mesh import Skin


def rms_of_heads(source, clip):
    a, b = (
        posing.world_matrices(source.skeleton, played.at(source.clips[0].frames).bases())
        for played in (source.clips[0], clip)
    )
    return np.sqrt(np.mean((a - b)[..., :3, 3] ** 2))


def test_fewer_frames_beat_even_spacing_and_keep_both_ends():
    source = worm(bones=6, frames=200)
    old, (new,) = source.clips[0], (result := steps.run(adapt(source, Settings(frames="20%"), Report()))).clips
    assert len(new.frames) == 40 and np.allclose(new.bases()[[0, -1]], old.bases()[[0, -1]]) and new.span == old.span
    assert rms_of_heads(source, new) < 0.6 * rms_of_heads(source, old.take(spread(200, 40)))
    assert vertex_gap_mm(source, result, stride=5) <= result.changes[0].error_mm + 1e-3


def test_steps_stay_on_their_frames():
    source, report = everything(), Report()
    clip = reduce_frames(source.with_clips(source.clips[1]), 2, report).clips[0]
    assert np.array_equal(clip.at(source.clips[1].frames).scales, source.clips[1].scales)
    assert '"Stepped" keep more frames' in report.warnings[0]


def test_still_bones_go_first_and_nothing_moves():
    source = worm(bones=6)
    source.clips[0].rotations[:, [2, 4]] = rotations.NO_TURN
    result = reduce_bones(source, 4, set())
    assert result.skeleton.names == ("Bone0", "Bone1", "Bone3", "Bone5") and result.skeleton.parents.tolist() == [
        -1,
        0,
        1,
        2,
    ]
    assert vertex_gap_mm(source, result) < 1e-6


@pytest.mark.parametrize(("most", "pin", "stays"), [(4, (), False), (4, ("Socket",), True), (3, (), True)])
def test_an_empty_socket_gives_way_only_if_then_nothing_moves(most, pin, stays):
    source, report = worm(bones=5), Report()
    mesh = source.meshes[0]
    mesh = replace(mesh, skin=Skin.from_rows(mesh.skin.bones.clip(0, 3), mesh.skin.weights))
    skeleton = replace(source.skeleton, names=(*source.skeleton.names[:4], "Socket"))
    result = steps.run(adapt(replace(source, meshes=(mesh,), skeleton=skeleton), Settings(bones=most, pin=pin), report))
    assert ("Socket" in result.skeleton.names) == stays == ("--pin" not in str(report.warnings))


def test_the_bones_below_a_removed_one_keep_their_paths():
    source = worm(bones=5)
    result = steps.run(adapt(source, Settings(bones=1, pin=("Bone0", "Bone4")), Report()))
    old, new = (posing.world_matrices(avatar.skeleton, avatar.clips[0].bases())[:, -1] for avatar in (source, result))
    assert result.skeleton.names == ("Bone0", "Bone4") and np.allclose(old, new)
    assert 1 < vertex_gap_mm(source, result) <= result.changes[0].error_mm + 1e-3


@pytest.mark.parametrize(("most", "share"), [(2, 0.8), (4, 0.6)])
def test_refitted_weights_beat_cutting_them_off(most, share):
    source = everything().with_clips(everything().clips[0].take(slice(0, 400, 8)))
    cut = [replace(m, skin=Skin.from_rows(m.skin.bones[:, :most], m.skin.weights[:, :most])) for m in source.meshes]
    result = limit_influences(source, most)
    errors = [
        deviation.clip_gaps(source, limited).by_vertex[0].mean()
        for limited in (result, replace(source, meshes=tuple(cut)))
    ]
    assert result.meshes[0].skin.most_influences == most and errors[0] < share * errors[1]
