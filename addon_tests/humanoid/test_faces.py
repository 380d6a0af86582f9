import gc
import re
import weakref
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from addon_tests.support.corpus import SHARED
from avatar_addon.core import steps
from avatar_addon.core.errors import AvaportError
from avatar_addon.core.options import Settings
from avatar_addon.core.report import Report
from avatar_addon.create.characters.assembling import character
from avatar_addon.create.characters.recipe import CharacterRecipe
from avatar_addon.create.sample.solids import ball
from avatar_addon.geometry.arrays import length
from avatar_addon.geometry.surface import Surface
from avatar_addon.humanoid.face.making import with_full_face, with_working_face
from avatar_addon.humanoid.labels import VISEMES
from avatar_addon.humanoid.recognition.recognise import require_humanoid
from avatar_addon.humanoid.template import base
from avatar_addon.humanoid.template.head import Frame, Head, Picture
from avatar_addon.humanoid.template.head_fit import fit_head
from avatar_addon.humanoid.template.markers import markers_of
from avatar_addon.jobs.pipeline.sources import open_source
from avatar_addon.jobs.steps.making.make_face import MakeFullFace
from avatar_addon.jobs.steps.runner import run_steps
from avatar_addon.model import edits, pictures
from avatar_addon.model.components.expressions import Expressions
from avatar_addon.model.components.vrm_origin import VrmOrigin
from avatar_addon.model.material import Image, Map, Material
from avatar_addon.model.mesh import ShapeKey, Skin
from avatar_addon.model.splitting import split_edges
from blender_scripts.benchmark_faces import cosines, without_keys

CENTRE = np.array([0, -0.02, 1.6])
RADIUS = 0.12
MOUTH_Z = CENTRE[2] - 0.06


@cache
def person():
    return character(CharacterRecipe(gender=0.9, age=50, build=0.8, hair="none"), {}, {}, side=32)


@cache
def rebuilt():
    return with_full_face(require_humanoid(without_keys(person())))


@cache
def painted(*, has_face=True):
    """A coarse ball for a head, whose eyes and mouth are only paint."""
    z, x = np.mgrid[-1:1:128j, -1:1:128j] * RADIUS
    pixels = np.full((128, 128, 4), (230, 170, 140, 255), np.uint8)
    if has_face:
        pixels[np.hypot((np.abs(x) - 0.045) / 0.022, z / 0.016) < 1, :3] = 250
        pixels[np.hypot(np.abs(x) - 0.045, z) < 0.009, :3] = (30, 90, 200)
        pixels[(np.abs(x) < 0.025) & (np.abs(z + 0.06) < 0.002), :3] = (110, 30, 30)
    head = ball(tuple(CENTRE), (RADIUS,) * 3, material=0, sides=12, axis=2)
    bones = np.full((len(head.positions), 1), person().skeleton.names.index("head"))
    uvs = (head.positions - CENTRE)[head.corners, ::2] / (2 * RADIUS) + 0.5
    head = replace(head, name="Head", slots=(0,), skin=Skin(bones, np.ones(bones.shape)), uv_maps={"UVMap": uvs})
    image = Image("Face", pictures.encode_png(pixels), "image/png", (128, 128))
    materials = (Material("Face", maps={"colour": Map(0)}),)
    return replace(without_keys(person()), meshes=(head,), materials=materials, images=(image,))


def seen(avatar, *keys):
    """A picture of the head with these keys at 1."""
    head = Head(require_humanoid(avatar))
    points = np.concatenate([mesh.shaped(dict.fromkeys(keys, 1)) for mesh in avatar.meshes])
    return Picture(head, head.on_head, Frame.around(head.points[head.share > 0.5], 0, 200), points)


def pixels_of(picture, material):
    names = [each.name for each in picture.head.humanoid.avatar.materials]
    return picture.shows(picture.head.materials == names.index(material)).sum()


def test_a_stripped_person_gets_all_shapes_back_as_they_were():
    made = rebuilt()
    assert set(made.avatar.shape_key_names) == {*base.face_shape_names(), *(f"viseme_{term}" for term in VISEMES)}
    assert not made.edits and not made.unsure
    found = cosines(person(), made.avatar)
    assert np.mean(list(found.values())) > 0.85
    assert min(found["jawOpen"], found["eyeBlinkLeft"], found["eyeBlinkRight"]) > 0.75


