from dataclasses import replace

import numpy as np
import pytest

from addon_tests.support.outside import gltf_errors
from avatar_addon import api
from avatar_addon.core import steps
from avatar_addon.core.errors import AvaportError
from avatar_addon.core.options import Settings
from avatar_addon.core.report import Report
from avatar_addon.create.characters import recipe
from avatar_addon.create.characters.assembling import character, shape_of
from avatar_addon.create.characters.body import light_skin
from avatar_addon.create.characters.recipe import CharacterRecipe
from avatar_addon.formats.mp4 import avatar_file
from avatar_addon.formats.mp4.kinds import Kind
from avatar_addon.geometry.arrays import dot, length
from avatar_addon.geometry.cutting import rim_of
from avatar_addon.geometry.surface import Surface
from avatar_addon.humanoid.labels import VISEMES
from avatar_addon.humanoid.mixes import mixes_of
from avatar_addon.humanoid.recognition.recognise import require_humanoid
from avatar_addon.jobs.outputs.destination import Destination
from avatar_addon.jobs.pipeline.targets import deliver
from avatar_addon.model import pictures
from avatar_addon.model.components.characteristics import Characteristics
from avatar_addon.model.components.springs import Springs
from avatar_addon.model.material import to_srgb
from avatar_addon.rendering.face_colours import face_colours
from avatar_addon.teleport.look import describing, features, personalising
from avatar_addon.teleport.look.colours.taking import take_colours


def opened(path):
    return avatar_file.unpack(path.read_bytes(), path.name).avatar


def test_it_can_speak_and_blink(person):
    assert mixes_of(person).keys() >= {*VISEMES[1:], "blink"}


def test_with_no_clothes_named_it_is_still_dressed_and_its_sliders_can_be_measured():
    made = character(
        CharacterRecipe(top="none", legs="none", hair="none", gender=0.5, height=1.6, sliders={"HandSize": 0.9}),
        {},
        {},
        0,
    )
    assert {"Top", "Legs"} <= {mesh.name for mesh in made.meshes}
    assert np.ptp(made.bounds[:, 2]) == pytest.approx(1.6, abs=1e-3)
    assert features.sliders_of(require_humanoid(made))["HandSize"] == pytest.approx(0.9, abs=0.1)


def test_a_recipe_as_people_write_it(tmp_path):
    (tmp_path / "Ada.toml").write_bytes(
        'Height = 172\r\nTOP = "Tank Top"\r\n[Sliders]\r\nnosesize = 0.8'.encode("utf-8-sig")
    )
    read = recipe.from_toml(tmp_path / "Ada.toml", None)
    assert (read.name, read.height, read.top, read.sliders) == ("Ada", 1.72, "tank-top", {"NoseSize": 0.8})


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("age = 9", "from 18 to 90"),
        ("hight = 2", "did you mean height"),
        ('skin = "teal"', "must be a colour"),
        ('beard = "long"', "one of none, stubble"),
    ],
)
def test_mistakes_in_a_recipe_are_named(tmp_path, line, message):
    (tmp_path / "a.toml").write_text(line)
    with pytest.raises(AvaportError, match=message):
        recipe.from_toml(tmp_path / "a.toml", None)


@pytest.mark.slow
def test_a_seed_gives_a_valid_vrm(tmp_path):
    assert not api.create(None, tmp_path / "a.vrm", seed=3, texture_size=256).warnings
    assert not gltf_errors(tmp_path / "a.vrm")


@pytest.mark.slow
def test_create_measure_and_create_gives_the_same_body(tmp_path):
    api.create(None, tmp_path / "a.mp4", seed=8, textures="none")
    api.create(tmp_path / "a.mpegv.xml", tmp_path / "b.mp4", textures="none")
    first, second = (opened(tmp_path / name) for name in ("a.mp4", "b.mp4"))
    assert np.abs(first.skeleton.heads - second.skeleton.heads).max() < 0.01
    lengths = [describing.measure(each, require_humanoid(each))["Body"] for each in (first, second)]
    for name in ("BodyHeight", "ArmLength", "LegLength", "WaistGirth", "ChestGirth"):
        assert float(lengths[0][name]) == pytest.approx(float(lengths[1][name]), abs=0.01)


