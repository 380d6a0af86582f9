from dataclasses import replace

import numpy as np
import pytest

from addon_tests.support.humanoids import figure, joints, turn, with_loose_feet
from avatar_addon.animation.retarget.retargeting import retarget
from avatar_addon.core.report import Report
from avatar_addon.geometry.arrays import length
from avatar_addon.humanoid import measuring
from avatar_addon.humanoid.recognition.recognise import require_humanoid
from avatar_addon.model import edits, pictures
from avatar_addon.model.clip import ShapeTrack
from avatar_addon.model.components.characteristics import Characteristics, Label
from avatar_addon.model.material import Image, Map, Material, from_hex, to_bytes, to_hex, to_srgb
from avatar_addon.model.pictures import encode_png
from avatar_addon.model.posing import pose, skinning_matrices
from avatar_addon.teleport.look import personalising
from avatar_addon.teleport.look.colours.taking import take_colours
from avatar_addon.teleport.look.describing import describe

PAINTS = np.array(
    [
        (0.8, 0.42, 0.26),
        (0.05, 0.1, 0.5),
        (0.02, 0.3, 0.1),
        (0.3, 0.02, 0.02),
        (0.05, 0.1, 0.5),
        (0.1, 0.1, 0.1),
        (0.9, 0.9, 0.9),
    ]
)
"""For the sample's materials. Its hair and its shirt are the same blue."""


def fitted(template, keeps_style=False, **wanted):
    fitting = personalising.Fitting.begin(
        template, Characteristics(name="Guest", appearance={"Body": {k: str(v) for k, v in wanted.items()}})
    )
    take_colours(fitting)
    personalising.take_keys(fitting)
    personalising.take_proportions(fitting, keeps_style=keeps_style)
    return personalising.finish(fitting), fitting.refused


def measured(avatar):
    unstated = avatar.with_components(Characteristics())
    return {name: text for group in describe(unstated).appearance.values() for name, text in group.items()}


def is_near(text, wanted):
    return np.abs(to_srgb(from_hex(text)) - to_srgb(from_hex(wanted))).max() < 0.03


@pytest.mark.parametrize("template", ["sample", "lying in centimetres", "loose feet"])
def test_height_and_proportions_are_taken(sample, template):
    templates = {
        "sample": sample,
        "lying in centimetres": edits.transform(
            figure(arms_down=45, twist=True), turn((1, 0, 0), 90), 100.0, np.zeros(3)
        ),
        "loose feet": with_loose_feet(figure()),
    }
    wanted = {"BodyHeight": 1.3, "ArmLength": 0.36, "LegLength": 0.5, "TorsoLength": 0.37, "NeckLength": 0.07}
    wanted |= {"HeadHeight": 0.3, "Shoulders": 0.3, "HipWidth": 0.12}
    result, refused = fitted(templates[template], **wanted)
    assert {name: float(measured(result)[name]) for name in wanted} == pytest.approx(wanted, rel=0.01)
    assert not refused and result.characteristics.name == "Guest"


def test_a_height_alone_scales_everything(sample):
    result, _ = fitted(sample, BodyHeight=1.2)
    ratio = 1.2 / np.ptp(sample.bounds[:, 2])
    assert result.meshes[0].positions == pytest.approx(sample.meshes[0].positions * ratio, abs=1e-3)
    assert result.meshes[1].shape_keys[0].offsets == pytest.approx(sample.meshes[1].shape_keys[0].offsets * ratio)


@pytest.mark.slow
def test_lengths_that_do_not_add_up_leave_the_height_right(sample):
    lengths = {name: text for name, text in measured(sample).items() if not name.endswith("Color")}
    result, refused = fitted(sample, **lengths | {"BodyHeight": 2.1})
    assert np.ptp(result.bounds[:, 2]) == pytest.approx(2.1) and "LegLength" in refused


def test_girths_are_taken(sample):
    result, _ = fitted(sample, WaistGirth=0.95, ChestGirth=0.9)
    assert [float(measured(result)[name]) for name in ("WaistGirth", "ChestGirth")] == pytest.approx(
        [0.95, 0.9], rel=0.02
    )


def test_a_walk_with_longer_legs_keeps_its_feet_planted(sample):
    result, _ = fitted(sample, BodyHeight=1.9, LegLength=1.05)
    walk = result.clips[2]
    assert length(np.ptp(joints(result, walk)["Foot.L"][1:18], axis=0)) < 0.002
    assert pose(result.meshes[0], skinning_matrices(result.skeleton, walk)[8])[:, 2].min() == pytest.approx(
        0, abs=0.005
    )