def test_lids_hide_the_eyeballs_and_leave_the_clothes_alone():
    avatar = rebuilt().avatar
    assert pixels_of(seen(avatar, "eyeBlinkLeft", "eyeBlinkRight"), "Eyes") < 0.03 * pixels_of(seen(avatar), "Eyes")
    assert {mesh.name for mesh in avatar.meshes if mesh.shape_keys} == {"Body", "Eyes"}


def test_the_lower_teeth_drop_with_the_jaw_and_the_upper_stay():
    avatar = rebuilt().avatar
    body = next(mesh for mesh in avatar.meshes if mesh.name == "Body")
    teeth = [each.name for each in avatar.materials].index("Teeth")
    vertices = np.unique(body.corners[(body.face_materials == teeth)[body.polygons.faces]])
    drops = (body.shaped() - body.shaped({"jawOpen": 1}))[vertices, 2]
    assert (drops == 0).mean() == 0.5 and drops[drops != 0].min() > 0.003


def test_nothing_tears_along_a_seam():
    avatar = without_keys(person())
    body = next(mesh for mesh in avatar.meshes if mesh.name == "Body")
    is_left = body.positions[body.corners[body.polygons.starts], 0] > 0.01
    halves = [replace(body.with_faces(np.flatnonzero(is_left == side)), name=str(side)) for side in (True, False)]
    seam = np.intersect1d(*(half.corners for half in halves))
    others = [mesh for mesh in avatar.meshes if mesh is not body]
    left, right, *_ = with_full_face(require_humanoid(replace(avatar, meshes=(*halves, *others)))).avatar.meshes
    for name in ("jawOpen", "eyeBlinkLeft", "mouthSmileLeft", "browInnerUp"):
        assert np.array_equal(left.shaped({name: 1})[seam], right.shaped({name: 1})[seam])
    assert length(left.shaped({"jawOpen": 1}) - left.positions)[seam].max() > 0.01


def test_the_artists_keys_win_also_under_other_names():
    avatar = without_keys(person())
    body = next(mesh for mesh in avatar.meshes if mesh.name == "Body")
    lifted = np.outer(body.positions[:, 2] > 1.6, (0, 0, 0.004))
    own = replace(body, shape_keys=(ShapeKey.of("AK_25_JawOpen", lifted), ShapeKey.of("blink", 2 * lifted)))
    made = with_full_face(require_humanoid(replace(avatar, meshes=(own,))))
    (mesh,) = made.avatar.meshes
    assert mesh.shape_keys[:2] == own.shape_keys and "jawOpen" not in made.sources
    expected = 2 * lifted * (body.positions[:, :1] > 0)
    is_aside = np.abs(body.positions[:, 0]) > 1e-3
    assert np.allclose((mesh.shaped({"eyeBlinkLeft": 1}) - mesh.positions)[is_aside], expected[is_aside])


def test_the_fit_is_the_same_at_any_size_and_facing():
    avatar = without_keys(person())
    turn = np.array([[0, -1, 0], [1, 0, 0], [0, 0, 1.0]])
    moved = edits.transform(avatar, turn, 100, np.array([300, 0, 50.0]))
    expected = fit_head(require_humanoid(avatar)).landmarks
    found = fit_head(require_humanoid(moved)).landmarks
    offsets = (found.key_points - found.nose) / 100 - (expected.key_points - expected.nose)
    assert length(offsets).max() < 0.002


def test_a_fit_is_remembered_for_the_same_roles_and_goes_with_its_avatar():
    humanoid = require_humanoid(replace(painted()))
    fit = fit_head(humanoid)
    assert fit_head(replace(humanoid)).points is fit.points

    sides = {"left": "right", "right": "left"}
    swapped = {re.sub("left|right", lambda side: sides[side[0]], role): bone for role, bone in humanoid.roles.items()}
    from_behind = fit_head(replace(humanoid, roles=swapped))
    assert from_behind is None or from_behind.landmarks is not fit.landmarks

    remembered = weakref.ref(fit.points)
    del humanoid, fit, from_behind
    gc.collect()
    assert remembered() is None