@pytest.mark.slow
def test_a_part_from_a_library_fits_a_taller_body(tmp_path):
    default = character(CharacterRecipe(top="jacket"), {}, {}, 0)
    top = replace(default, meshes=tuple(mesh for mesh in default.meshes if mesh.name == "Top"))
    (tmp_path / "parts" / "Top").mkdir(parents=True)
    steps.run(
        deliver(
            top,
            Destination(tmp_path / "parts" / "Top" / "My Coat.glb", Kind.AVATAR),
            Settings(),
            Report(),
            discard_scene=True,
        )
    )
    (tmp_path / "a.toml").write_text('top = "my coat"\nheight = 2.0')
    api.create(tmp_path / "a.toml", tmp_path / "a.mp4", library=tmp_path / "parts", textures="none")
    (coat,) = (mesh for mesh in opened(tmp_path / "a.mp4").meshes if len(mesh.sizes) == len(top.meshes[0].sizes))
    assert coat.positions[:, 2].max() == pytest.approx(top.meshes[0].positions[:, 2].max() * 2 / 1.7, abs=0.04)


def test_a_light_look_covers_dark_noisy_skin_evenly_and_colours_eyes_and_clothes(person):
    def pixels_of(avatar, material):
        index = next(each for each in avatar.materials if each.name == material).maps["colour"].image
        return index, pictures.decode(avatar.images[index])

    (index, skin), images = pixels_of(person, "Skin"), list(person.images)
    skin[..., :3] = skin[..., :3] * 0.25 * np.random.default_rng(0).uniform(0.6, 1.3, (*skin.shape[:2], 1))
    images[index] = replace(images[index], data=pictures.encode_png(skin), mime="image/png")
    wanted = {"SkinColor": "#F2D0BC", "EyeColor": "#3060D0", "LowerClothesColor": "#E0D080"}
    fitting = personalising.Fitting.begin(
        replace(person, images=tuple(images)), Characteristics(appearance={"Skin": wanted})
    )
    take_colours(fitting)
    assert fitting.taken.keys() == wanted.keys()

    def dark_share(avatar):
        """The brows, the scalp, the rims of the eyes and the inside of the mouth."""
        body = mesh_of(avatar, "Body")
        return np.mean(to_srgb(face_colours(avatar, body)[body.face_slots == 0, :3]).mean(axis=1) < 0.35)

    assert dark_share(fitting.avatar) < dark_share(person) + 0.02


HEAVIEST = CharacterRecipe(
    gender=1, hair="short", top="jacket", legs="long-skirt", shoes="none", beard="full", glasses="square"
)


@pytest.fixture(scope="module")
def heaviest():
    return character(HEAVIEST, {}, {}, 32)


def mesh_of(avatar, name):
    return next(mesh for mesh in avatar.meshes if mesh.name == name)


def test_the_heaviest_outfit_is_within_the_budget_and_still_has_hair(heaviest):
    assert heaviest.triangle_count < 25_000
    assert mesh_of(heaviest, "Hair").triangle_count > 1000


def test_a_beard_follows_the_jaw(heaviest):
    body = mesh_of(heaviest, "Body")
    beard = [material.name for material in heaviest.materials].index("Beard")
    vertices = body.corners.reshape(-1, 3)[body.face_materials == beard]
    assert (body.shaped() - body.shaped({"jawOpen": 1}))[vertices, 2].max() > 0.015


def test_glasses_stand_clear_of_the_eyes(heaviest):
    frames, eyes = (mesh_of(heaviest, name).positions for name in ("Glasses", "Eyes"))
    before_eyes = np.abs(frames[:, 0]) < eyes[:, 0].max()
    assert 0.003 < eyes[:, 1].min() - frames[before_eyes, 1].max() < 0.02


