from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from addon_tests.support.avatars import chain, everything, mesh_of, packed, tube, worm
from addon_tests.support.measures import open_edges
from avatar_addon.adapt.poses import bends
from avatar_addon.adapt.simplify.surface_error import surface_of, typical_gap_mm
from avatar_addon.adapt.simplify.triangles import simplify
from avatar_addon.core.report import Report
from avatar_addon.geometry.surface import Surface, nearest_on_triangles
from avatar_addon.model.avatar import Avatar
from avatar_addon.model.mesh import ShapeKey, Skin
from avatar_addon.model.posing import pose
from avatar_addon.model.separation import surface_separation_mm


def dense():
    return worm(sides=24, rings=30)


def sheet(low=0.0, high=1.0, side=16, **parts):
    """A wavy square that faces -Y."""
    z, x = (axis.ravel() for axis in np.meshgrid(np.linspace(low, high, side), np.linspace(0, 1, side), indexing="ij"))
    quads = [(a, a + 1, a + side + 1, a + side) for a in range(side * (side - 1)) if (a + 1) % side]
    mesh = mesh_of(np.column_stack([x, 0.02 * np.sin(5 * x) * np.cos(3 * z), z]), quads, **parts)
    return replace(mesh, uv_maps={"UV": mesh.positions[mesh.corners][:, [0, 2]]})


def fewer(avatar, most, **options):
    result = simplify(avatar, most, Report(), **options)
    assert most - 4 <= result.triangle_count <= most
    return result


@given(st.integers(0, 999))
def test_the_search_finds_what_trying_everything_finds(seed):
    random = np.random.default_rng(seed)
    surface, queries = (
        Surface(random.random((30, 3)), random.integers(30, size=(seed % 40 + 1, 3))),
        random.random((9, 3)),
    )
    found = np.linalg.norm(surface.at(surface.nearest(queries)) - queries, axis=1)
    every = [
        nearest_on_triangles(np.tile(query, (len(surface.triangles), 1)), surface.corners)[1].min() for query in queries
    ]
    samples = np.einsum("sc,tcd->std", random.dirichlet(np.ones(3), 300), surface.corners).reshape(-1, 3)
    assert found == pytest.approx(np.sqrt(every), abs=1e-9)
    assert (found <= np.linalg.norm(queries[:, None] - samples, axis=2).min(axis=1) + 1e-9).all()


def test_it_stays_close_and_closed_and_no_face_flips():
    source = dense()
    result = fewer(source, 300)
    mesh = result.meshes[0]
    assert (
        typical_gap_mm(source, result) < 4
        and typical_gap_mm(source, result) < surface_separation_mm(source, result) < 40
    )
    assert open_edges(result) == open_edges(source)
    assert ((mesh.polygons.face_normals(mesh.positions).repeat(3, axis=0) * mesh.normals).sum(axis=1) > 0).all()
    assert np.linalg.norm(mesh.shape_keys[0].offsets, axis=1).max() == pytest.approx(0.075, rel=0.15)
    assert mesh.skin.weights.sum(axis=1) == pytest.approx(1)


def test_a_flat_limb_keeps_its_joint():
    skeleton, flat = chain(2, 1.0), sheet()
    upper = ((flat.positions[:, 2:] - 0.4) / 0.2).clip(0, 1)
    flat = replace(
        flat,
        positions=flat.positions * (1, 0, 1),
        skin=Skin.from_rows(np.tile([0, 1], (256, 1)), np.hstack([1 - upper, upper])),
    )
    heights = fewer(Avatar("A", skeleton, (flat,)), 24).meshes[0].positions[:, 2]
    assert (np.abs(heights - 0.5) < 0.16).sum() >= 6


def test_uvs_follow_the_surface_and_seams_between_meshes_stay_shut():
    source = Avatar("A", meshes=(sheet(0, 0.5, name="Lower"), sheet(0.5, 1, name="Upper")))
    result = fewer(source, 100)
    for mesh in result.meshes:
        assert mesh.uv_maps["UV"] == pytest.approx(mesh.positions[mesh.corners][:, [0, 2]], abs=0.01)
    lower, upper = (
        sorted(map(tuple, m.positions[np.abs(m.positions[:, 2] - 0.5) < 0.01].round(9))) for m in result.meshes
    )
    assert lower == upper and len(lower) >= 2


def test_lips_that_touch_at_rest_still_part():
    jaw = sheet(0, 0.5, name="Jaw")
    jaw = replace(jaw, shape_keys=(ShapeKey("Open", None, None).with_dense(np.tile([0, 0, -0.03], (256, 1))),))
    lower, upper = fewer(Avatar("A", meshes=(jaw, sheet(0.5, 1, name="Face"))), 100).meshes
    assert upper.positions[:, 2].min() - lower.shaped({"Open": 1})[:, 2].max() == pytest.approx(0.03, abs=0.003)


