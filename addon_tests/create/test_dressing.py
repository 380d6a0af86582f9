from dataclasses import replace

import numpy as np
import pytest

from avatar_addon.core.errors import AvaportError
from avatar_addon.core.report import Report
from avatar_addon.create.characters.assembling import bare, shape_of
from avatar_addon.create.characters.recipe import CharacterRecipe
from avatar_addon.create.dressing.dressing import dress, trial_poses
from avatar_addon.create.rigging.rigging import without_rig
from avatar_addon.geometry.arrays import dot, length
from avatar_addon.geometry.surface import Surface
from avatar_addon.model import edits
from avatar_addon.model.mesh import ShapeKey
from avatar_addon.model.posing import pose


@pytest.fixture(scope="module")
def wearer():
    humanoid = bare(shape_of(CharacterRecipe(build=0.9), {}))
    body = humanoid.avatar.meshes[0].without_loose_vertices().triangulated()
    wider = ShapeKey.of("Wider", body.positions * (0.1, 0.1, 0))
    return replace(humanoid, avatar=replace(humanoid.avatar, meshes=(replace(body, shape_keys=(wider,)),)))


def shirt_of(person):
    return replace(person, meshes=tuple(mesh for mesh in person.meshes if mesh.name == "Top"))


@pytest.mark.parametrize("prepare", [without_rig, lambda garment: garment])
def test_a_shirt_stays_outside_a_heavier_body_in_motion_and_does_not_tear(person, wearer, prepare):
    body, shirt = dress(wearer, prepare(shirt_of(person)), Report()).meshes
    assert [key.name for key in shirt.shape_keys] == ["Wider"]
    for matrices in trial_poses(wearer):
        skin, points = Surface(pose(body, matrices), body.corners.reshape(-1, 3)), pose(shirt, matrices)
        spots = skin.nearest(points)
        assert np.mean(dot(points - skin.at(spots), skin.normals[spots.triangles]) < -0.002) < 0.06
        before, after = (length(np.subtract(*each[shirt.polygons.edges.T])) for each in (shirt.positions, points))
        assert (after - before).max() < 0.05


def test_a_garment_far_from_the_body_is_refused(person, wearer):
    far = edits.transform(without_rig(shirt_of(person)), np.eye(3), 1, np.array([7.0, 0, 0]))
    with pytest.raises(AvaportError, match="nowhere near the body"):
        dress(wearer, far, Report())