def showing_through(inner, outer):
    """How many faces of the inner mesh have the outer one just beneath them."""
    inner, outer = (Surface(mesh.positions, mesh.corners.reshape(-1, 3)) for mesh in (inner, outer))
    faces, spots, _ = outer.cast(inner.corners.mean(axis=1), -0.01 * inner.normals)
    return np.count_nonzero(dot(inner.normals[faces], outer.normals[spots.triangles]) > 0.7)


@pytest.mark.parametrize(
    ("seed", "top", "legs", "shoes", "pairs"),
    [
        (3, "jacket", "skirt", "boots", [("Body", "Shoes"), ("Legs", "Top")]),
        (8, "sweater", "trousers", "trainers", [("Body", "Legs"), ("Shoes", "Legs"), ("Legs", "Top")]),
        (6, "t-shirt", "leggings", "boots", [("Legs", "Shoes"), ("Body", "Top")]),
    ],
)
def test_no_part_shows_through_the_one_over_it(seed, top, legs, shoes, pairs):
    made = character(replace(recipe.from_seed(seed), top=top, legs=legs, shoes=shoes, hair="none"), {}, {}, 0)
    meshes = {mesh.name.partition(".")[0]: mesh for mesh in made.meshes}  # a skirt comes after its lining
    assert [pair for pair in pairs if showing_through(*map(meshes.get, pair))] == []


def test_the_light_skin_is_closed_and_near_the_dense_one():
    shape = shape_of(CharacterRecipe(), {})
    light = Surface(shape.points, light_skin(shape).corners.reshape(-1, 3))
    dense = shape.points[np.unique(shape.body.triangles)]
    assert len(light.triangles) < 0.7 * len(shape.body.triangles)
    assert not len(rim_of(light.triangles))
    assert np.percentile(length(light.at(light.nearest(dense)) - dense), 99) < 0.003


def test_a_toon_has_a_large_head_and_mtoon_and_the_same_keys(person):
    toon = character(CharacterRecipe(style="toon", hair="none", gender=0.8), {}, {}, 32)
    assert toon.shape_key_names == person.shape_key_names
    assert all(material.toon for material in toon.materials)
    assert "outline_width" in next(each for each in toon.materials if each.name == "Skin").maps
    toon_eyes, eyes = (np.ptp(mesh_of(each, "Eyes").positions[:, 2]) for each in (toon, person))
    assert toon_eyes > 1.8 * eyes


def test_beard_glasses_and_style_travel_in_the_sidecar():
    made = replace(HEAVIEST, style="toon")
    report = Report()
    read = recipe.from_look(Characteristics(appearance=made.appearance()), None, report)
    assert (read.beard, read.glasses, read.style) == ("full", "square", "toon")
    assert not report.warnings


@pytest.mark.parametrize(("lines", "is_grey"), [("age = 80", True), ('age = 80\nhair_colour = "#553823"', False)])
def test_hair_greys_with_age_unless_its_colour_is_stated(tmp_path, lines, is_grey):
    (tmp_path / "a.toml").write_text(lines)
    assert (recipe.from_toml(tmp_path / "a.toml", None).srgb("hair_colour").min() > 0.6) == is_grey


def test_a_woman_gets_no_beard_from_a_seed(tmp_path):
    seed = next(seed for seed in range(100) if recipe.from_seed(seed).beard == "full")
    (tmp_path / "a.toml").write_text('gender = "female"')
    assert recipe.from_toml(tmp_path / "a.toml", seed).beard == "none"


@pytest.mark.slow
def test_long_hair_and_a_skirt_swing_and_the_file_is_small(tmp_path):
    (tmp_path / "a.toml").write_text('hair = "long"\nlegs = "skirt"\nage = 75')
    api.create(tmp_path / "a.toml", tmp_path / "a.mp4")
    springs = opened(tmp_path / "a.mp4").component(Springs)
    names = " ".join(chain.name for chain in springs.chains).lower()
    assert "hair" in names and "skirt" in names and springs.colliders
    assert (tmp_path / "a.mp4").stat().st_size < 600_000
