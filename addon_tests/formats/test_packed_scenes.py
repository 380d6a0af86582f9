import json
import lzma
import re
import zlib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from lxml import etree

from addon_tests.support.avatars import collada_files
from avatar_addon import api
from avatar_addon.codec import guided, ordered
from avatar_addon.core.errors import AvaportError
from avatar_addon.core.report import Report
from avatar_addon.formats.scenes import comparing, packing
from avatar_addon.formats.x3d import hanim_writing
from avatar_addon.kernel.host import Kernel

FROZEN = Path(__file__).parents[1] / "frozen"


def torus(side=24):
    a, b = np.mgrid[:side, :side].reshape(2, -1)
    u, v = 2 * np.pi * a / side + 0.1, 2 * np.pi * b / side + 0.2
    normals = np.column_stack([np.cos(u) * np.cos(v), np.sin(u) * np.cos(v), np.sin(v)])
    quads = np.column_stack([(a + i) % side * side + (b + j) % side for i, j in ((0, 0), (1, 0), (1, 1), (0, 1))])
    return (
        np.column_stack([np.cos(u), np.sin(u), 0 * u]) + 0.3 * normals,
        normals,
        quads[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3),
    )


def foreign(kind):
    points, normals, faces = torus()

    def records(form, rows):
        return "".join(form.format(*row) + "\n" for row in rows)

    def listed(rows):
        return records("{:.6f} " * 3 if rows.dtype.kind == "f" else "{} {} {}", rows)

    xyz, triple = 'x="{:.6f}" y="{:.6f}" z="{:.6f}"/>', 'v1="{}" v2="{}" v3="{}"/>'
    return {
        "ogre": f"<mesh><faces>{records('<face ' + triple, faces)}</faces><vertexbuffer>"
        + records(f"<vertex><position {xyz}<normal {xyz}</vertex>", np.hstack([points, normals]))
        + "</vertexbuffer></mesh>",
        "3mf": f'<model xmlns="urn:3mf"><vertices>{records("<vertex " + xyz, points)}</vertices>'
        f"<triangles>{records('<triangle ' + triple, faces)}</triangles></model>",
        "vtk": f'<VTKFile><PointData><DataArray Name="Velocity">{listed(2 * normals)}</DataArray></PointData><Points>'
        f'<DataArray>{listed(points)}</DataArray></Points><Polys><DataArray Name="connectivity">{listed(faces)}'
        "</DataArray></Polys></VTKFile>",
    }[kind].encode()


def round_trip(text, tolerance):
    data = packing.pack(scene := packing.Scene(text, tolerance_mm=tolerance), "scene")
    return packing.unpack(data, "scene").text, scene.found, len(data)


