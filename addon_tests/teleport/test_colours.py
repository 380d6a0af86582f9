from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from addon_tests.support.humanoids import figure
from avatar_addon.adapt.materials.compressing import compress
from avatar_addon.core.report import Change, Report
from avatar_addon.core.steps import unwatched
from avatar_addon.create.characters.assembling import character
from avatar_addon.create.characters.body import dense_skin
from avatar_addon.create.characters.face import chart
from avatar_addon.create.characters.recipe import CharacterRecipe
from avatar_addon.geometry import raster
from avatar_addon.geometry.arrays import unit
from avatar_addon.geometry.surface import Surface
from avatar_addon.humanoid.recognition.recognise import require_humanoid
from avatar_addon.humanoid.template import base
from avatar_addon.model import pictures
from avatar_addon.model.components.characteristics import Characteristics
from avatar_addon.model.material import Image, Map, Material, Toon, from_hex, to_srgb
from avatar_addon.rendering.face_colours import by_face, face_colours
from avatar_addon.teleport.look import personalising
from avatar_addon.teleport.look.colours import lab
from avatar_addon.teleport.look.colours.finding import colours_of
from avatar_addon.teleport.look.colours.mixing import _remixed
from avatar_addon.teleport.look.colours.parameters import Region
from avatar_addon.teleport.look.colours.shifting import Shift
from avatar_addon.teleport.look.colours.taking import confirm_colours, take_colours

LIGHT = "#F6DCCB"
DARK = "#4A2E20"


def colour(text):
    return lab.from_linear(from_hex(text))


def fitting_for(template, **wanted):
    return personalising.Fitting.begin(template, Characteristics(appearance={"Skin": wanted}))


def taken(template, **wanted):
    fitting = fitting_for(template, **wanted)
    take_colours(fitting)
    return fitting


def body_of(avatar):
    return next(mesh for mesh in avatar.meshes if mesh.name == "Body")


def skin_pixels(avatar):
    number = next(material for material in avatar.materials if material.name == "Skin").maps["colour"].image
    return number, pictures.decode(avatar.images[number]).copy()


def with_pixels(avatar, number, pixels):
    images = list(avatar.images)
    images[number] = replace(images[number], data=pictures.encode_png(pixels), mime="image/png")
    return replace(avatar, images=tuple(images))


def near_knees(avatar):
    """(F,) of the body's faces."""
    body = body_of(avatar)
    knee = require_humanoid(avatar).at("leftLowerLeg")
    return np.abs(by_face(body, body.positions[body.corners])[:, 2] - knee[2]) < 0.03


@cache
def person():
    """Pale, with red knees, hair that is only painted, and no names that tell skin from clothes."""
    recipe = CharacterRecipe(skin=LIGHT, hair="short", hair_colour="#30241C", legs="shorts", legs_colour="#903030")
    avatar = character(recipe, {}, {}, 256)
    number, pixels = skin_pixels(avatar)
    body = body_of(avatar)
    for u, v in by_face(body, body.uv_maps["UVMap"])[near_knees(avatar) & (body.face_slots == 0)]:
        row, column = (np.array([v, u]) * len(pixels)).astype(int)
        pixels[row - 2 : row + 3, column - 2 : column + 3, :3] = (235, 160, 150)
    return with_pixels(
        replace(avatar, meshes=tuple(mesh for mesh in avatar.meshes if mesh.name != "Hair")), number, pixels
    )


@cache
def darkened():
    materials = tuple(replace(material, name=f"m{index}") for index, material in enumerate(person().materials))
    return taken(replace(person(), materials=materials), SkinColor=DARK, HairColor="#D0D0D0", EyeColor="#3070C0")


def body_colours(avatar):
    return lab.from_linear(face_colours(avatar, body_of(avatar))[:, :3])


