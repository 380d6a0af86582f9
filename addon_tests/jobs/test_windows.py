"""What Windows users have. Most of it runs on every system, and CI also runs it under Wine."""

import ast
import io
import json
import mimetypes
import os
import sys
from dataclasses import replace
from pathlib import Path, PureWindowsPath

import numpy as np
import pytest

from addon_tests.support.avatars import collada_files, mesh_of, packed, picture, unpacked, worm
from avatar_addon import api
from avatar_addon.cli.terminal import Terminal
from avatar_addon.core import drafts, paths
from avatar_addon.formats.scenes import packing
from avatar_addon.geometry.arrays import pair_keys, pairs_of
from avatar_addon.model.material import Map, Material

pytestmark = pytest.mark.windows
only_on_windows = pytest.mark.applies_if(sys.platform == "win32", reason="other systems allow this")
PACKAGE = Path(api.__file__).parent
LONGEST_PLAIN_PATH = 259
_paths_seen = None


def _note_path(event, arguments):
    if _paths_seen is not None and event in {"open", "os.mkdir", "os.rename", "os.scandir", "os.listdir", "os.remove"}:
        _paths_seen.extend(os.fspath(each) for each in arguments[:2] if isinstance(each, str | Path))


sys.addaudithook(_note_path)


def test_pairs_of_32_bit_indices_do_not_overflow():
    high, low = np.array([2_000_000, 0], np.int32), np.array([7, 2**31 - 1], np.int32)
    keys = pair_keys(high, low)
    assert keys[0] > keys[1] and np.array_equal(pairs_of(keys), [high, low])


def test_no_other_code_shifts_indices_into_keys():
    shifts = [
        f"{path.name}:{node.lineno}"
        for path in PACKAGE.glob("**/*.py")
        if "node_modules" not in path.parts
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.LShift) and not isinstance(node.left, ast.Constant)
        if isinstance(node.right, ast.Constant) and node.right.value >= 31
    ]
    assert not shifts


@pytest.mark.slow
def test_more_vertices_than_the_root_of_2_to_the_31_are_adapted_and_coded(avaport, tmp_path):
    """A product of two indices overflows from 46,341 on."""
    dense = worm(sides=160, rings=320, frames=3)
    far = replace(dense.meshes[0], name="Far", shape_keys=())
    small = mesh_of([(1, 0, 0), (1, 1, 0), (1, 0, 1)], [(0, 1, 2)], "Flag")
    (tmp_path / "a.mp4").write_bytes(packed(replace(dense, meshes=(far, small), clips=())))
    assert len(far.positions) > 46_341
    assert not avaport("convert", "a.mp4", "-o", "a.x3d", cwd=tmp_path).returncode
    assert not avaport("convert", "a.x3d", "-o", "b.mp4", "--triangles", "40%", cwd=tmp_path).returncode
    result = unpacked((tmp_path / "b.mp4").read_bytes())
    assert result.triangle_count == pytest.approx(0.4 * far.triangle_count, rel=0.01)
    assert [mesh.triangle_count for mesh in result.meshes][1:] == [1] and result.changes[-1].error_mm < 2


@pytest.mark.slow
def test_the_sample_is_adapted_joined_and_verified(avaport, sample, tmp_path):
    (tmp_path / "a.mp4").write_bytes(packed(sample.with_clips(sample.clips[0])))
    options = "--triangles", "40%", "--join", "--materials", "1", "--json"
    contents = json.loads(avaport("convert", "a.mp4", "-o", "b.mp4", *options, cwd=tmp_path).stdout)["contents"]
    assert (contents["meshes"], contents["materials"]) == (1, 1) and contents[
        "triangles"
    ] <= 0.4 * sample.triangle_count
    assert avaport("verify", "a.mp4", "b.mp4", cwd=tmp_path).returncode == 0