@pytest.mark.parametrize("kind", ["ogre", "3mf", "vtk"])
def test_meshes_are_found_in_unknown_schemas(kind):
    back, found, size = round_trip(text := foreign(kind), 1)
    assert (found["positions"], found["indices"]) == (3 * 24**2, 6 * 24**2)
    assert size < len(lzma.compress(text, preset=9)) and round_trip(text, 0)[0] == text
    root = etree.fromstring(back)
    rows = [[node.get(axis) for axis in "xyz"] for node in root.iter("position", "{*}vertex") if node.get("x")]
    points = np.array(rows or root.findtext("Points/DataArray").split(), float).reshape(-1, 3)
    assert 0 < np.linalg.norm(points - torus()[0], axis=1).max() < 2.6 / 1750
    assert kind != "vtk" or root.findtext("PointData/DataArray") == etree.fromstring(text).findtext(
        "PointData/DataArray"
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_everything_but_the_arrays_stays_letter_for_letter(encoding):
    extras = '<!-- <a b="1 2"> --><?go 50%?><s><![CDATA[1 < 2]]></s><n:x xmlns:n="urn:n" id="007" v=\'1.10\'/></mesh>'
    back, found, _ = round_trip(foreign("ogre").decode().replace("</mesh>", extras).encode(encoding), 1)
    assert back.decode(encoding).endswith(extras)
    assert ("positions" in found) == (encoding == "utf-8")


@given(
    st.lists(st.floats(-1e6, 1e6) | st.sampled_from([0.0, -0.0, 1e-300]), min_size=30, max_size=60),
    st.sampled_from(["%g", "%.3f", "%r", "%.4E", "%d"]),
)
@example([0.0] * 29 + [1.1510364643942845e-118], "%r")  # two hashes of the text coder meet in one place
def test_a_tolerance_of_zero_keeps_every_letter(values, form):
    text = ("<a>" + ",\t".join(form % (value + shift) for shift in range(20) for value in values) + "</a>").encode()
    assert round_trip(text, 0)[0] == text


@given(
    st.lists(st.lists(st.tuples(st.integers(0, 20), st.integers(0, 40)), min_size=3, max_size=5), min_size=1),
    st.integers(0, 9),
)
def test_indices_and_rows_keep_their_order(faces, seed):
    sizes, columns = np.array([len(face) for face in faces]), np.concatenate(faces)
    encoder, decoder = Kernel(2), Kernel(2)
    stream = ordered.encode_indices(encoder, columns, sizes)
    assert np.array_equal(ordered.decode_indices(decoder, stream, sizes, 2, columns.max()), columns)
    lender, rows = (
        ordered.Faces(sizes, columns[:, 1], columns[:, 0]),
        np.random.default_rng(seed).integers(-3, 3, (columns[:, 1].max() + 1, 3)) * 999,
    )
    way, stream = ordered.encode_rows(encoder, rows, lender)
    assert np.array_equal(ordered.decode_rows(decoder, stream, way, rows.shape, lender), rows)
    known = guided.Known(0, lender)
    way, stream = guided.encode_rows(encoder, rows, known)
    assert np.array_equal(guided.decode_rows(decoder, stream, way, rows.shape, known), rows)


@pytest.mark.parametrize("ending", [".dae", ".x3d"])
@pytest.mark.slow
def test_the_commands_with_images(sample, tmp_path, avaport, ending):
    text, images = collada_files(sample, "a b") if ending == ".dae" else (hanim_writing.encode(sample, Report()), {})
    for name, data in {f"a{ending}": text, **images}.items():
        (tmp_path / name).write_bytes(data)
    for command in (f"pack a{ending} -o a.mp4", f"verify a{ending} a.mp4", f"unpack a.mp4 -o out/b{ending}"):
        assert avaport(*command.split(), cwd=tmp_path).returncode == 0
    assert {path.name for path in (tmp_path / "out").glob("[!.]*")} == {f"b{ending}", *images}
    assert "positions" in json.loads(avaport("info", tmp_path / "a.mp4", "--json").stdout)["findings"]["Found"]
    assert (
        api.convert(tmp_path / "out" / f"b{ending}", tmp_path / "b.glb").contents["triangles"] == sample.triangle_count
    )
    (tmp_path / f"a{ending}").write_bytes(text.replace(b"Avaport", b"Another", 1))
    assert "its text differs" in avaport("verify", f"a{ending}", "a.mp4", cwd=tmp_path).stderr


def test_an_image_never_lands_outside_the_folder(tmp_path):
    (tmp_path / "a.mp4").write_bytes(packing.pack(packing.Scene(b"<a/>", {"../b.png": b"1"}), "a"))
    with pytest.raises(AvaportError, match="would land outside"):
        api.unpack(tmp_path / "a.mp4", tmp_path / "out" / "a.xml")
    assert [path.name for path in tmp_path.iterdir()] == ["a.mp4"]


def test_an_external_entity_is_not_read(tmp_path):
    (tmp_path / "other.txt").write_text("<not well-formed")
    text = f'<!DOCTYPE a [<!ENTITY e SYSTEM "{(tmp_path / "other.txt").as_uri()}">]><a>&e;</a>'.encode()
    assert round_trip(text, 1)[0] == text


@pytest.mark.parametrize(
    ("text", "message"), [(b"<a>" * 300 + b"</a>" * 300, "the limit is 256"), (b"<a>\n<b></a>", "line 2")]
)
def test_bad_documents_are_refused(tmp_path, text, message):
    (tmp_path / "a.xml").write_bytes(text)
    with pytest.raises(AvaportError, match=message):
        api.pack(tmp_path / "a.xml", tmp_path / "a.mp4")


def test_a_file_of_the_first_version_opens_and_a_damaged_one_does_not():
    data = (FROZEN / "scenes" / "version-1.mp4").read_bytes()
    assert packing.unpack(data, "a").text == foreign("ogre")
    with pytest.raises(AvaportError, match="checksum"):
        packing.unpack(data[:-1] + bytes([data[-1] ^ 1]), "a")


def test_decimal_commas_are_not_taken_for_separators(sample):
    text = re.sub(rb"(?<=\d)\.(?=\d+[ e])", b",", collada_files(sample)[0])
    assert re.findall(rb"\d,\d+", round_trip(text, 1)[0]) == re.findall(rb"\d,\d+", text)


def test_unpacking_does_not_replace_the_exact_original(tmp_path):
    (tmp_path / "a.xml").write_bytes(foreign("3mf"))
    api.pack(tmp_path / "a.xml", tmp_path / "a.mp4")
    with pytest.raises(AvaportError, match="may hold your work"):
        api.unpack(tmp_path / "a.mp4", tmp_path / "a.xml")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "iso-8859-1"])