@cache
def mask_uvs():
    """(F, 2) where the body's faces lie in the base's masks, whose UVs are not the character's."""
    dense, base_uvs = dense_skin(chart.average())
    corners = np.arange(len(base_uvs)).reshape(-1, 3)
    layout = Surface(np.pad(dense.uv_maps["UVMap"], ((0, 0), (0, 1))), corners)
    body = body_of(person())
    spots = layout.nearest(np.pad(by_face(body, body.uv_maps["UVMap"]), ((0, 0), (0, 1))))
    return spots.blend(corners, base_uvs)


def on_mask(name):
    return (raster.sample(base.mask(name), mask_uvs()) > 250) & (body_of(person()).face_slots == 0)


def lip_colour(avatar):
    """Of what shows from the front. The lips' mask goes on into the dark mouth."""
    body = body_of(person())
    faces_forwards = unit(body.polygons.face_normals(body.positions))[:, 1] < -0.7
    return lab.median(body_colours(avatar)[on_mask("lips") & faces_forwards])


def shin_colour(avatar):
    body = body_of(avatar)
    below_knee = require_humanoid(avatar).at("leftLowerLeg")[2] - by_face(body, body.positions[body.corners])[:, 2]
    return lab.median(body_colours(avatar)[(below_knee > 0.1) & (below_knee < 0.25)])


@pytest.mark.parametrize("text, expected", [("#FF0000", (53.24, 80.09, 67.2)), ("#0000FF", (32.3, 79.19, -107.86))])
def test_cielab_has_the_published_values(text, expected):
    assert colour(text) == pytest.approx(expected, abs=0.05)
    assert lab.as_linear(colour(text)) == pytest.approx(from_hex(text), abs=1e-9)


@pytest.mark.parametrize("old, new", [(LIGHT, DARK), (DARK, LIGHT), ("#000000", "#FFFFFF"), ("#FFFFFF", "#000000")])
@pytest.mark.parametrize("region", [Region.SKIN, Region.HAIR])
def test_a_shift_meets_its_colour_and_keeps_the_order_of_shades(region, old, new):
    shift = Shift(region, colour(old), colour(new))
    assert lab.delta_e(lab.from_srgb(shift(to_srgb(from_hex(old))[None])), colour(new)) < 1
    shades = lab.from_srgb(shift(np.outer(np.linspace(0, 1, 30), to_srgb(from_hex(old)))))
    assert (np.diff(shades[:, 0]) > -1e-6).all()


def test_lashes_stay_dark_when_skin_is_lightened():
    assert Shift(Region.SKIN, colour(DARK), colour(LIGHT))(np.full((1, 3), 0.01)).max() < 0.25


def test_a_hairline_gets_no_rim_of_the_old_skin():
    skin = np.array([[0.95, 0.85, 0.8]])
    hair = np.full((1, 3), 0.05)
    sides = (skin, lambda _rows, colours: colours * 0.3), (hair, lambda _rows, colours: colours)
    assert _remixed((skin + hair) / 2, np.array([0.5]), *sides) == pytest.approx((0.3 * skin + hair) / 2)


@pytest.mark.slow
def test_lips_brows_and_a_painted_scalp_are_measured():
    found = colours_of(require_humanoid(person()))
    lips = lip_colour(person())
    assert lab.delta_e(colour(found["SkinColor"]), shin_colour(person())) < 5
    assert lab.delta_e(colour(found["LipColor"]), lips) < 5
    assert colour(found["HairColor"])[0] < 20 and colour(found["EyebrowColor"])[0] < 45


@pytest.mark.slow
def test_all_skin_changes_with_its_red_knees_and_no_clothes_do():
    result = darkened().avatar
    assert darkened().taken.keys() == {"SkinColor", "HairColor", "EyeColor"}
    body = body_of(result)
    below_head = by_face(body, body.positions[body.corners])[:, 2] < require_humanoid(result).at("neck")[2]
    assert np.mean(body_colours(result)[below_head & ~on_mask("fingernails"), 0] > 40) < 0.01
    assert body_colours(result)[near_knees(result), 0].max() < 30
    for old, new in zip(person().meshes, result.meshes, strict=True):
        if old.name in {"Top", "Legs", "Shoes"}:
            assert face_colours(result, new) == pytest.approx(face_colours(person(), old))


