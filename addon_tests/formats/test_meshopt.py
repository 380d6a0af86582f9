"""Version 1 of the vertex codec and the colour filter, against meshoptimizer's own coders."""

import json
import subprocess

import numpy as np
import pytest

from addon_tests.support.outside import PLAYER, needs_node
from avatar_addon.core.errors import DamagedFileError
from avatar_addon.formats.gltf import meshopt
from avatar_addon.formats.gltf.entries import Entry

pytestmark = needs_node

_CODE = """
import { readFileSync } from "node:fs";
import { MeshoptDecoder as decoder, MeshoptEncoder as encoder } from "meshoptimizer";
await Promise.all([encoder.ready, decoder.ready]);
const hex = (bytes) => Buffer.from(bytes).toString("hex");
const results = JSON.parse(readFileSync(0)).map(({ data, count, byteStride, filter, bits }) => {
  let rows = new Uint8Array(Buffer.from(data, "hex"));
  if (bits) rows = encoder.encodeFilterColor(new Float32Array(rows.buffer), count, byteStride, bits);
  const stored = encoder.encodeVertexBufferLevel(rows, count, byteStride, 3, 1);
  const decoded = new Uint8Array(count * byteStride);
  decoder.decodeGltfBuffer(decoded, count, byteStride, stored, "ATTRIBUTES", filter);
  return [hex(stored), hex(decoded)];
});
console.log(JSON.stringify(results));
"""


def view_of(rows, **more):
    return {"mode": "ATTRIBUTES", "count": len(rows), "byteStride": rows[0].nbytes, "data": rows.tobytes().hex()} | more


def coded(views):
    """Each view, its stream, and what meshoptimizer decodes that to."""
    command = ["node", "--input-type=module", "-e", _CODE]
    results = json.loads(subprocess.check_output(command, input=json.dumps(views).encode(), cwd=PLAYER))
    return [(Entry(view), *map(bytes.fromhex, pair)) for view, pair in zip(views, results, strict=True)]


def vertices(count):
    """Six channels, which between them call for every control, width of group and kind of difference."""
    random = np.random.default_rng(count)
    channels = [
        random.integers(0, 256, (count, 4)).astype("u1"),
        np.full((count, 4), 7, "u1"),
        (random.random((count, 4)) < 0.05).cumsum(axis=0).astype("u1"),
        random.integers(-6, 7, (count, 4)).cumsum(axis=0).astype("u1"),
        random.integers(-120, 121, (count, 2)).cumsum(axis=0).astype("<u2"),
        (random.integers(0, 256, (count, 1)) << 13).astype("<u4"),
    ]
    return np.hstack([channel.view("u1") for channel in channels])


@pytest.fixture(scope="module")
def streams():
    arrays = [vertices(1000), vertices(1), vertices(17), np.tile(vertices(300), 10), np.zeros((50_000, 4), "u1")]
    return coded([view_of(rows) for rows in arrays])


def test_version_1_is_decoded_exactly(streams):
    modes = streams[0][1][-6:]
    assert {mode & 15 for mode in modes} == {0, 1, 2} and max(modes) > 15
    for view, stored, wanted in streams:
        assert stored[0] == 0xA1 and meshopt.decode(stored, view) == wanted


def test_damage_is_named(streams):
    view, stored, _ = streams[0]
    for damaged in (stored[:-1], stored[:200], stored + b"\0", b"\xa2" + stored[1:], stored[:-1] + b"\x03"):
        with pytest.raises(DamagedFileError):
            meshopt.decode(damaged, view)


def test_colours_are_within_one_step_of_meshoptimizers():
    colours = np.random.default_rng(0).random((500, 4), np.float32)
    colours[:2] = [[0], [1]]
    sizes = [(4, 2), (4, 5), (4, 8), (8, 10), (8, 16)]
    views = [view_of(colours, filter="COLOR", byteStride=stride, bits=bits) for stride, bits in sizes]
    for view, stored, wanted in coded(views):
        kind = f"<u{view.size('byteStride') // 4}"
        found = np.frombuffer(meshopt.decode(stored, view), kind)
        assert np.abs(found.astype(int) - np.frombuffer(wanted, kind)).max() <= 1