def test_an_image_is_found_in_any_encoding_and_stored_once(tmp_path, encoding):
    text = f'<?xml version="1.0" encoding="{encoding}"?><x><a>tex/é.png</a><b url=\'"./tex//é.png"\'/></x>'
    (tmp_path / "a.xml").write_bytes(text.encode(encoding))
    (tmp_path / "tex").mkdir()
    (tmp_path / "tex/é.png").write_bytes(b"pixels")
    assert api.pack(tmp_path / "a.xml", tmp_path / "a.mp4").contents["images"] == 1
    api.unpack(tmp_path / "a.mp4", tmp_path / "out/a.xml")
    assert [(tmp_path / "out" / name).read_bytes() for name in ("a.xml", "tex/é.png")] == [
        text.encode(encoding),
        b"pixels",
    ]


def listed(values, form="%.6f"):
    return " ".join(form % value for value in np.ravel(values))


def skinned_torus(normals=None):
    """COLLADA as Blender writes it: two materials, a UV for every corner, and a weight for every influence."""
    points, true_normals, faces = torus()
    noise = np.random.RandomState(1).normal
    points = points + noise(0, 0.01, points.shape)
    areas = np.cross(*(points[faces[:, corner]] - points[faces[:, 0]] for corner in (1, 2)))
    if normals is None:
        normals = np.zeros_like(true_normals)
        np.add.at(normals, faces, areas[:, None])
    normals = normals / np.linalg.norm(normals, axis=1, keepdims=True)
    counts = np.where(points[:, 0] > 0, 2, 1)
    blends = (points[:, 0] / 1.4).tolist()
    weights = [weight for blend in blends for weight in ([blend, 1 - blend] if blend > 0 else [1])]
    joints = [joint for blend in blends for joint in ([3, 5] if blend > 0 else [5])]

    def source(name, values, width):
        accessor = f'<technique_common><accessor stride="{width}"/></technique_common>'
        return f'<source id="{name}"><float_array>{listed(values)}</float_array>{accessor}</source>'

    inputs = "".join(
        f'<input semantic="{semantic}" source="#{name}" offset="{offset}"/>'
        for offset, (semantic, name) in enumerate([("POSITION", "p"), ("NORMAL", "n"), ("TEXCOORD", "t")])
    )
    corners = np.column_stack([faces.ravel(), faces.ravel(), np.arange(faces.size)])
    lists = "".join(f"<triangles>{inputs}<p>{listed(half, '%d')}</p></triangles>" for half in np.split(corners, 2))
    uvs = source("t", points[faces, :2] / 3 + 0.5, 2)
    influences = listed(np.column_stack([joints, np.arange(len(joints))]), "%d")
    times = f"<animation>{source('k', np.arange(40) / 24, 1)}</animation>"
    return (
        f"<COLLADA><mesh>{source('p', points, 3)}{source('n', normals, 3)}{uvs}{lists}</mesh>"
        f"<skin>{source('w', weights, 1)}<vertex_weights><vcount>{listed(counts, '%d')}</vcount><v>{influences}</v>"
        f"</vertex_weights></skin>{times}{times}</COLLADA>"
    ).encode()