@pytest.mark.slow
def test_the_scalp_takes_the_hair_s_colour_and_the_lips_suit_the_skin():
    result = darkened().avatar
    body = body_of(result)
    heights = by_face(body, body.positions[body.corners])[:, 2]
    assert body_colours(result)[heights > heights.max() - 0.02, 0].min() > 70
    lips = lip_colour(result)
    assert lips[0] < colour(DARK)[0] + 3 and lips[1] > lips[2] > 0  # dark, and redder than it is yellow


@pytest.mark.slow
def test_stated_lips_and_brows_arrive_and_leave_the_skin_alone():
    wanted = {"LipColor": "#A02040", "EyebrowColor": "#A05020"}
    fitting = taken(person(), **wanted)
    assert fitting.taken.keys() == wanted.keys()
    assert lab.delta_e(lip_colour(fitting.avatar), colour("#A02040")) < 10
    assert np.mean(lab.delta_e(body_colours(fitting.avatar), body_colours(person())) > 2) < 0.08


def doll(material, images=()):
    """It has no face, and is quick to paint."""
    avatar = figure()
    meshes = tuple(replace(mesh, slots=(0,) * len(mesh.slots)) for mesh in avatar.meshes)
    return replace(avatar, meshes=meshes, materials=(material,), images=images)


def test_a_colour_that_is_lost_later_is_not_called_taken():
    template = doll(Material("", tuple(from_hex(LIGHT))))
    fitting = fitting_for(template, SkinColor=DARK)
    repainted = take_colours(fitting)
    assert "SkinColor" in fitting.taken
    fitting.avatar = template
    confirm_colours(fitting, repainted)
    assert not fitting.taken and f"result {LIGHT}" in fitting.refused["SkinColor"]


@pytest.mark.slow
def test_a_new_look_is_compressed_finely_enough_to_keep_its_colours():
    plain = darkened().avatar
    fresh = replace(plain, changes=(Change("look", 0, 0, is_intended=True),))
    coded = [compress(avatar, "jpeg", Report(), unwatched) for avatar in (plain, fresh)]
    usual, fine = (lab.delta_e(body_colours(avatar), body_colours(plain)).mean() for avatar in coded)
    assert fine < 0.8 * usual


def test_a_head_with_no_face_says_so():
    fitting = taken(doll(Material("", tuple(from_hex(LIGHT)))), SkinColor=DARK, LipColor="#A02040")
    assert "no face was found" in fitting.taken["SkinColor"] and "no face" in fitting.refused["LipColor"]


@pytest.mark.parametrize("shade", [{}, {"shade": Map(0)}, {"shade": Map(1)}], ids=["factor", "same image", "own image"])
def test_a_toon_s_shade_changes_with_its_skin(shade):
    data = pictures.encode_png(np.full((4, 4, 4), (246, 220, 203, 255), np.uint8))
    images = tuple(Image(name, data, "image/png", (4, 4)) for name in ("Lit", "Shade"))
    toon = Material("", toon=Toon(shade=(0.7, 0.5, 0.45)), unlit=True, maps={"colour": Map(0)} | shade)
    result = taken(doll(toon, images), SkinColor=DARK).avatar

    (painted,) = result.materials
    in_shade = Material("", painted.toon.shade, maps={"colour": painted.maps["shade"]} if shade else {})
    lit, unlit = (
        face_colours(replace(result, materials=(each,)), result.meshes[0])[0, 0] for each in (painted, in_shade)
    )
    assert lit == pytest.approx(from_hex(DARK)[0], abs=0.005) and 0.5 < unlit / lit < 0.9
