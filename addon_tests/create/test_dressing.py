from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from addon_tests.support.strands import with_strand
from avatar_addon.core.errors import AvaportError
from avatar_addon.core.report import Report
from avatar_addon.create.characters.assembling import bare, shape_of
from avatar_addon.create.characters.recipe import CharacterRecipe
from avatar_addon.create.dressing.dressing import dress
from avatar_addon.create.dressing.parts import part_called
from avatar_addon.create.exercises import Angles, posed
from avatar_addon.create.rigging.rigging import without_rig
from avatar_addon.geometry.arrays import length
from avatar_addon.geometry.surface import Surface
from avatar_addon.humanoid.body import Body
from avatar_addon.humanoid.measuring import FEET, HANDS, HEAD, TORSO, belongs_to
from avatar_addon.jobs.inputs.garments import file_and_part
from avatar_addon.model import edits
from avatar_addon.model.joining import concatenate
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


def surface_of(mesh, matrices):
    mesh = mesh.triangulated()
    return Surface(pose(mesh, matrices), mesh.corners.reshape(-1, 3))


def crossed(cloth, origins, steps):
    return np.isin(np.arange(len(origins)), cloth.cast(origins, steps)[0])


def shown_through(wearer, under, garment):
    """The most, in other poses than those that dressing tries, as a share of the garment's area."""
    angles = Angles(np.array([0, 22, -28, 0, 0]), np.array([0, 0, 0, 80, 0]), np.array([-50, -65, -65, -50, 55]))
    shares = []
    for matrices in posed(Body(wearer), angles):
        cloth = surface_of(garment, matrices)
        inner = surface_of(concatenate(under), matrices)
        centres = inner.corners.mean(axis=1)
        is_over_cloth = crossed(cloth, centres, -0.03 * inner.normals)
        is_in_sight = ~crossed(cloth, centres, inner.normals) & ~crossed(
            inner, centres + 1e-4 * inner.normals, inner.normals
        )
        shares.append(inner.areas[is_over_cloth & is_in_sight].sum() / cloth.areas.sum())
    return max(shares)


def on_the_floor(garment):
    bare_garment = without_rig(garment)
    return edits.transform(bare_garment, np.eye(3), 1, bare_garment.bounds[0] * (0, 0, -1))


@pytest.mark.parametrize("prepare", [on_the_floor, lambda garment: garment])
def test_a_shirt_covers_a_heavier_body_in_motion_and_does_not_tear(person, wearer, prepare):
    body, shirt = dress(wearer, prepare(shirt_of(person)), Report()).meshes
    assert [key.name for key in shirt.shape_keys] == ["Wider"]
    assert shown_through(wearer, [body], shirt) < 0.005
    for matrices in posed(Body(wearer), Angles(stride=np.array([35, -35]))):
        points = pose(shirt, matrices)
        before, after = (length(np.subtract(*each[shirt.polygons.edges.T])) for each in (shirt.positions, points))
        assert (after - before).max() < 0.05

    whole = wearer.avatar.meshes[0]
    is_gone = ~np.isin(whole.positions @ (1, 2**0.5, 3**0.5), body.positions @ (1, 2**0.5, 3**0.5))
    assert is_gone.sum() > 500
    is_under_cuff = np.any([length(whole.positions - wearer.at(hand)) < 0.04 for hand in ("leftHand", "rightHand")], 0)
    is_bare = belongs_to(whole, wearer.region(*HEAD, *HANDS, *FEET, "leftLowerLeg")) & ~is_under_cuff
    assert not (is_gone & is_bare).any()


def test_a_tight_shirt_goes_over_a_padded_belt(person, wearer):
    (body,) = wearer.avatar.meshes
    puffed = replace(body, name="Belt", positions=body.positions + 0.025 * surface_of(body, np.zeros(0)).vertex_normals)
    is_below_armpits = body.positions[:, 2] < wearer.at("leftUpperArm")[2] - 0.22
    on_trunk = (belongs_to(body, wearer.region(*TORSO)) & is_below_armpits)[body.corners].reshape(-1, 3).all(axis=1)
    padded = replace(wearer.avatar, meshes=(body, puffed.with_faces(np.flatnonzero(on_trunk)).without_loose_vertices()))
    *under, outer = dress(replace(wearer, avatar=padded), shirt_of(person), Report()).meshes
    assert shown_through(wearer, under, outer) < 0.005


