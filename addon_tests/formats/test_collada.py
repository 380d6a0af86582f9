from dataclasses import replace

import numpy as np
import pytest
from collada.schema import ColladaValidator
from lxml import etree

from addon_tests.support.avatars import collada_files, worm
from addon_tests.support.corpus import AVATAR_FOLDER
from avatar_addon.core.errors import AvaportError
from avatar_addon.core.report import Report
from avatar_addon.formats.collada import reading
from avatar_addon.model.posing import pose, skinning_matrices
from blender_scripts.measuring import faults_of, referee

BY_HAND = """<COLLADA xmlns="http://www.collada.org/2008/03/COLLADASchema" version="1.5.0">
<asset><unit meter="0,01"/><up_axis>Y_UP</up_axis></asset>
<library_geometries><geometry id="g"><mesh>
<source id="p"><float_array>0 0 0 100 0 0 0 200 0 100 200 0</float_array>
<technique_common><accessor stride="3"/></technique_common></source>
<vertices id="v"><input semantic="POSITION" source="#p"/></vertices>
<tristrips><input semantic="VERTEX" source="#v" offset="0"/><p>0 1 2 3</p></tristrips>
</mesh></geometry></library_geometries>
<library_animations><animation>
<source id="t"><float_array>0 1</float_array></source><source id="a"><float_array>0 90</float_array></source>
<sampler id="s"><input semantic="INPUT" source="#t"/><input semantic="OUTPUT" source="#a"/></sampler>
<channel source="#s" target="door/turn.ANGLE"/></animation></library_animations>
<library_visual_scenes><visual_scene><node id="door"><rotate sid="turn">0 1 0 0</rotate>
<instance_geometry url="#g"/></node></visual_scene></library_visual_scenes></COLLADA>"""


def read(folder, text, images=None):
    for name, data in {"a.dae": text, **(images or {})}.items():
        (folder / name).write_bytes(data)
    return reading.read(folder / "a.dae", Report())


def posed(avatar, clip, row):
    matrices = skinning_matrices(avatar.skeleton, clip)[row]
    return np.concatenate(
        [pose(mesh, matrices, clip.shape_values(mesh.name, row))[mesh.corners] for mesh in avatar.meshes]
    )


def test_what_is_written_is_valid_and_plays_the_same(sample, tmp_path):
    text, images = collada_files(sample)
    ColladaValidator().COLLADA_SCHEMA_1_4_1_INSTANCE.assertValid(etree.fromstring(text))
    back = read(tmp_path, text, images)
    assert {image.data for image in back.images} == set(images.values())
    for own, other in zip(sample.clips, back.clips, strict=True):
        assert (own.name, own.span) == (other.name, other.span)
        assert np.abs(np.sort(posed(sample, own, 5), 0) - np.sort(posed(back, other, 5), 0)).max() < 1e-5


def test_units_axes_strips_and_a_turning_node(tmp_path):
    door = read(tmp_path, BY_HAND.encode())
    assert door.triangle_count == 2 and door.bounds == pytest.approx(np.array([[0, 0, 0], [1, 0, 2]]))
    assert posed(door, door.clips[0], 12)[1] == pytest.approx([0.5**0.5, 0.5**0.5, 0])


@pytest.mark.parametrize(("old", "new", "message"), [("0 1 2 3", "0 1 2 9", "line 7"), ('url="#g"', 'url="#h"', '"h"')])
def test_faults_are_named(tmp_path, old, new, message):
    with pytest.raises(AvaportError, match=message):
        read(tmp_path, BY_HAND.replace(old, new).encode())


@pytest.mark.corpus
@pytest.mark.parametrize("name", ["ThinMatrix_Cowboy.dae", "CesiumMan.glb"])
def test_blenders_importer_sees_what_was_written(avaport, tmp_path, name):
    for ending in (".dae", ".blend"):
        assert (
            avaport(
                "convert",
                AVATAR_FOLDER / name,
                "-o",
                tmp_path / f"a{ending}",
                "--name",
                "ArmatureAction",
                "--tolerance",
                "0.01",
            ).returncode
            == 0
        )
    assert not faults_of(referee(tmp_path / "a.blend", tmp_path / "a.dae", picture=False), 1.0)