def test_parameters_set_shape_keys_by_name_or_by_the_template_s_sidecar(sample):
    template = sample.with_components(Characteristics(face=(Label("Expressions", "Cheeks", "happy"),)))
    result, refused = fitted(template, BodyFat="High", TorsoMuscles="0,25", Cheeks="medium", WaistGirth=0.7, NoseSize=3)
    keys = {key.name: key.value for mesh in result.meshes for key in mesh.shape_keys if key.value}
    assert keys == {"BodyFat": 1, "TorsoMuscles": 0.25, "happy": 0.5}
    assert list(refused) == ["NoseSize", "WaistGirth"]


def test_a_clip_that_only_holds_a_key_does_not_undo_the_look(sample):
    mesh, clip = next(m for m in sample.meshes if "BodyFat" in [key.name for key in m.shape_keys]), sample.clips[0]
    template = sample.with_clips(replace(clip, shapes=(ShapeTrack(mesh.name, "BodyFat", 0 * clip.frames),)))
    assert fitted(template, BodyFat="High")[0].clips[0].shape_values(mesh.name, 3) == {"BodyFat": 1}
    assert not retarget(template, sample, Report())[0].shapes


@pytest.mark.parametrize("text", ["#00F", "0000ff", "RGB(0, 0, 255)"])
def test_colours_are_read_as_people_write_them(text):
    assert from_hex(text).tolist() == [0, 0, 1]


def test_what_makes_no_sense_is_listed_and_changes_nothing(sample):
    result, refused = fitted(sample, Shoulders=1.23, BodyFat="plenty", SkinColor="tan", LegLength="nan")
    assert refused.keys() == {"Shoulders", "BodyFat", "SkinColor", "LegLength"}
    assert result.meshes[0].positions == pytest.approx(sample.meshes[0].positions)


@pytest.mark.slow
def test_colours_change_and_textures_keep_their_detail(sample):
    wanted = {"SkinColor": "#7A4A2E", "HairColor": "#E0C060", "EyeColor": "#2050D0"}
    result, refused = fitted(sample, **wanted)
    found = measured(result)
    assert not refused and all(is_near(found[name], text) for name, text in wanted.items())
    assert found["UpperClothesColor"] == measured(sample)["UpperClothesColor"]
    old, new = (
        pictures.decode(a.images[a.materials[0].maps["colour"].image])[..., 1].ravel() for a in (sample, result)
    )
    assert np.corrcoef(old, new)[0, 1] > 0.8


def repainted(sample, way):
    """With one nameless material for everything, or plain ones of which the hair and the shirt share one."""
    meshes = []
    for index, mesh in enumerate(sample.meshes):
        paints = mesh.face_materials[mesh.polygons.faces]
        uvs = np.column_stack([(paints + 0.5) / 8, 0 * paints + 0.5])
        shades = np.column_stack([PAINTS[paints] / 0.9, np.ones(len(paints))])
        slots = tuple(1 if slot == 4 else slot for slot in mesh.slots) if way == "plain" else (0,) * len(mesh.slots)
        meshes.append(replace(mesh, name=f"m{index}", slots=slots, uv_maps={"UV": uvs}, colours={"Col": shades}))
    pixels = np.full((4, 64, 4), 255, np.uint8)
    pixels[:, :56, :3] = to_bytes(to_srgb(PAINTS / 0.9)).repeat(8, axis=0)
    materials = {
        "plain": tuple(Material(f"p{index}", tuple(paint)) for index, paint in enumerate(PAINTS)),
        "palette": (Material("p", (0.9, 0.9, 0.9), maps={"colour": Map(0)}),),
        "corners": (Material("p", (0.9, 0.9, 0.9), vertex_colour=""),),
    }
    images = (Image("Palette", encode_png(pixels), "image/png", (64, 4)),) * (way == "palette")
    return replace(sample, meshes=tuple(meshes), materials=materials[way], images=images)


@pytest.mark.parametrize("way", ["plain", "palette", "corners"])
def test_hair_changes_without_the_shirt_that_shares_its_paint(sample, way):
    template = repainted(sample, way)
    found = measured(fitted(template, HairColor="#FFE040", SkinColor="#8A5A3E")[0])
    assert is_near(found["HairColor"], "#FFE040") and is_near(found["SkinColor"], "#8A5A3E")
    assert is_near(found["UpperClothesColor"], to_hex(PAINTS[4]))


def test_a_cartoon_takes_the_height_and_keeps_its_style(sample):
    before = measuring.proportions(require_humanoid(sample))["HeadHeight"] / sample.bounds[1, 2]
    result, refused = fitted(sample, True, BodyHeight=2.0, HeadHeight=before)
    assert list(refused) == ["HeadHeight"]
    assert measuring.proportions(require_humanoid(result))["HeadHeight"] == pytest.approx(2 * before, rel=0.02)
