import json
import subprocess
import sys
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from addon_tests.support.avatars import everything, picture, worm
from addon_tests.support.corpus import AVATAR_FOLDER, HANIM_FOLDER, SHARED
from addon_tests.support.humanoids import assembled, figure, joints
from avatar_addon.core.errors import AvaportError
from avatar_addon.core.report import Report
from avatar_addon.formats.x3d import hanim_names, hanim_reading, hanim_writing
from avatar_addon.geometry import rotations
from avatar_addon.geometry.arrays import dot, length
from avatar_addon.humanoid.recognition.recognise import recognise
from avatar_addon.jobs.checks.hanim import check_hanim
from avatar_addon.model.clip import Clip
from avatar_addon.model.mesh import Skin
from avatar_addon.model.posing import pose, skinning_matrices
from avatar_addon.model.skeleton import Skeleton

SKINNED = """<X3D version='3.3'><head><meta name='creator' content='Zoë'/></head><Scene>
<Transform translation='1 0 0'><HAnimHumanoid name='Tiny' version='1.0' scale='2 2 2'>
 <HAnimJoint DEF='root' name='HumanoidRoot' containerField='skeleton' center='0 1 0'
  skinCoordIndex='0 1' skinCoordWeight='1 1'>
  <HAnimJoint DEF='top' name='vl5' center='0 2 0' skinCoordIndex='2 3' skinCoordWeight='1 1'>
   <HAnimDisplacer DEF='grow' name='grow' coordIndex='3' displacements='0 0 1'/>
  </HAnimJoint>
 </HAnimJoint>
 <Coordinate DEF='points' containerField='skinCoord' point='0 0 0, 1 0 0, 1 3 0, 0 3 0'/>
 <Shape containerField='skin'>
  <Appearance><Material diffuseColor='1 0.5 0'/><ImageTexture url='"skin.PNG"'/></Appearance>
  <IndexedFaceSet coordIndex='0 1 2 3 -1' texCoordIndex='0 1 1 0'>
  <Coordinate USE='points'/><TextureCoordinate point='0 0 1 1'/></IndexedFaceSet>
 </Shape>
 <HAnimJoint USE='top' containerField='joints'/>
 <HAnimMotion name='Step' joints='humanoid_root IGNORED vl5' frameDuration='0.5'
  channels='3 Xposition Yposition Zposition 1 Xrotation 2 Zrotation Xrotation' values='0 0 0 9 0 0  0 0 1 9 90 90'/>
</HAnimHumanoid></Transform>
<TimeSensor DEF='BowTimer' cycleInterval='2'/>
<OrientationInterpolator DEF='bow' key='0 0.5 1' keyValue='1 0 0 0, 1 0 0 1.5707963, 1 0 0 0'/>
<ROUTE fromNode='BowTimer' fromField='fraction_changed' toNode='bow' toField='set_fraction'/>
<ROUTE fromNode='bow' fromField='value_changed' toNode='top' toField='set_rotation'/>
<ROUTE fromNode='BowTimer' fromField='fraction_changed' toNode='grow' toField='weight'/>
</Scene></X3D>"""


def read(folder, text, report=None):
    (folder / "a.x3d").write_bytes(text if isinstance(text, bytes) else text.encode())
    return hanim_reading.read(folder / "a.x3d", report or Report())


def segmented(shape):
    return f"""<X3D version='4.0'><Scene><HAnimHumanoid><HAnimJoint name='humanoid_root' center='0 1 0'>
    <HAnimSegment name='sacrum'>{shape}</HAnimSegment></HAnimJoint></HAnimHumanoid></Scene></X3D>"""


def skin_at(avatar, clip, row):
    matrices = skinning_matrices(avatar.skeleton, clip)[row]
    return np.concatenate([pose(mesh, matrices, clip.shape_values(mesh.name, row)) for mesh in avatar.meshes])


def stretched(avatar):
    stretch = np.diag([2.0, 0.5, 1.0])
    rest = rotations.affine(stretch, np.zeros(3)) @ avatar.skeleton.rest
    return replace(avatar, skeleton=replace(avatar.skeleton, rest=rest, stretch=stretch))


def boneless(avatar):
    clip = replace(Clip.still("Swell", avatar.clips[0].frames, 0), shapes=avatar.clips[0].shapes)
    mesh = replace(avatar.meshes[0], skin=Skin.none(len(avatar.meshes[0].positions)))
    return replace(avatar, skeleton=Skeleton(), meshes=(mesh,), clips=(clip,))


def with_a_bone_scaled_to_nothing(avatar):
    avatar.clips[0].scales[5:, 1] = 0
    return avatar


