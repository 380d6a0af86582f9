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
from avatar_addon.create.characters.body import dense_skin
from avatar_addon.create.characters.recipe import CharacterRecipe
from avatar_addon.formats.mp4 import avatar_file
from avatar_addon.formats.mp4.kinds import Kind
from avatar_addon.geometry import raster
from avatar_addon.humanoid.face.mixes import mixes_of
from avatar_addon.humanoid.labels import VISEMES
from avatar_addon.humanoid.recognition.recognise import require_humanoid
from avatar_addon.humanoid.template import base
from avatar_addon.jobs.outputs.destination import Destination
from avatar_addon.jobs.pipeline.targets import deliver
from avatar_addon.model import pictures
from avatar_addon.model.components.characteristics import Characteristics
from avatar_addon.model.material import to_srgb
from avatar_addon.rendering.face_colours import by_face, face_colours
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
    [("age = 9", "from 18 to 90"), ("hight = 2", "did you mean height"), ('skin = "teal"', "must be a colour")],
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
    body = next(mesh for mesh in fitting.avatar.meshes if mesh.name == "Body")
    shades = to_srgb(face_colours(fitting.avatar, body)[body.face_slots == 0, :3]).mean(axis=1)
    dense, mask_uvs = dense_skin(shape_of(CharacterRecipe(), {}))
    mouth_uvs = dense.uv_maps["UVMap"][raster.sample(base.mask("inside-mouth"), mask_uvs) > 0]
    uvs = by_face(body, body.uv_maps["UVMap"])[body.face_slots == 0]
    in_mouth = np.abs(uvs[:, None] - mouth_uvs).max(axis=2).min(axis=1) < 0.02
    assert np.mean(shades[~in_mouth] < 0.35) < 0.06  # the brows and the scalp
