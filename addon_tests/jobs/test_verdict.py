"""The first line never states less than an outside measure finds, and `verify` does not trust our own readers."""

import json
import re
from dataclasses import replace

import bpy
import numpy as np
import pytest

from addon_tests.support import stock
from addon_tests.support.alive import alive
from addon_tests.support.avatars import packed, swaying, worm
from addon_tests.support.humanoids import figure
from avatar_addon.core.report import Report
from avatar_addon.formats.vrm import reading as vrm_reading
from avatar_addon.model.components.springs import Springs
from avatar_addon.model.merging import merged

HAS_COLLADA = "collada_import" in dir(bpy.ops.wm)
ENDINGS = [".mp4", ".glb", ".fbx", ".blend", ".bvh", ".x3d", *([".dae"] if HAS_COLLADA else [])]
FOR_CLIPS = ["--fps 7", "--fps 50", "--frames 30%", "--bones 2", "--tolerance 20", "--tolerance 0.1"]
FOR_MESHES = ["--triangles 30%", "--influences 1", "--join"]


def generated(seed):
    """A worm with one clip of wide turns, whose bones may also scale. Its frames may lie between whole ones."""
    random = np.random.default_rng(seed)
    avatar = worm(bones=int(random.integers(3, 6)), sides=8, rings=8)
    clip = swaying(avatar.skeleton, frames=int(random.integers(8, 14)), seed=seed, reach=random.uniform(0.3, 1.2))
    if seed % 3 == 0:
        growth = 1 + 0.2 * np.linspace(0, 1, len(clip.frames))
        clip = replace(clip, scales=clip.scales * growth[:, None, None])
    return avatar.with_clips(clip)


def stated_mm(result):
    assert result.returncode == 0, result.stderr
    return float(re.search(r"Off by at most ([\d.]+) mm", result.stdout.splitlines()[0])[1])


@pytest.mark.parametrize("seed", range(3 * len(ENDINGS)))
def test_stock_blender_never_finds_more_than_the_verdict_states(avaport, tmp_path, seed):
    avatar, ending, random = generated(seed), ENDINGS[seed % len(ENDINGS)], np.random.default_rng(seed)
    lap = seed // len(ENDINGS)
    options = [random.choice(FOR_CLIPS)] if lap else []
    if lap > 1 and ending != ".bvh":
        options.append(random.choice(FOR_MESHES))
    source, target = tmp_path / "source.blend", tmp_path / f"result{ending}"
    (tmp_path / "built.mp4").write_bytes(packed(avatar, 0.01))
    avaport("convert", tmp_path / "built.mp4", "-o", source)

    stated = stated_mm(avaport("convert", source, "-o", target, *" ".join(options).split()))
    if ending in {".mp4", ".x3d"}:  # Blender has no importer for them
        avaport("convert", target, "-o", target := tmp_path / "opened.blend", "--tolerance", 0.01)
    (clip,) = avatar.clips
    seconds = (clip.frames - clip.frames[0]) / avatar.fps
    states = [stock.states_of(path, seconds) for path in (source, target)]
    found = stock.gap(*states, 30 * avatar.mm, is_simplified="--triangles 30%" in options) / avatar.mm
    assert found <= stated
    assert stated <= 3 * found + 1.1, "a bound so loose tells nothing"


def test_what_a_source_has_been_through_is_not_counted_again(avaport, source, tmp_path):
    assert stated_mm(avaport("convert", source, "-o", tmp_path / "light.mp4", "--triangles", "20%")) > 5
    assert stated_mm(avaport("convert", tmp_path / "light.mp4", "-o", tmp_path / "again.glb")) <= 1


def test_a_vrm_counts_its_new_rest_pose(avaport, tmp_path, sample):
    (tmp_path / "level.mp4").write_bytes(packed(sample.with_clips(), 0.1))
    avaport("teleport", tmp_path / "level.mp4", "--to", "h-anim", "-o", tmp_path / "a.mp4")  # its arms hang
    report = json.loads(avaport("convert", tmp_path / "a.mp4", "-o", tmp_path / "a.vrm", "--json").stdout)
    (change,) = (change for change in report["changes"] if change["kind"] == "rest_pose")
    assert 0.5 < change["error_mm"] <= float(re.search(r"at most ([\d.]+)", report["verdict"])[1])
    assert report["verdict"].endswith("apart from what was meant to change (rest pose).")