def test_custom_normals_hard_edges_and_colours_survive():
    mesh = sheet()
    right = (mesh.positions[mesh.corners[mesh.polygons.starts], 0] > 0.5).repeat(4)[:, None]
    mesh = replace(mesh, normals=np.where(right, [0.6, -0.8, 0], [0, -1.0, 0]), colours={"C": right * np.ones(4)})
    result = fewer(Avatar("A", meshes=(mesh,)), 60).meshes[0]
    reds = result.colours["C"][:, :1]
    assert set(reds.round(3).ravel()) == {0, 1}
    assert result.normals == pytest.approx(np.where(reds > 0.5, [0.6, -0.8, 0], [0, -1.0, 0]), abs=0.01)
    assert result.positions[result.corners[reds[:, 0] > 0.5], 0].min() == pytest.approx(8 / 15, abs=0.01)


def test_skin_stays_under_a_tight_sleeve():
    skeleton = chain(3)
    layers = tube(skeleton, "Skin", 0.06, 24, 40), tube(skeleton, "Sleeve", 0.0625, 21, 33)
    result = fewer(Avatar("A", skeleton, tuple(replace(mesh, shape_keys=()) for mesh in layers)), 900)
    for matrices in (np.tile(np.eye(4), (3, 1, 1)), bends(result, 2, seed=9)[0]):
        inner, outer = (Surface(pose(mesh, matrices), mesh.corners.reshape(-1, 3)) for mesh in result.meshes)
        spots = inner.scatter(np.full(len(inner.triangles), 6))[0]
        heights = spots.blend(inner.triangles, result.meshes[0].positions)[:, 2]
        points = inner.at(spots)[np.abs(heights - 0.87) < 0.7]
        found = outer.nearest(points)
        assert (((points - outer.at(found)) * outer.normals[found.triangles]).sum(axis=1) > 0).mean() < 0.01


@pytest.mark.parametrize("how", ["painted", "head"])
def test_what_matters_keeps_more(how):
    mesh = replace(dense().meshes[0], shape_keys=())  # they count as face, and this one swells the whole body
    source = replace(dense().with_clips(), meshes=(mesh,))
    painted = replace(source, meshes=(replace(mesh, protection=(mesh.positions[:, 2] > 1.2) * 0.5),))
    spared = fewer(painted, 400) if how == "painted" else fewer(source, 400, head=(2,))
    plain, more = ((avatar.meshes[0].positions[:, 2] > 1.2).sum() for avatar in (fewer(source, 400), spared))
    assert more > 1.15 * plain


def test_a_protected_region_larger_than_the_budget_does_not_starve_the_rest():
    source, report = dense(), Report()
    painted = replace(source.meshes[0], protection=(source.meshes[0].positions[:, 2] > 0.9) * 1.0)
    result = simplify(replace(source, meshes=(painted,)), 400, report)
    assert (result.meshes[0].positions[:, 2] < 0.8).sum() > 25 and "only favoured" in report.warnings[0]


def test_symmetry_is_kept_on_request(sample):
    def mirrored(avatar):
        points = surface_of(avatar).points
        return (np.linalg.norm(points[:, None] * (-1, 1, 1) - points, axis=2).min(axis=1) < 1e-4).mean()

    source = replace(sample.with_clips(), meshes=sample.meshes[:1])
    assert mirrored(fewer(source, 1200, symmetry=True)) > 0.95 > 0.5 > mirrored(fewer(source, 1200))


def test_pieces_that_must_go_are_announced():
    crumbs = mesh_of(
        [np.add(c, (i / 99, 0.2, 1)) for i in range(30) for c in 0.002 * np.eye(3)],
        np.arange(90).reshape(30, 3),
        "Crumbs",
    )
    report = Report()
    simplify(Avatar("A", meshes=(sheet(), crumbs)), 20, report)
    assert 'pieces of "Crumbs" were removed' in report.warnings[0]


@settings(max_examples=6)
@given(st.sampled_from([1, 2, 5, 30, 200, 380]), st.booleans())
def test_any_budget_is_met_on_odd_topology_and_the_result_can_be_written(most, symmetry):
    source = everything()
    result = simplify(source.with_clips(source.clips[1]), most, Report(), symmetry=symmetry)
    assert result.triangle_count <= most and result.shape_key_names == source.shape_key_names
    assert len(result.meshes[1].loose_edges) == 1 and packed(result)