@pytest.mark.parametrize(
    "source", [everything(), stretched(worm()), boneless(worm()), with_a_bone_scaled_to_nothing(worm())]
)
def test_a_round_trip_keeps_everything(tmp_path, source):
    back = read(tmp_path, hanim_writing.encode(source, Report()))
    assert (back.name, back.fps, back.credits, back.skeleton.names) == (
        source.name,
        source.fps,
        source.credits,
        source.skeleton.names,
    )
    assert back.skeleton.rest == pytest.approx(source.skeleton.rest, abs=1e-6)
    assert [image.data for image in back.images] == [image.data for image in source.images]
    assert back.materials == source.materials
    for old, new in zip(source.meshes, back.meshes, strict=True):
        assert (new.name, new.corners.tolist(), list(new.uv_maps)) == (
            old.name,
            old.corners.tolist(),
            list(old.uv_maps),
        )
        assert new.normals == pytest.approx(old.normals, abs=2e-4) or not np.allclose(
            source.skeleton.stretch, np.eye(3)
        )
        assert all(new.uv_maps[name] == pytest.approx(uvs, abs=1e-5) for name, uvs in old.uv_maps.items())
        assert [(k.name, k.value, k.muted) for k in new.shape_keys] == [
            (k.name, k.value, k.muted) for k in old.shape_keys
        ]
    for old, new in zip(source.clips, back.clips, strict=True):
        assert (new.name, new.frames.tolist(), new.face_actions) == (old.name, old.frames.tolist(), old.face_actions)
        between = np.linspace(old.frames[0], old.frames[-1], 14)
        for row in range(14):
            assert length(skin_at(source, old.at(between), row) - skin_at(back, new.at(between), row)).max() < 1e-5


def test_the_x3d_package_accepts_every_node_and_field():
    x3d = pytest.importorskip("x3d.x3d")
    for avatar in (everything(), figure()):
        scene = ElementTree.fromstring(hanim_writing.encode(avatar, Report())).find("Scene")
        defined = [node.get("DEF") for node in scene.iter() if node.get("DEF")]
        assert len(set(defined)) == len(defined)
        for node in (node for node in scene.iter() if node.tag != "Scene"):
            kind = getattr(x3d, node.tag)
            types = {field[0]: field[2]() for field in kind.FIELD_DECLARATIONS()}
            fields = {name: field_value(types[name], text) for name, text in node.items() if name != "containerField"}
            kind(**fields)  # it raises for a wrong type or range
            for child in (child for child in node if child.get("containerField")):
                assert child.get("containerField") in types


def field_value(kind, text):
    if kind.endswith("String"):
        return text if kind.startswith("SF") else [text]
    if kind == "SFBool":
        return {"true": True, "false": False}[text]
    values = [int(word) if "Int" in kind else float(word) for word in text.split()]
    width = {"Vec2f": 2, "Vec3f": 3, "Color": 3, "ColorRGBA": 4, "Rotation": 4}.get(kind[2:])
    values = [tuple(values[start : start + width]) for start in range(0, len(values), width)] if width else values
    return values[0] if kind.startswith("SF") else values


def test_a_skinned_figure_is_read_with_its_transforms_texture_and_clips(tmp_path):
    (tmp_path / "Skin.png").write_bytes(picture().data)
    avatar = read(tmp_path, SKINNED)
    bow, step = avatar.clips
    assert avatar.skeleton.heads == pytest.approx(np.array([[1, 0, 2], [1, 0, 4]]))
    assert (avatar.credits, avatar.images[0].size, avatar.materials[0].colour) == (
        {"creator": "Zoë"},
        (32, 32),
        (1, 1, 1),
    )
    assert [(clip.name, clip.span / avatar.fps) for clip in avatar.clips] == [("Bow", 2), ("Step", 0.5)]
    assert skin_at(avatar, bow, 1)[3] == pytest.approx([1, -2, 3], abs=1e-5)  # bowed forwards, and half displaced
    assert skin_at(avatar, step, 1)[2] == pytest.approx([1, -4, 6], abs=1e-5)  # turned about X, and then about Z


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_it_is_read_as_editors_save_it(tmp_path, encoding):
    report = Report()
    text = SKINNED.replace("\n", "\r\n").replace("'1 1'", "'1,\t1'")
    if encoding == "cp1252":
        text = '<?xml version="1.0" encoding="windows-1252"?>' + text[text.index("<X3D") :]
    avatar = read(tmp_path, text.encode(encoding), report)
    assert (avatar.credits, avatar.triangle_count) == ({"creator": "Zoë"}, 2)
    assert 'The texture "skin.PNG" is left out' in report.warnings[0]


