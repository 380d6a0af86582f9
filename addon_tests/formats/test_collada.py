import numpy as np
import pytest
from collada.schema import ColladaValidator
from lxml import etree

from addon_tests.support.avatars import collada_files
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