@pytest.mark.parametrize(
    "folder",
    ["My Avatars (2) & more", "アバター/Аватары/صور", "/".join(["a long name " * 4 + "ends"] * 6)],
    ids=["spaces", "scripts", "long"],
)
def test_awkward_folders(avaport, worm_bytes, tmp_path, folder):
    global _paths_seen
    place = tmp_path / folder
    paths.unlimited(place).mkdir(parents=True)
    paths.unlimited(place / "ヒーロー 1.mp4").write_bytes(worm_bytes)
    _paths_seen = seen = []
    try:
        for ending in (".blend", ".fbx", ".dae", ".glb"):
            there = avaport("convert", place / "ヒーロー 1.mp4", "-o", place / f"ü{ending}", "--json")
            assert next(iter(json.loads(there.stdout)["files"])) == str(place / f"ü{ending}"), there.stderr
            back = avaport("convert", place / f"ü{ending}", "-o", place / "back" / "ü.mp4", "--json")
            assert json.loads(back.stdout)["contents"]["textures"] == 1, back.stderr
    finally:
        _paths_seen = None
    if sys.platform == "win32":  # Wine has no limit on the length, so the form of each path is checked
        assert not [path for path in seen if len(path) > LONGEST_PLAIN_PATH and not path.startswith("\\\\?\\")]