@pytest.mark.parametrize("mirror", [1, -1])
@pytest.mark.parametrize(
    "solid, size",
    [
        ("<Box size='1 2 3'/>", (1, 3, 2)),
        ("<Sphere radius='2'/>", (4, 4, 4)),
        ("<Cone height='5'/>", (2, 2, 5)),
        ("<Cylinder/>", (2, 2, 2)),
    ],
)
def test_solids_have_their_size_and_face_outwards(tmp_path, solid, size, mirror):
    avatar = read(tmp_path, segmented(f"<Transform scale='{mirror} 1 1'><Shape>{solid}</Shape></Transform>"))
    (mesh,) = avatar.meshes
    assert np.ptp(avatar.bounds, axis=0) == pytest.approx(size, rel=0.03)
    assert dot(mesh.polygons.face_normals(mesh.positions), mesh.positions[mesh.corners[mesh.polygons.starts]]).min() > 0
    assert dot(mesh.normals, mesh.positions[mesh.corners]).min() > 0
    assert (mesh.name, mesh.skin.weights.min()) == ("sacrum", 1)


@pytest.mark.parametrize(
    "tag, fields",
    [
        ("IndexedFaceSet", "coordIndex='0 1 1 2 -1 2 2 1 -1 -1 0 2 3'"),
        ("IndexedFaceSet", "ccw='FALSE' coordIndex='3 2 1 0'"),
        ("IndexedTriangleSet", "index='0 1 2 0 2 3'"),
        ("IndexedTriangleStripSet", "index='1 2 0 3 -1'"),
        ("TriangleFanSet", "fanCount='4'"),
        ("QuadSet", ""),
    ],
)
def test_every_kind_of_face_list_gives_the_same_square(tmp_path, tag, fields):
    shape = f"<Shape><{tag} {fields}><Coordinate point='0 0 0 1 0 0 1 1 0 0 1 0'/></{tag}></Shape>"
    (mesh,) = read(tmp_path, segmented(shape)).meshes
    assert mesh.polygons.face_normals(mesh.positions).sum(axis=0) == pytest.approx([0, -2, 0])
    assert mesh.triangle_count == 2 and mesh.normals[:, 1] == pytest.approx(-1)


def test_prototypes_and_units_are_understood(tmp_path):
    avatar = read(
        tmp_path,
        """<X3D><head><unit category='length' conversionFactor='0.01'/></head><Scene><ProtoInstance name='Humanoid'>
        <fieldValue name='humanoidBody'><ProtoInstance name='Joint'><fieldValue name='name' value='HumanoidRoot'/>
        <fieldValue name='center' value='0 90 0'/><fieldValue name='translation' value='0 10 0'/></ProtoInstance>
        </fieldValue></ProtoInstance></Scene></X3D>""",
    )
    assert avatar.skeleton.heads[0] == pytest.approx([0, 0, 0.9])
    assert joints(avatar, avatar.clips[0])["HumanoidRoot"][0] == pytest.approx([0, 0, 1])


@pytest.mark.parametrize(
    "old, new, fault",
    [
        ("HAnimHumanoid", "Group", "has no HAnimHumanoid"),
        ("<X3D", "#VRML V2.0 utf8\n<X3D", "line 2"),
        ("</Scene>", "", "not well-formed"),
        ("<X3D", "<!DOCTYPE X3D [<!ENTITY e 'x'>]><X3D", "entities"),
        ("USE='points'", "USE='gone'", '"gone", which it never defines'),
        ("'0 1 2 3 -1'", "'0 1 2 9 -1'", "a point that it does not have"),
        ("center='0 2 0'", "center='0 two 0'", 'center of HAnimJoint "top"'),
        ("key='0 0.5 1'", "key='0 1'", "not one value for each of its keys"),
        ("scale='2 2 2'", "scale='2 0 2'", "scaled to nothing"),
        ("<HAnimDisplacer", "<Group DEF='loop'><Group USE='loop'/></Group><HAnimDisplacer", "one contains itself"),
    ],
)
def test_a_fault_is_named_with_the_file(tmp_path, old, new, fault):
    with pytest.raises(AvaportError, match=f"a.x3d.*{fault}"):
        read(tmp_path, SKINNED.replace(old, new))


