from dataclasses import replace

import numpy as np
import pytest

from addon_tests.support.avatars import chain, picture, tube, worm
from addon_tests.support.corpus import AVATAR_FOLDER
from avatar_addon.adapt import devices
from avatar_addon.adapt.hidden import without_hidden_faces
from avatar_addon.core import steps
from avatar_addon.core.options import Settings
from avatar_addon.core.report import Budget, Change, Report
from avatar_addon.geometry import framing
from avatar_addon.jobs.pipeline.adapting import adapt
from avatar_addon.jobs.pipeline.sources import open_source
from avatar_addon.model import pictures
from avatar_addon.model.avatar import Avatar
from avatar_addon.model.material import Map, Material
from avatar_addon.model.mesh import ShapeKey, Skin
from avatar_addon.rendering import rasteriser
from avatar_addon.rendering.painter import portrait


def adapted(avatar, **options):
    return steps.run(adapt(avatar, Settings(**options), Report()))


def ribbed(uvs):
    source = worm(sides=90, rings=90)
    (mesh,) = source.meshes
    points = mesh.positions * (1 + 0.015 * np.sin(80 * mesh.positions).prod(axis=1, keepdims=True) * (1, 1, 0))
    layers = {
        "own": mesh.uv_maps,
        "mirrored": {"UV": np.abs(points[mesh.corners][:, [0, 2]])},
        "one spot": {"UV": np.full((len(mesh.corners), 2), 0.3)},
        "none": {},
    }
    normals = mesh.polygons.smooth_normals(points, mesh.corners)
    source = replace(source, materials=(Material("Plain"),), images=())
    return replace(source, meshes=(replace(mesh, positions=points, normals=normals, uv_maps=layers[uvs]),))


@pytest.mark.parametrize("uvs", ["own", "mirrored", "one spot", "none"])
@pytest.mark.slow
def test_baked_normals_bring_the_lost_detail_back_on_any_uvs(uvs):
    source = ribbed(uvs)
    light, baked = (adapted(source, triangles=300, bake_normals=bake, texture_size=384) for bake in (False, True))
    view = framing.View(framing.looking(np.eye(3), 30), np.array([0, 0, 0.9]), 0.25)
    wanted, *found = (portrait(each, view, 64)[..., :3].astype(float) for each in (source, light, baked))
    errors = [np.mean((each - wanted) ** 2) for each in found]
    assert errors[1] < errors[0] / 2
    pixels = rasteriser.fragments(next(iter(baked.meshes[0].uv_maps.values())).reshape(-1, 3, 2) * 384, 384, 384)[1]
    assert len(np.unique(pixels)) > 0.995 * len(pixels)


@pytest.mark.corpus
def test_pieces_that_simplifying_welds_are_each_baked_from_their_own():
    source = steps.run(open_source(AVATAR_FOLDER / "Quaternius_Female.glb", Settings(), Report()))
    baked = adapted(source, triangles="25%", bake_normals=True, texture_size=256)
    assert np.mean(pictures.decode(baked.images[-1])[..., 2] < 235) < 0.03


def test_a_profile_bakes_only_within_the_memory_that_the_source_had(tmp_path):
    (tmp_path / "p.toml").write_text("normal_maps = true\n[limits]\ntriangles = 300")
    for side, options, bakes in ((768, {}, True), (64, {}, False), (768, {"no_bake_normals": True}, False)):
        source = replace(worm(sides=30, rings=30), images=(picture(size=(side, side)),))
        result = adapted(source, profile=str(tmp_path / "p.toml"), **options)
        assert ("normal" in result.materials[0].maps) == bakes
        assert devices.texture_memory_mb(result) <= devices.texture_memory_mb(source)


@pytest.mark.slow
def test_a_profile_s_atlas_takes_no_more_memory_than_the_source():
    meshes = tuple(tube(chain(), f"Mesh{index}", material=index) for index in range(2))
    materials = tuple(Material(f"M{n}", roughness=n / 2, maps={"colour": Map(0, scale=(n + 1, 1))}) for n in range(2))
    source = Avatar("A", chain(), meshes, materials, (picture(size=(512, 512)),))
    result = adapted(source, profile="vrchat-mobile-good")
    assert len(result.materials) == 1 and devices.texture_memory_mb(result) <= 0.34


def test_only_skin_that_stays_covered_is_removed():
    source = worm(sides=16, rings=40)
    sleeve = replace(tube(source.skeleton, "Sleeve", 0.17, 16, 40), shape_keys=())
    heights = sleeve.positions[sleeve.corners[sleeve.polygons.starts], 2]
    sleeve, skin = sleeve.with_faces(np.flatnonzero(abs(heights - 0.9) < 0.5)), replace(source.meshes[0], shape_keys=())

    def left(cover, **material):
        dressed = replace(source, meshes=(skin, replace(cover, slots=(1,))), clips=())
        result = without_hidden_faces(
            replace(dressed, materials=(*source.materials, Material("Cloth", **material))), ()
        )
        assert result.meshes[1].triangle_count == cover.triangle_count
        return np.abs(result.meshes[0].positions[:, 2] - 0.9).min()

    assert 0.25 < left(sleeve) < 0.45
    assert left(sleeve, alpha_mode="blend") < 0.05
    assert left(replace(sleeve, shape_keys=(ShapeKey.of("Off", sleeve.positions),))) < 0.05
    assert left(replace(sleeve, skin=Skin.none(len(sleeve.positions)))) < 0.05


def test_lips_that_meet_still_meet():
    halves = []
    for sign in (1, -1):
        mesh = tube(chain(), sides=40, rings=41)
        middles = mesh.positions[mesh.corners, 2].reshape(-1) - 0.875
        halves.append(mesh.with_faces(np.flatnonzero(sign * np.add.reduceat(middles, mesh.polygons.starts) > 0)))
    opening = ShapeKey.of("jawOpen", np.tile([0, 0, -0.03], (len(halves[1].positions), 1)))
    source = replace(
        worm(),
        clips=(),
        meshes=(replace(halves[0], shape_keys=()), replace(halves[1], name="Jaw", shape_keys=(opening,))),
    )
    upper, lower = (mesh.positions[np.unique(mesh.corners)] for mesh in adapted(source, triangles="30%").meshes)
    rim = upper[upper[:, 2] < upper[:, 2].min() + 1e-3]
    assert len(rim) > 10 and np.linalg.norm(rim[:, None] - lower, axis=2).min(axis=1).max() < 5e-5


def test_the_verdict_answers_in_one_line():
    report = Report(files={"a": 312_000}, contents={"bones": 1}, source_bytes=9_100_000, error_mm=0.42, device="Quest")
    report.budgets, report.changes = [Budget("triangles", 9, 5, 5)], [Change("triangles", 9, 5, 0.31)]
    assert report.verdict == "Fits Quest. 312 kB, was 9.1 MB. Off by at most 0.8 mm."
    assert Report.from_dict(report.as_dict()) == report
    assert replace(report, budgets=[Budget("bones", 9, 5, 6)]).verdict.startswith("Over Quest in bones.")
