"""What the X3D specification says of fields that few files use."""

from dataclasses import replace

import numpy as np
import pytest
from lxml import etree

from addon_tests.support.avatars import picture, worm
from avatar_addon.core.report import Report
from avatar_addon.formats.x3d import hanim_reading, hanim_writing
from avatar_addon.model.material import Map, Material
from avatar_addon.model.posing import pose, skinning_matrices

TRIANGLE = "<IndexedFaceSet coordIndex='0 1 2'><Coordinate USE='points'/></IndexedFaceSet>"
TEXTURED = "<Appearance><ImageTexture url='\"skin.png\"'/></Appearance>"


@pytest.fixture
def read(tmp_path):
    def opened(inside="", weights="1 1 1", skin=TRIANGLE, motion=""):
        (tmp_path / "skin.png").write_bytes(picture().data)
        (tmp_path / "a.x3d").write_text(f"""<X3D version='4.0'><Scene><HAnimHumanoid name='A'>
            <HAnimJoint name='humanoid_root' containerField='skeleton' center='0 1 0' skinCoordIndex='0 1 2'
             skinCoordWeight='{weights}'><HAnimSegment name='Part'>{inside}</HAnimSegment></HAnimJoint>
            <Coordinate DEF='points' containerField='skinCoord' point='0 0 0, 1 0 0, 0 4 0'/>
            <Shape containerField='skin'>{skin}</Shape>
            <HAnimMotion name='Go' joints='humanoid_root' channels='1 Xposition' values='0 4 8' {motion}/>
            </HAnimHumanoid></Scene></X3D>""")
        report = Report()
        return hanim_reading.read(tmp_path / "a.x3d", report), report.warnings

    return opened


def travel(avatar):
    matrices, mesh = skinning_matrices(avatar.skeleton, avatar.clips[0]), avatar.meshes[-1]
    return np.array([pose(mesh, each) - mesh.positions for each in matrices])[..., 0]


def test_surplus_weights_are_named_and_passed_over(read):
    avatar, warnings = read(weights="1 1 1 1 1")
    assert np.allclose(travel(avatar)[-1], 8) and "3 points and 5 weights" in warnings[0]


def test_a_lone_weight_moves_its_share_of_the_way(read):
    assert np.allclose(travel(read(weights="1 0.25 0.5")[0])[-1], (8, 2, 4))


@pytest.mark.parametrize(("increment", "places"), [(-1, [8, 4, 0]), (2, [0, 8])])
def test_frame_increment(read, increment, places):
    assert np.allclose(travel(read(motion=f"frameIncrement='{increment}'")[0])[:, 0], places)


def test_a_switch_counts_every_child_and_hidden_shapes_are_left_out(read):
    switch = "<Switch whichChoice='1'><WorldInfo/><Shape><Box/></Shape><Shape><Cone/></Shape></Switch>"
    hidden = "<Shape visible='false'><Sphere/></Shape><Group visible='false'><Shape><Sphere/></Shape></Group>"
    assert read(switch + hidden)[0].triangle_count == 16 + 1


def test_faces_without_uvs_get_them_along_their_longest_sides(read):
    assert np.allclose(read(skin=TEXTURED + TRIANGLE)[0].meshes[0].uv_maps["UVMap"], [(0, 0), (0, 0.25), (1, 0)])


@pytest.mark.parametrize(("solid", "u"), [("Box", 1), ("Cylinder", 0.75), ("Sphere", 0.75)])
def test_solids_have_uvs(read, solid, u):
    mesh = read(f"<Shape>{TEXTURED}<{solid}/></Shape>")[0].meshes[0]
    (x, y, _), uvs = mesh.positions[mesh.corners].T, mesh.uv_maps["UVMap"]
    on_front_or_side = -mesh.normals[:, 1] > 0.9 if solid == "Box" else np.abs(mesh.normals[:, 2]) < 0.9
    rightmost = on_front_or_side & (x > 0.99) & (y < 0.01)
    assert rightmost.any() and np.allclose(uvs[rightmost, 0], u)


def written(texture):
    avatar = replace(worm(), materials=(Material("Paint", maps={"colour": texture}),))
    return avatar, etree.fromstring(hanim_writing.encode(avatar, Report()))


def test_sampling_is_written_in_x3ds_own_fields():
    node = written(Map(0, wrap="extend", nearest=True))[1].find(".//ImageTexture")
    assert (node.get("repeatS"), node.get("repeatT")) == ("false", "false")
    assert node.find("TextureProperties").get("magnificationFilter") == "NEAREST_PIXEL"


def test_a_turn_with_uneven_scale_goes_into_the_uvs():
    avatar, root = written(texture := Map(0, rotation=0.5, scale=(2.0, 1.0)))
    uvs = np.array(root.find(".//TextureCoordinate").get("point").split(), float).reshape(-1, 2)
    wanted = texture.place(avatar.meshes[0].uv_maps["UVMap"])
    assert root.find(".//TextureTransform") is None and np.allclose(uvs.max(axis=0), wanted.max(axis=0), atol=1e-5)
