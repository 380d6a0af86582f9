"""For shaders with no alpha and no backs, judged by pictures that are drawn so."""

from dataclasses import replace

import numpy as np
import pytest

from addon_tests.support.avatars import chain, mesh_of, tube
from avatar_addon.adapt import devices
from avatar_addon.adapt.materials import sides
from avatar_addon.core import steps
from avatar_addon.core.options import Settings
from avatar_addon.core.report import Report
from avatar_addon.geometry import framing
from avatar_addon.jobs.checks.device import check_device
from avatar_addon.jobs.pipeline.adapting import adapt
from avatar_addon.model import pictures
from avatar_addon.model.avatar import Avatar
from avatar_addon.model.clip import Clip
from avatar_addon.model.joining import concatenate
from avatar_addon.model.material import Image, Map, Material
from avatar_addon.model.mesh import ShapeKey, Skin
from avatar_addon.rendering.painter import portrait

QUEST = "vrchat-mobile-excellent"
V, U = (np.mgrid[:256, :256] + 0.5) / 256
RING = np.abs(np.hypot(U - 0.5, V - 0.5) - 0.3) < 0.1
STRANDS = (np.abs((U * 9 + 0.3 * np.sin(5 * V)) % 1 - 0.5) < 0.4 * V) & (V < 0.97)


@pytest.fixture(autouse=True)
def few_views(monkeypatch):
    monkeypatch.setattr(sides, "_PICTURE_SIDE", 96)


def card(name, half, y, material):
    """It faces the front."""
    points = [(-half, y, -half), (half, y, -half), (half, y, half), (-half, y, half)]
    uvs = np.array([(0.0, 0), (1, 0), (1, 1), (0, 1)])
    return mesh_of(points, [(0, 1, 2, 3)], name, slots=(material,), uv_maps={"UV": uvs})


def before_a_wall(alpha, gap, mode="mask", keys=()):
    """A red card, black where it is clear, before a blue wall that has no texture."""
    pixels = np.dstack([255 * (alpha > 0), 0 * U, 0 * U, 255 * alpha]).astype(np.uint8)
    image = Image("Red", pictures.encode_png(pixels), "image/png", (256, 256))
    red = Material("Red", alpha_mode=mode, unlit=True, maps={"colour": Map(0), "alpha": Map(0, "a")})
    wall = Material("Wall", colour=(0, 0, 1), unlit=True, culled=True)
    meshes = card("Wall", 0.06, 0, 0), replace(card("Card", 0.05, -gap, 1), shape_keys=keys)
    return Avatar("A", meshes=meshes, materials=(wall, red), images=(image,), source_size=1.75)


def adapted(avatar, report=None, **options):
    return steps.run(adapt(avatar, Settings(profile=QUEST, **options), report or Report()))


def as_on_quest(avatar):
    materials = [replace(each, alpha_mode="opaque", alpha=1, culled=True) for each in avatar.materials]
    materials = [replace(each, maps={r: m for r, m in each.maps.items() if r != "alpha"}) for each in materials]
    return replace(avatar, materials=tuple(materials))


def share_wrong(source, result, yaw=0, pitch=0, centre=(0, 0, 0), side=0.11, pixels=96):
    view = framing.View(framing.looking(np.eye(3), yaw, pitch), np.array(centre), side)
    still = Clip.still("", np.zeros(1), len(source.skeleton))
    wanted, found = (portrait(each, view, pixels, still).astype(int) for each in (source, as_on_quest(result)))
    return (np.abs(wanted - found).max(axis=2) > 100).mean()


@pytest.mark.parametrize(("alpha", "mode"), [(RING, "mask"), pytest.param(STRANDS, "blend", marks=pytest.mark.slow)])
def test_a_cut_out_looks_the_same_with_no_alpha(alpha, mode):
    source = before_a_wall(alpha, 0.02, mode)
    result = adapted(source)
    assert share_wrong(source, source) > 0.3
    assert share_wrong(source, result) < 0.015
    assert [each.alpha_mode for each in result.materials] == ["opaque"]
    assert all(pictures.is_opaque(pictures.decode(image)) for image in result.images)