def test_a_sheer_garment_hides_nothing(person, wearer):
    shoes = part_called(person, "Shoes")
    sheer = replace(shoes, materials=(replace(shoes.materials[0], alpha=0.5, alpha_mode="blend"),))
    assert dress(wearer, sheer, Report()).meshes[0].triangle_count == wearer.avatar.triangle_count


def test_a_garment_that_is_sheer_by_its_vertex_colours_hides_nothing(person, wearer):
    shoes = part_called(person, "Shoes")
    (mesh,) = shoes.meshes
    faded = replace(mesh, colours={"Fade": np.tile([1, 1, 1, 0.5], (len(mesh.corners), 1))})
    material = replace(shoes.materials[0], alpha_mode="blend", vertex_alpha="Fade")
    sheer = replace(shoes, meshes=(faded,), materials=(material,))
    assert dress(wearer, sheer, Report()).meshes[0].triangle_count == wearer.avatar.triangle_count


def test_a_dressed_person_is_stripped_of_the_body_or_asked_about(person, wearer):
    report = Report()
    without_hair = replace(person, meshes=tuple(mesh for mesh in person.meshes if mesh.name in {"Body", "Shoes"}))
    assert [mesh.name for mesh in dress(wearer, without_hair, report).meshes[1:]] == ["Shoes"]
    assert "triangles under it were removed" in report.findings["Garments"][person.name]
    assert "holds a body" in report.warnings[0]
    nameless = replace(
        wearer.avatar, name="man.glb", meshes=(replace(wearer.avatar.meshes[0], name="Cube"),), materials=()
    )
    with pytest.raises(AvaportError, match=r'as in "man\.glb:Cube"'):
        dress(wearer, nameless, Report())


def test_a_part_is_picked_by_its_mesh_or_its_material(person):
    assert file_and_part(Path("a:b/coat.glb:mixamo:Top")) == (Path("a:b/coat.glb"), "mixamo:Top")
    assert file_and_part(Path("a:b/coat.glb")) == (Path("a:b/coat.glb"), "")
    top = part_called(person, "Top")
    assert [each.name for each in (*top.meshes, *top.materials, *top.images)] == ["Top", "Top", "Top", "Top Normal"]
    assert [each.name for each in part_called(person, "Teeth").materials] == ["Teeth"]
    assert [each.name for each in part_called(person, " top").meshes] == ["Top"]
    with pytest.raises(AvaportError, match=r'choose from .*"Top"'):
        part_called(person, "Coat")


@pytest.mark.parametrize("has_whole_rig", [True, False])
def test_a_wig_keeps_its_bones(wearer, has_whole_rig):
    haired = with_strand(wearer, "head", ["Braid1", "Braid2"], (0, 0.12, 0.06), (0, 0.03, -0.3))
    wig = replace(haired, meshes=haired.meshes[-1:])
    if not has_whole_rig:
        kept = np.isin(wig.skeleton.names, [wearer.names["head"], "Braid1", "Braid2"])
        wig = edits.remap_bones(wig, edits.arrange_bones(wig.skeleton, kept), ())
    dressed = dress(wearer, wig, Report())
    skeleton = dressed.skeleton
    assert set(skeleton.names) - set(wearer.avatar.skeleton.names) == {"Braid1", "Braid2"}
    top = skeleton.names.index("Braid1")
    assert skeleton.names[skeleton.parents[top]] == wearer.names["head"]
    assert dressed.meshes[-1].skin.share_on(tuple(skeleton.subtree(top))).min() > 0.99


def test_a_garment_far_from_the_body_is_refused(person, wearer):
    far = edits.transform(without_rig(shirt_of(person)), np.eye(3), 1, np.array([7.0, 0, 0]))
    with pytest.raises(AvaportError, match="nowhere near the body"):
        dress(wearer, far, Report())
