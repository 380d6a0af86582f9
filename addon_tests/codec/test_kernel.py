import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import wasmtime

from addon_tests.support.avatars import everything, packed, unpacked, worm
from addon_tests.support.outside import PLAYER
from avatar_addon.codec.versions import STREAM_SETS
from avatar_addon.core import limits
from avatar_addon.core.errors import DamagedFileError
from avatar_addon.formats.mp4 import avatar_file
from avatar_addon.kernel import building, host

PACKED = avatar_file.pack(everything(), 1)


def test_the_kernel_can_reach_nothing_outside_its_memory():
    engine, module = host.compiled()
    assert not module.imports and not wasmtime.Module(engine, (PLAYER / "decoder/kernel.wasm").read_bytes()).imports


@pytest.mark.parametrize("source", [building.BINARY.parent / "base/faults.h", PLAYER / "decoder/limits.js"])
def test_every_host_has_the_same_limits(source):
    stated = re.findall(r"""(\w+)(?:\{| = limit\()"(.+)", ([\d'_]+)""", source.read_text())
    assert len(stated) >= 9
    for name, what, most in stated:
        assert getattr(limits, name) == limits.Limit(what, int(most.replace("'", "")))


@pytest.mark.parametrize("stream", PACKED.streams.geometry)
def test_a_stream_with_bytes_left_over_is_refused(stream):
    geometry = PACKED.streams.geometry | {stream: PACKED.streams.geometry[stream] + bytes(range(1, 40))}
    with pytest.raises(DamagedFileError):
        STREAM_SETS[2].decode(replace(PACKED.streams, geometry=geometry), PACKED.graph.outline, lambda _: None)


def test_uvs_that_point_into_a_palette_cost_a_few_bits_a_face_and_come_back():
    source, random = worm(sides=24, rings=24), np.random.default_rng(0)
    (mesh,), palette = source.meshes, random.random((6, 2))
    uvs = palette[random.integers(6, size=len(mesh.sizes))][mesh.polygons.faces]
    source = replace(source, meshes=(replace(mesh, uv_maps={"UVMap": uvs}),))
    data = avatar_file.pack(source, 1).write()
    assert 8 * avatar_file.parts(data)["corners"] < 12 * len(mesh.sizes)
    found = unpacked(data).meshes[0].uv_maps["UVMap"]
    nearest = np.abs(found[:, None] - palette).max(axis=2)
    assert nearest.min(axis=1).max() < 1e-3
    assert sorted(nearest.argmin(axis=1)) == sorted(np.abs(uvs[:, None] - palette).max(axis=2).argmin(axis=1))


def test_blender_is_not_started_between_mp4_glb_and_vrm(sample, tmp_path):
    (tmp_path / "a.mp4").write_bytes(packed(sample))
    script = """import sys; from avatar_addon import cli
for pair in ("a.mp4 b.glb", "b.glb c.vrm --author Me", "c.vrm d.mp4"):
    source, *target = pair.split()
    assert cli.main(["convert", f"{sys.argv[1]}/{source}", "-o", f"{sys.argv[1]}/{target[0]}", *target[1:]]) == 0
assert "bpy" not in sys.modules"""
    subprocess.run([sys.executable, "-c", script, tmp_path], cwd=PLAYER.parents[1], check=True)