def test_a_painted_face_blinks_and_its_mouth_gets_an_inside():
    made = with_full_face(require_humanoid(painted()))
    assert made.edits == ["edges along the lids", "a slit between the lips", "an inside for the mouth"]

    def whites(*keys):
        return (seen(made.avatar, *keys).colours.min(axis=2) > 0.9).sum()

    assert whites("eyeBlinkLeft", "eyeBlinkRight") < 0.1 * whites()
    at_rest = seen(made.avatar)
    assert sum(pixels_of(at_rest, name) for name in ("Mouth", "Teeth", "Tongue")) < 10
    assert pixels_of(seen(made.avatar, "jawOpen"), "Mouth") > 100
    (before,) = painted().meshes
    (after,) = made.avatar.meshes
    skin = after.positions[np.unique(after.corners[(after.face_slots == 0)[after.polygons.faces]])]
    surface = Surface(before.positions, before.triangulated().corners.reshape(-1, 3))
    assert length(skin - surface.at(surface.nearest(skin))).max() < 1e-4


def test_a_face_that_may_not_be_cut_keeps_its_mesh():
    made = with_working_face(require_humanoid(painted()), may_cut=False)
    assert "jawOpen" in made.sources and np.array_equal(made.avatar.meshes[0].positions, painted().meshes[0].positions)


def test_a_blank_head_is_left_alone_until_markers_are_placed():
    blank = painted(has_face=False)
    report = Report()
    assert not steps.run(run_steps(blank, report, MakeFullFace())).shape_key_names
    assert "markers" in report.warnings[0]

    markers = markers_of(require_humanoid(blank))
    for name in ("mouthLeft", "mouthMiddle", "mouthRight"):
        markers[name][2] = MOUTH_Z + 0.01
    markers["noseTip"][2] = MOUTH_Z + 0.03
    picture = seen(steps.run(run_steps(blank, Report(), MakeFullFace(markers))), "jawOpen")
    rows, _ = np.nonzero(picture.shows(picture.head.materials > 0))
    assert picture.frame.z_of(rows.max()) == pytest.approx(MOUTH_Z + 0.01, abs=0.008)

    with pytest.raises(AvaportError, match="out of order"):
        with_full_face(require_humanoid(blank), markers | {"chin": markers["leftEyeTop"]})


def test_a_bare_skeleton_is_told_that_it_gets_no_face():
    report = Report()
    steps.run(run_steps(edits.remap_meshes(person(), [], {}), report, MakeFullFace()))
    assert "has no mesh" in report.warnings[0] and not report.findings


def test_a_vrm_gets_an_expression_for_each_new_shape():
    result = steps.run(run_steps(painted().with_components(VrmOrigin(1)), Report(), MakeFullFace()))
    names = {each.name for each in result.component(Expressions).items if each.keys}
    assert names >= {"aa", "blink", "happy", "jawOpen", "browInnerUp"}


def test_split_edges_keep_the_surface_closed_and_the_paint_in_place():
    (mesh,) = painted().meshes
    random = np.random.default_rng(0)
    edges = np.unique(np.sort(mesh.polygons.edges), axis=0)
    edges = edges[random.random(len(edges)) < 0.6]
    split = split_edges(mesh, edges, random.uniform(0.2, 0.8, len(edges)))
    assert len(split.positions) == len(mesh.positions) + len(edges)
    assert (split.polygons.opposite >= 0).all()
    assert np.allclose(split.uv_maps["UVMap"], (split.positions - CENTRE)[split.corners, ::2] / (2 * RADIUS) + 0.5)


@pytest.mark.corpus
def test_rocketboxs_shapes_are_built_again_as_the_artist_made_them():
    path = SHARED / "corpus/avatars/Rocketbox_Female_Adult_01_facial.fbx"
    source = steps.run(open_source(path, Settings(clips=()), Report()))
    found = cosines(source, with_full_face(require_humanoid(without_keys(source))).avatar)
    assert len(found) == 52 and np.mean(list(found.values())) > 0.6
    assert min(found["jawOpen"], found["eyeBlinkLeft"], found["eyeBlinkRight"]) > 0.7