def test_a_batch_with_two_workers_and_deep_folders(worm_bytes, tmp_path):
    names = ["a.mp4", "Übung/b c.mp4", "/".join(["deep " * 10 + "down"] * 5) + "/c.mp4"]
    for name in names:
        path = paths.unlimited(tmp_path / "in" / name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(worm_bytes)
    assert api.batch(tmp_path / "in", tmp_path / "out", jobs=2, verify=True).contents["converted"] == 3
    rows = json.loads((tmp_path / "out/avaport-report.json").read_bytes())["files"]
    assert sorted(next(iter(row["files"])) for row in rows) == sorted(names)
    assert api.batch(tmp_path / "in", tmp_path / "out", jobs=2).contents["unchanged"] == 3


@pytest.mark.parametrize("held", ["a.mp4", "a.mpegv.xml"])
def test_an_output_that_another_program_holds_open_leaves_all_as_it_was(avaport, source, tmp_path, monkeypatch, held):
    folder = tmp_path / "out"
    assert not avaport("convert", source, "-o", folder / "a.mp4").returncode
    before = {path: path.read_bytes() for path in folder.iterdir()}
    source.write_bytes(packed(worm(bones=4)))
    if sys.platform != "win32":
        move = Path.replace

        def refuse_one(draft, place):
            if place.name == held:
                raise PermissionError(13, "Access is denied")
            return move(draft, place)

        monkeypatch.setattr(Path, "replace", refuse_one)
    with (folder / held).open("rb"):
        result = avaport("convert", source, "-o", folder / "a.mp4")
    assert result.returncode == 1 and f'{held}" cannot be replaced' in result.stderr and "Close" in result.stderr
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


@only_on_windows
def test_an_input_is_known_in_any_case(avaport, source):
    assert "is an input" in avaport("convert", source, "-o", source.with_name(source.name.upper())).stderr


def test_its_own_files_are_known_in_any_case(avaport, source, tmp_path):
    for name, triangles in (("Hero.glb", "90%"), ("hero.glb", "80%"), ("Hero.glb", "70%")):
        assert not avaport("convert", source, "-o", tmp_path / name, "--lods", "2", "--triangles", triangles).returncode


def test_two_images_that_differ_only_by_case_are_both_written_or_neither(avaport, tmp_path):
    scene = packing.Scene(b"<a/>", {"maps/Skin.png": b"first", "Maps/skin.png": b"second"})
    (tmp_path / "a.mp4").write_bytes(packing.pack(scene, "a"))
    result = avaport("unpack", "a.mp4", "-o", "out/a.xml", cwd=tmp_path)
    if (tmp_path / "A.MP4").exists():
        assert "capitals" in result.stderr and not (tmp_path / "out").exists()
    else:
        assert {name: (tmp_path / "out" / name).read_bytes() for name in scene.images} == scene.images


def test_a_texture_is_found_in_another_case_and_behind_backslashes(tmp_path):
    text, images = collada_files(worm())
    (tmp_path / "a.dae").write_bytes(text.replace(b"a_0.png", rb"MAPS\A_0.PNG"))
    (tmp_path / "maps").mkdir()
    (tmp_path / "maps/a_0.png").write_bytes(images["a_0.png"])
    assert api.convert(tmp_path / "a.dae", tmp_path / "a.glb").contents["textures"] == 1


@pytest.mark.parametrize("ending", [".blend", ".fbx", ".dae", ".x3d"])
def test_clips_and_images_named_as_devices_or_alike_but_for_case(avaport, tmp_path, ending):
    import bpy

    names = ("CON", "con", "nul.png")
    images = tuple(picture(name, seed=seed) for seed, name in enumerate(names))
    material = Material("AUX", emission=(1, 1, 1), maps={"colour": Map(0), "emission": Map(1), "normal": Map(2)})
    avatar = replace(worm(), images=images, materials=(material,), clips=(replace(worm().clips[0], name="CON"),))
    (tmp_path / "in.mp4").write_bytes(packed(avatar))
    assert not avaport("convert", "in.mp4", "-o", f"a{ending}", cwd=tmp_path).returncode
    report = json.loads(avaport("convert", f"a{ending}", "-o", "b.mp4", "--json", cwd=tmp_path).stdout)
    assert report["contents"]["textures"] == 3 and any(name.endswith("CON") for name in report["clips"])
    if ending == ".blend":
        unpacked_to = [PureWindowsPath(image.filepath.removeprefix("//")) for image in bpy.data.images]
        assert len(set(unpacked_to)) == 3 and not any(path.is_reserved() for path in unpacked_to)


@only_on_windows
@pytest.mark.parametrize("name", ["CON.glb", "nul.mp4", "aux/a.glb", "a:b.glb", "what?.glb"])
def test_a_name_that_windows_cannot_have_is_refused(avaport, source, tmp_path, name):
    result = avaport("convert", source, "-o", f"{tmp_path}/out/{name}")
    assert "Windows cannot have" in result.stderr and not (tmp_path / "out").exists()


@only_on_windows
def test_drafts_lie_in_a_folder_with_the_rights_of_the_one_above(tmp_path, monkeypatch):
    """Python gives a folder of mode 0o700 an ACL for its owner alone."""
    modes = []
    make = os.mkdir
    monkeypatch.setattr(os, "mkdir", lambda path, mode=0o777: (modes.append(mode), make(path, mode)))
    with drafts.writing(tmp_path) as unplaced:
        unplaced.write(tmp_path / "a", b"a")
    assert set(modes) == {0o777}


@only_on_windows
def test_blender_can_print_while_a_consoles_descriptors_point_elsewhere(monkeypatch):
    class Console(io.StringIO):
        encoding = "utf-8"

        def write(self, _text):
            raise OSError("The handle is invalid")

    monkeypatch.setattr(sys, "stdout", console := Console())
    with Terminal(as_json=False, verbose=False, last=False):
        print("FBX export starting... ヒーロー")
    assert sys.stdout is console


def test_the_service_does_not_ask_the_registry_what_a_script_is(tmp_path):
    routes = pytest.importorskip("avatar_addon.server.routes", exc_type=ImportError)
    from avatar_addon.server.store import Store

    mimetypes.add_type("text/plain", ".js")
    routes.application(Store(tmp_path), None, is_private=True)
    assert mimetypes.guess_type("a.js")[0] == "text/javascript"


def test_a_humanoid_is_rigged_and_becomes_a_vrm(avaport, sample, tmp_path):
    (tmp_path / "in.mp4").write_bytes(packed(sample.with_clips()))
    assert not avaport("rig", "in.mp4", "-o", "a.vrm", cwd=tmp_path).returncode
    contents = json.loads(avaport("check", "a.vrm", "--json", cwd=tmp_path).stdout)["contents"]
    assert contents["bones"] >= 17 and contents["triangles"] == sample.triangle_count


@pytest.mark.parametrize(
    ("message", "shared"),
    [
        (r'"C:\Users\Jo Ann\a b.png" does not exist', '"a b.png" does not exist'),
        ("""No such file: '/home/jo/a.png' and "/home/o'b/c.png".""", """No such file: 'a.png' and "c.png"."""),
        ('"Arm/L" and "Leg/R" are 1/2 as long', '"Arm/L" and "Leg/R" are 1/2 as long'),
    ],
)
def test_messages_lose_their_folders(message, shared):
    assert paths.without_folders(message) == shared