@pytest.mark.slow
def test_a_cut_out_keeps_to_the_budget_and_the_report_has_one_count():
    source = before_a_wall(STRANDS, 0.02)
    report = Report()
    result = adapted(source, report, triangles=120)
    (change,) = (each for each in result.changes if each.kind == "triangles")
    (budget,) = (row for row in report.budgets if row.figure == "triangles")
    assert (change.before, change.after) == (budget.now, budget.after) == (4, result.triangle_count)
    assert result.triangle_count <= 120
    assert share_wrong(source, result) < 0.1


@pytest.mark.parametrize("gap", [0, 0.002])
def test_a_soft_decal_is_painted_on_and_costs_no_triangle(gap):
    result = adapted(before_a_wall(RING * 0.4, gap, "blend"))
    assert result.triangle_count == 2
    view = framing.View(framing.looking(np.eye(3)), np.zeros(3), 0.1)
    picture = portrait(as_on_quest(result), view, 40)
    assert picture[20, 32, :3] == pytest.approx((170, 0, 203), abs=3)  # 0.4 and 0.6 in sRGB
    assert picture[20, 20, :3] == pytest.approx((0, 0, 255), abs=3)


def test_a_brow_that_a_key_moves_is_cut_out_and_still_moves():
    lift = ShapeKey.of("Lift", np.tile([0, 0, 0.008], (4, 1)))
    source = before_a_wall(RING, 0.001, "blend", keys=(lift,))

    def lifted(avatar):
        return replace(avatar, meshes=tuple(replace(m, positions=m.shaped({"Lift": 1})) for m in avatar.meshes))

    result = adapted(source)
    assert share_wrong(lifted(source), lifted(result)) < 0.015
    assert share_wrong(lifted(source), result) > 0.1


@pytest.mark.slow
def test_a_pile_of_thin_hair_cards_keeps_its_length():
    hairs = (np.arange(256) % 8 < 8 * V * 0.8) * 1.0  # at the bottom third, a card alone is nearly clear
    source = before_a_wall(hairs, 0.02, "blend")
    wall, hair = source.meshes
    pile = [
        replace(hair, name=f"Hair{n}", positions=np.add(hair.positions, (n * 4e-4, -n * 1e-3, 0))) for n in range(8)
    ]
    source = replace(source, meshes=(wall, replace(concatenate(pile), slots=(1,) * 8)))
    # In a smaller picture, mipmaps would darken the source's hairs with the black between them.
    assert share_wrong(source, adapted(source, triangles=600), pixels=384) < 0.12


def test_glass_that_lies_on_nothing_goes_with_a_warning():
    result = adapted(before_a_wall(0.2 + 0 * U, 0.02, "blend"), report := Report())
    assert result.triangle_count == 2
    assert any('"Red"' in warning and "removed" in warning for warning in report.warnings)


def test_only_backs_that_can_be_seen_are_added_and_none_lies_in_its_face():
    body = tube(chain())
    inside = replace(card("Inside", 0.05, 0, 0), positions=np.add(card("", 0.05, 0, 0).positions, (0, 0, 0.9)))
    cape = replace(inside, name="Cape", positions=inside.positions * (4, 1, 1) + (0.5, 0.3, 0))
    inside = replace(inside, skin=Skin(np.ones((4, 1), np.int64), np.ones((4, 1))))
    source = Avatar("A", chain(), (body, inside, cape), materials=(Material("Cloth"),))
    result = adapted(source)
    assert result.triangle_count == source.triangle_count + 2
    assert share_wrong(source, source, 180, centre=(0.5, 0, 0.9)) > 0.5
    assert share_wrong(source, result, 180, centre=(0.5, 0, 0.9)) == 0
    (mesh,) = result.meshes
    assert len(np.unique(mesh.positions[mesh.positions[:, 0] > 0.25, 1].round(5))) == 2
    assert adapted(replace(result, materials=source.materials)).triangle_count == result.triangle_count


def test_the_check_fails_alpha_and_names_missing_backs():
    source = before_a_wall(RING, 0.02)
    check_device(source, devices.load(QUEST), report := Report())
    assert "see through materials" in report.failures[0] and "backs of faces" in report.warnings[0]
    check_device(adapted(source), devices.load(QUEST), report := Report())
    assert report.ok and not report.warnings