def test_weights_that_add_up_to_nothing_sensible_are_kept():
    weights = np.random.RandomState(4).randint(-(2**33) + 1, 0, (300, 1), np.int64)
    corners = np.arange(3)
    surface = guided.Surface(ordered.Faces(np.array([3]), corners, corners), np.eye(3, dtype=np.int64))
    known = guided.Known(0, surface=surface, counts=np.full(3, 100), joints=np.arange(300), norm=500)
    stream = guided._encode_in_way(Kernel(2), weights, "weights", known, is_trial=False)
    assert np.array_equal(guided.decode_rows(Kernel(2), stream, "weights", weights.shape, known), weights)


def test_a_skinned_mesh_is_predicted_from_its_surface():
    text = skinned_torus()
    back, _, size = round_trip(text, 1)
    worst_mm, faults = comparing.differences(text, back, 1, "a")
    assert 0 < worst_mm <= 1 and not faults
    assert size < len(lzma.compress(text, preset=9)) / 6
    assert round_trip(text, 0)[0] == text
    unrelated = np.random.RandomState(2).permutation(torus()[1])
    assert round_trip(skinned_torus(unrelated), 1)[2] > size + 400


@pytest.mark.parametrize(("name", "checksum"), [("skinned", 0xA2B299F7), ("motion", 0x2DE92EF8), ("ogre", 0x4A1C02BB)])
def test_files_of_the_second_version_open(name, checksum):
    data = (FROZEN / "scenes" / f"version-2-{name}.mp4").read_bytes()
    assert zlib.crc32(packing.unpack(data, "a").text) == checksum


CHAIN_JOINTS = 12
BONE_LENGTH = 0.15


def moving_chain(values, joint_extras=""):
    names = [f"j{number}" for number in range(CHAIN_JOINTS)]
    joints = "".join(
        f"<HAnimJoint name='{name}' center='0 {number * BONE_LENGTH:.2f} 0' {joint_extras}>"
        for number, name in enumerate(names)
    )
    angles = "Zrotation Xrotation Yrotation"
    channels = f"6 Xposition Yposition Zposition {angles}" + f" 3 {angles}" * (CHAIN_JOINTS - 1)
    motion = f"<HAnimMotion joints='{' '.join(names)}' channels='{channels}' values='{listed(values)}'/>"
    return f"<X3D><HAnimHumanoid>{joints}{'</HAnimJoint>' * CHAIN_JOINTS}{motion}</HAnimHumanoid></X3D>".encode()


def chain_tips(text):
    rows = np.array(etree.fromstring(text).find(".//HAnimMotion").get("values").split(), float)
    rows = rows.reshape(-1, CHAIN_JOINTS + 1, 3)
    tips = np.zeros((len(rows), 3))
    for joint in range(CHAIN_JOINTS, 0, -1):
        tips[:, 1] += BONE_LENGTH
        for channel, (a, b) in ((2, (2, 0)), (1, (1, 2)), (0, (0, 1))):
            turned = (tips[:, a] + 1j * tips[:, b]) * np.exp(1j * np.radians(rows[:, joint, channel]))
            tips[:, a], tips[:, b] = turned.real, turned.imag
    return tips + rows[:, 0]


def test_a_rounded_motion_keeps_the_end_of_a_chain_within_half_the_tolerance():
    values = np.random.RandomState(3).normal(0, 0.1, (200, 3 * CHAIN_JOINTS + 3)).cumsum(axis=0)
    text = moving_chain(values)
    back, found, size = round_trip(text, 1)
    gaps_mm = 1000 * np.linalg.norm(chain_tips(back) - chain_tips(text), axis=1)
    assert found["motion"] == values.size and 0.02 < gaps_mm.max() < 0.5
    assert size < 0.6 * round_trip(text, 0)[2]
    scaled = moving_chain(values, "scale='2 2 2'")
    assert round_trip(scaled, 1)[0] == scaled
