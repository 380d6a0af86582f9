from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from addon_tests.support.avatars import chain, everything, mesh_of, packed, swaying, unpacked, worm
from addon_tests.support.measures import vertex_gap_mm
from avatar_addon.formats.mp4 import avatar_file
from avatar_addon.geometry import rotations
from avatar_addon.model.avatar import Avatar
from avatar_addon.model.mesh import ShapeKey, Skin
from avatar_addon.model.posing import skinning_matrices
from avatar_addon.model.welding import weld

pytestmark = pytest.mark.windows
FACES = st.lists(
    st.lists(st.integers(0, 11), min_size=3, max_size=6, unique=True), min_size=1, max_size=14, unique_by=frozenset
)


def face_loops(mesh, names):
    """Each face as the names of its vertices, begun at the lowest."""
    loops = np.split(names[mesh.corners], np.cumsum(mesh.sizes)[:-1])
    return sorted(np.roll(loop, -loop.argmin()).tolist() for loop in loops)


@pytest.mark.parametrize("tolerance", [0.1, 1, 5])
def test_the_tolerance_holds_and_the_stated_error_is_true(tolerance):
    source = everything()
    result = unpacked(packed(source, tolerance))
    assert vertex_gap_mm(source, result, stride=3) <= result.error_mm + 1e-3 <= tolerance + 1e-3


def test_a_looser_tolerance_gives_a_smaller_file_and_the_same_input_the_same_bytes():
    fine, again, coarse = (packed(worm(), tolerance) for tolerance in (0.1, 0.1, 5))
    assert fine == again and len(coarse) < len(fine)


@given(FACES, st.integers(0, 99))
def test_any_topology_survives_with_its_corner_attributes(faces, seed):
    random = np.random.default_rng(seed)
    points = random.permutation(np.mgrid[:4, :4, :4].reshape(3, -1).T)[:12] / 2 + random.random((12, 3)) / 9
    mesh = mesh_of(points, faces)
    uvs = random.choice([0, 0.3, -2.5], (len(mesh.corners), 1)) + points[mesh.corners, :2]
    result = unpacked(packed(Avatar("A", meshes=(replace(mesh, uv_maps={"UV": uvs}),)))).meshes[0]
    names = np.linalg.norm(result.positions[:, None] - points, axis=2).argmin(axis=1)
    assert face_loops(result, names) == face_loops(mesh, np.arange(12))
    wanted = np.column_stack([mesh.corners, mesh.corners[mesh.polygons.following], uvs * 2000, mesh.normals * 40])
    originals = names[result.corners]
    found = np.column_stack(
        [originals, originals[result.polygons.following], result.uv_maps["UV"] * 2000, result.normals * 40]
    )
    assert np.abs(wanted[:, None] - found).max(axis=2).min(axis=1).max() < 1


@settings(max_examples=15)
@given(st.integers(1, 7), st.integers(1, 70), st.floats(0, 4), st.integers(0, 99))
def test_any_motion_keeps_its_joints(bones, frames, reach, seed):
    skeleton, random = chain(bones), np.random.default_rng(seed)
    clip = swaying(skeleton, frames=frames, seed=seed, reach=reach)
    clip.rotations[random.integers(frames)] = rotations.from_vector(random.normal(size=(bones, 3)))
    clip.scales[:, -1] = random.choice([0, 1, 1.3], (frames, 1))
    result = unpacked(packed(Avatar("A", skeleton, clips=(clip,))))
    a, b = skinning_matrices(skeleton, clip), skinning_matrices(result.skeleton, result.clips[0])
    for offset in np.vstack([np.zeros(3), 0.03 * np.eye(3)]):
        gaps = rotations.transform(a, skeleton.heads + offset) - rotations.transform(b, skeleton.heads + offset)
        assert np.linalg.norm(gaps, axis=2).max() <= 1e-3


@settings(max_examples=10)
@given(st.integers(0, 99))
def test_any_weights_and_keys(seed):
    source, random = worm(bones=5, frames=4, sides=5, rings=4), np.random.default_rng(seed)
    mesh, count = weld(source.meshes[0]), len(weld(source.meshes[0]).positions)
    skin = Skin.from_rows(
        random.integers(5, size=(count, 5)), random.random((count, 5)) * (random.random((count, 5)) < 0.5)
    )
    noise = ShapeKey("Noise", None, None).with_dense(
        random.normal(size=(count, 3)) * (random.random((count, 1)) < 0.3) / 9
    )
    source = replace(source, meshes=(replace(mesh, skin=skin, shape_keys=(*mesh.shape_keys, noise)),))
    assert vertex_gap_mm(source, unpacked(packed(source))) <= 1


def test_loops_steps_and_sparse_frames_stay_exact():
    source, result = everything(), unpacked(packed(everything()))
    _, stepped, loop = result.clips
    assert stepped.frames == pytest.approx(source.clips[1].frames, abs=1e-3) and stepped.stepped[3, 2]
    assert np.allclose(loop.bases()[0], loop.bases()[-1], atol=1e-9)


def test_a_mirrored_mesh_costs_less_than_a_lopsided_one(sample):
    def cost(meshes):
        return avatar_file.parts(packed(replace(sample.with_clips(), meshes=tuple(meshes))))["positions"]

    def roughened(mesh, mirrored):
        x, y, z = mesh.positions.T
        return replace(
            mesh,
            shape_keys=(),
            positions=mesh.positions + np.outer(np.sin(900 * ((abs(x) if mirrored else x) + z + y)), (0, 0.003, 0.003)),
        )

    assert cost([roughened(sample.meshes[0], True)]) < 0.75 * cost([roughened(sample.meshes[0], False)])