@settings(max_examples=120)
@given(st.data(), st.sampled_from([SKINNED.encode(), hanim_writing.encode(worm(frames=3, sides=3, rings=3), Report())]))
def test_any_damage_is_refused_or_gives_a_sound_avatar(tmp_path_factory, data, whole):
    root = ElementTree.fromstring(whole)
    for _ in range(2):
        node = data.draw(st.sampled_from([node for node in root.iter() if node.attrib]))
        name = data.draw(st.sampled_from(sorted(node.attrib)))
        node.set(
            name,
            data.draw(st.sampled_from(["", "0", "-1", "0 0 0", "nan", "1e11", "1 2", "x", "top", node.get(name)[:-2]])),
        )
    try:
        avatar = read(tmp_path_factory.getbasetemp(), ElementTree.tostring(root))
    except AvaportError as error:
        assert "a.x3d" in str(error) or "limit" in str(error)
    else:
        assert all(np.isfinite(skin_at(avatar, clip, -1)).all() for clip in avatar.clips if avatar.meshes)
        assert hanim_writing.encode(avatar, Report())


def checked(parents, tmp_path):
    report = Report()
    side = {"l": 1, "r": -1}
    bones = {name: (parent, (side.get(name[0], 0), 0, 0), (0, 0, 1)) for name, parent in parents.items()}
    check_hanim(tmp_path / "a.glb", assembled(bones), report)
    return report.findings


@pytest.mark.parametrize("level, count", list(enumerate([1, 18, 71, 94, 146])))
def test_each_level_of_articulation_is_told(tmp_path, level, count):
    names = dict.fromkeys(name for name, joint in hanim_names.joints().items() if joint.level <= level)
    findings = checked({name: hanim_names.parent_among(name, names) for name in names}, tmp_path)
    assert (findings["H-Anim"]["Level of articulation"], len(names)) == (str(level), count)
    assert findings["H-Anim faults"] == {"Names and hierarchy": "no faults"}


def test_faults_in_names_and_hierarchy_are_listed(tmp_path):
    parents = {
        "HumanoidRoot": None,
        "l_knee": "HumanoidRoot",
        "l_hip": "l_knee",
        "l_elbw": "l_hip",
        "r_talocrural": "l_hip",
    }
    findings = checked(parents, tmp_path)
    assert findings["H-Anim"]["Missing for level 1"].startswith("sacroiliac, l_talocrural")
    faults = findings["H-Anim faults"]
    assert faults["l_elbw"] == "is no H-Anim joint; did you mean l_elbow"
    assert faults["l_hip (hierarchy)"] == "hangs from l_knee, and should from HumanoidRoot"
    assert faults["Versions"].startswith("mixed")


def test_another_rig_is_told_what_a_teleport_would_give(tmp_path):
    report = Report()
    check_hanim(tmp_path / "a.glb", figure(), report)
    assert report.findings["H-Anim"]["Level of articulation"] == "none"
    assert report.findings["H-Anim"]["With teleport --to h-anim"] == "level 1"


@pytest.mark.corpus
@pytest.mark.parametrize("name, bones, height, seconds", [("BoxManC", 17, 1.81, 2), ("HAnimMotion", 18, 1.59, 39.1)])
def test_the_real_figures_are_read(name, bones, height, seconds):
    avatar = hanim_reading.read(HANIM_FOLDER / f"{name}.x3d", Report())
    assert (len(avatar.skeleton), np.ptp(avatar.bounds[:, 2]), avatar.clips[0].span / avatar.fps) == pytest.approx(
        (bones, height, seconds), abs=0.01
    )
    assert recognise(avatar).names["leftLowerArm"] == "l_elbow"


@pytest.mark.corpus
def test_a_round_trip_passes_the_referee(avaport, tmp_path):
    source, middle, back = AVATAR_FOLDER / "CesiumMan.glb", tmp_path / "a.x3d", tmp_path / "a.blend"
    assert (
        not avaport("convert", source, "-o", middle).returncode
        and not avaport("convert", middle, "-o", back).returncode
    )
    output = subprocess.run(
        [sys.executable, SHARED / "referee.py", source, back], capture_output=True, text=True, check=False
    )
    figures = json.loads(next(line for line in output.stdout.splitlines() if line.startswith("{")))
    assert not any(figures[name] for name in ("missing_bones", "missing_clips", "retimed_clips", "flipped"))
    assert max(figures[name]["max"] for name in ("vertices_mm", "joints_mm")) < 1 and figures["uv_gap"] < 0.001


def test_bones_with_like_names_are_each_defined_once():
    avatar = worm(sides=3, rings=3, frames=3)
    avatar = replace(avatar, skeleton=replace(avatar.skeleton, names=("a__3", "a_", "a!")))
    root = ElementTree.fromstring(hanim_writing.encode(avatar, Report()))
    assert len({joint.get("DEF") for joint in root.iterfind(".//HAnimJoint[@DEF]")}) == 3