def plate(points, faces, inside_node="", bindings=""):
    return f"""<COLLADA><asset><unit meter="0.5"/><up_axis>Z_UP</up_axis></asset>
    <library_effects><effect id="e"><profile_COMMON><technique><lambert/></technique></profile_COMMON></effect>
    </library_effects><library_materials><material id="m" name="Paint"><instance_effect url="#e"/></material>
    </library_materials><library_geometries><geometry id="g"><mesh>
    <source id="p"><float_array>{" ".join(map(str, 2 * np.ravel(points)))}</float_array>
    <technique_common><accessor stride="3"/></technique_common></source>
    <vertices id="v"><input semantic="POSITION" source="#p"/></vertices>
    <polygons><input semantic="VERTEX" source="#v" offset="0"/>{faces}</polygons></mesh></geometry></library_geometries>
    <library_visual_scenes><visual_scene><node id="n">{inside_node}
    <instance_geometry url="#g">{bindings}</instance_geometry></node></visual_scene></library_visual_scenes>
    </COLLADA>""".encode()


def square(x, y, side):
    return [(x, y, 0), (x + side, y, 0), (x + side, y + side, 0), (x, y + side, 0)]


@pytest.mark.parametrize(
    ("transform", "expected"),
    [
        ("<lookat>2 0 0 4 0 0 0 0 1</lookat>", [(1, -1, 0), (1, 0, 1), (0, 0, 0)]),
        ("<skew>45 0 1 0 1 0 0</skew>", [(1, 0, 0), (1, 1, 0), (0, 0, 1)]),
    ],
)
def test_lookat_and_skew_place_a_node(tmp_path, transform, expected):
    (mesh,) = read(tmp_path, plate(np.eye(3), "<p>0 1 2</p>", transform)).meshes
    assert mesh.positions[mesh.corners] == pytest.approx(np.array(expected))


@pytest.mark.parametrize(
    ("holes", "area"),
    [("<h>4 5 6 7</h>", 15), ("<h>7 6 5 4</h><h>8 9 10 11</h>", 14), ("<h>0 5 7</h><h>8 9 10 11</h>", 13.5)],
)
def test_holes_stay_open(tmp_path, holes, area):
    points = square(0, 0, 4) + square(1, 1, 1) + square(2, 2, 1)
    (mesh,) = read(tmp_path, plate(points, f"<ph><p>0 1 2 3</p>{holes}</ph>")).meshes
    a, b, c = mesh.positions[mesh.corners].reshape(-1, 3, 3).swapaxes(0, 1)
    areas = np.cross(b - a, c - a)[:, 2] / 2
    assert areas.min() > 0
    assert areas.sum() == pytest.approx(area)


def test_faces_that_name_no_material_take_the_one_that_is_bound(tmp_path):
    binding = '<bind_material><instance_material symbol="s" target="#m"/></bind_material>'
    avatar = read(tmp_path, plate(np.eye(3), "<p>0 1 2</p>", bindings=binding))
    assert avatar.meshes[0].slots == (0,)
    assert avatar.materials[0].name == "Paint"


def test_eleven_colour_layers_keep_apart(tmp_path):
    inputs = '<input semantic="COLOR" source="#p" offset="0"/>' * 11
    (mesh,) = read(tmp_path, plate(np.eye(3), inputs + "<p>0 1 2</p>")).meshes
    assert list(mesh.colours) == ["Col", *(f"Col{number}" for number in range(1, 11))]


def test_bones_with_like_names_get_ids_of_their_own():
    avatar = worm(sides=3, rings=3, frames=3)
    text, _ = collada_files(replace(avatar, skeleton=replace(avatar.skeleton, names=("a.b", "a_b", "a_b_001"))))
    assert len(set(etree.fromstring(text).xpath("//*[@type='JOINT']/@id"))) == 3
