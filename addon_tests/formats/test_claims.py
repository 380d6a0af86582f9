"""Counts that are false, or past a limit, are refused before any reader believes them."""

import json
import struct

import pytest

from addon_tests.support.avatars import collada_files, worm
from avatar_addon import api
from avatar_addon.formats import claims

PLY = "ply\nformat {} 1.0\nelement vertex {}\nproperty float x\nproperty float y\nproperty float z\n{}end_header\n"
FACES = "element face {}\nproperty list uchar int vertex_indices\n"
TRIANGLE = "0 0 0\n1 0 0\n0 1 0\n3 0 1 2\n"


def gltf(count, targets=0, nodes=1, **accessor):
    primitive = {"attributes": {"POSITION": 0}, "targets": [{"POSITION": 0}] * targets}
    root = {
        "asset": {"version": "2.0"},
        "nodes": [{"mesh": 0}] * nodes,
        "meshes": [{"primitives": [primitive]}],
        "accessors": [{"componentType": 5126, "type": "VEC3", "count": count, **accessor}],
        "bufferViews": [{"buffer": 0, "byteLength": 12}],
        "buffers": [{"byteLength": 12, "uri": "data:;base64," + "A" * 16}],
    }
    return json.dumps(root).encode()


def fbx(name, count, stored_bytes, is_deflated=True):
    values = struct.pack("<cIII", b"d", count, is_deflated, stored_bytes) + bytes(stored_bytes)
    head = b"Kaydara FBX Binary  \0\x1a\0" + struct.pack("<I", 7400)
    end = len(head) + 13 + len(name) + len(values)
    return head + struct.pack("<IIIB", end, 1, len(values), len(name)) + name + values + bytes(13)


FALSE_COLLADA = collada_files(worm())[0].replace(b'-array" count="', b'-array" count="99999', 1)
CASES = {
    "vertices.ply": (PLY.format("ascii", 900_000_000, "").encode() + b"0 0 0\n", "900,000,000"),
    "faces.ply": ((PLY.format("ascii", 3, FACES.format(10**9)) + TRIANGLE).encode(), "1,000,000,000"),
    "binary.ply": (PLY.format("binary_little_endian", 1000, "").encode() + bytes(11_000), "count of 1,000"),
    "lists.ply": (
        PLY.format("binary_little_endian", 3, FACES.format(4)).encode() + bytes(36) + 2 * (b"\3" + bytes(12)),
        'count of 4 for "face"',
    ),
    "few.stl": (bytes(80) + struct.pack("<I", 1) + bytes(100), "states 1 triangles"),
    "index.obj": (b"v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 2000000000\n", "no faces"),
    "negative.ply": (PLY.format("ascii", -1, "").encode(), "has no count"),
    "triangles.stl": (bytes(80) + struct.pack("<I", 4 * 10**9) + bytes(50), "4,000,000,000"),
    "solid.stl": (b"solid".ljust(80) + struct.pack("<I", 10**6) + bytes(50), "1,000,000"),
    "targets.gltf": (gltf(999_999, targets=500), "vertices times morph targets, and the limit"),
    "instances.gltf": (gltf(999_999, nodes=50), "vertices, and the limit"),
    "accessor.gltf": (gltf(1000, bufferView=0), "count of 1,000"),
    "array.fbx": (fbx(b"Normals", 10**9, 100), "1,000,000,000"),
    "plain.fbx": (fbx(b"Normals", 100, 100, is_deflated=False), "100 numbers"),
    "bomb.fbx": (fbx(b"Vertices", 9_000_000, 80_000), "vertices, and the limit"),
}


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("options", [(), ("--object", "Any")], ids=["directly", "through Blender"])
def test_a_false_count_is_named(avaport, tmp_path, name, options):
    data, words = CASES[name]
    (tmp_path / name).write_bytes(data)
    result = avaport("convert", tmp_path / name, "-o", tmp_path / "a.glb", *options)
    assert result.returncode == 1 and words in result.stderr


def test_collada_is_checked_for_blenders_importer(avaport, tmp_path):
    (tmp_path / "a.dae").write_bytes(FALSE_COLLADA)
    assert not avaport("convert", "a.dae", "-o", "a.glb", cwd=tmp_path).returncode
    assert "states a count of" in avaport("verify", "a.dae", "a.glb", cwd=tmp_path).stderr


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_true_counts_pass(tmp_path, line_end):
    text = PLY.format("ascii", 3, "comment element of style\n" + FACES.format(1)) + TRIANGLE
    (tmp_path / "a.ply").write_bytes(text.rstrip().replace("\n", line_end).encode())
    assert api.convert(tmp_path / "a.ply", tmp_path / "a.glb").contents["triangles"] == 1


def test_an_obj_with_too_many_vertices_is_refused(tmp_path):
    (tmp_path / "a.obj").write_bytes(b"#\n" + b"v 0 0 0\n" * 2_000_001)
    with pytest.raises(api.AvaportError, match="2,000,001 vertices"):
        claims.check_mesh(tmp_path / "a.obj")