@pytest.mark.parametrize("ending", [*ENDINGS, ".vrm"])
def test_verify_takes_every_format_and_tells_a_moved_avatar(avaport, tmp_path, ending):
    avatar = figure() if ending == ".vrm" else worm(frames=5)
    rest = avatar.skeleton.rest.copy()
    rest[1, 0, 3] += 0.02
    meshes = tuple(replace(mesh, positions=mesh.positions * (1, 1.2, 1)) for mesh in avatar.meshes)
    moved = replace(avatar, skeleton=replace(avatar.skeleton, rest=rest), meshes=meshes)
    for name, each in (("same", avatar), ("moved", moved)):
        (tmp_path / f"{name}_built.mp4").write_bytes(packed(each, 0.01))
        avaport("convert", tmp_path / f"{name}_built.mp4", "-o", tmp_path / f"{name}{ending}")
    avaport("convert", tmp_path / "same_built.mp4", "-o", tmp_path / "source.glb")
    same, other = (
        avaport("verify", tmp_path / "source.glb", tmp_path / f"{name}{ending}") for name in ("same", "moved")
    )
    assert (same.returncode, same.stderr) == (0, "")
    assert other.returncode == 1 and "from its source" in other.stderr


def test_verify_finds_a_fault_of_our_own_reader(avaport, source, tmp_path, monkeypatch):
    avaport("convert", source, "-o", tmp_path / "a.glb")
    decode = vrm_reading.decode

    def swollen(*arguments):
        avatar = decode(*arguments)
        return replace(avatar, meshes=tuple(replace(mesh, positions=1.02 * mesh.positions) for mesh in avatar.meshes))

    monkeypatch.setattr(vrm_reading, "decode", swollen)
    avaport("convert", tmp_path / "a.glb", "-o", tmp_path / "b.mp4")
    assert avaport("verify", tmp_path / "a.glb", tmp_path / "b.mp4").returncode == 1


def test_verify_says_what_it_could_not_check(avaport, source, tmp_path):
    avaport("convert", source, "-o", tmp_path / "a.x3d")
    avaport("convert", tmp_path / "a.x3d", "-o", tmp_path / "b.mp4")
    result = avaport("verify", tmp_path / "a.x3d", tmp_path / "b.mp4")
    assert result.returncode == 0 and "Blender has no importer for X3D" in result.stderr


def test_a_vrm_keeps_its_springs_under_object_and_protect(avaport, tmp_path):
    (tmp_path / "a.mp4").write_bytes(packed(alive()))
    avaport("convert", tmp_path / "a.mp4", "-o", tmp_path / "a.vrm")
    options = ["--object", "Body", "--protect", "head", "--triangles", "90%"]
    assert not avaport("convert", tmp_path / "a.vrm", "-o", tmp_path / "b.vrm", *options).returncode
    path = tmp_path / "b.vrm"
    assert vrm_reading.decode(path.read_bytes(), path, Report()).component(Springs).chains


@pytest.mark.parametrize("ending", [".glb", ".dae"])
def test_one_of_two_characters_is_chosen_by_name(avaport, tmp_path, ending):
    small = worm(bones=2, rings=4)
    small = replace(small, meshes=(replace(small.meshes[0], name="Small"),))
    (tmp_path / "two.mp4").write_bytes(packed(merged(worm(), small)))
    avaport("convert", tmp_path / "two.mp4", "-o", tmp_path / f"two{ending}")
    result = avaport("convert", tmp_path / f"two{ending}", "-o", tmp_path / "one.mp4", "--object", "Small", "--json")
    contents = json.loads(result.stdout)["contents"]
    assert (contents["bones"], contents["triangles"]) == (2, small.triangle_count)
    unknown = avaport("convert", tmp_path / f"two{ending}", "-o", tmp_path / "one.mp4", "--object", "Nobody")
    assert unknown.returncode == 1 and 'No object is named "Nobody"' in unknown.stderr
