"""Every command that writes, in a folder full of the user's files, and with markers planted wherever one could leak."""

import base64
import lzma
import re
import shlex
import shutil
import sys
import tempfile
import zlib
from contextlib import suppress
from dataclasses import replace
from io import BytesIO
from pathlib import Path

import numpy as np
import pytest
import zstandard

from addon_tests.support import scans
from addon_tests.support.avatars import collada_files, packed, worm
from addon_tests.support.photos import MARKER, photo
from avatar_addon import api
from avatar_addon.cli import arguments
from avatar_addon.core.extras import has_extra
from avatar_addon.formats import wav
from avatar_addon.formats.mp4 import container
from avatar_addon.formats.mp4.boxes import box
from avatar_addon.jobs.pipeline import registry
from avatar_addon.model.material import Image, Map

ONLY_READ = {"verify", "info", "check"}
OWNS_ITS_FOLDER = {"serve"}
"""Its files have random names, in a library that the user has given to it."""
HOLIDAY_VIDEO = box("ftyp", b"isom\0\0\2\0isomavc1") + box("mdat", b"a day at the sea") + box("moov")
slow = pytest.mark.slow
windows = pytest.mark.windows
WRITERS = [
    pytest.param("convert IN/worm.mp4 -o a.mp4 --lods 2 --textures keep", marks=windows),
    pytest.param("convert IN/worm.mp4 -o a.glb --lods 2", marks=windows),
    pytest.param("convert IN/worm.mp4 -o a.fbx", marks=windows),
    pytest.param("convert IN/worm.mp4 -o a.blend", marks=windows),
    "convert IN/worm.dae -o a.dae --lods 2",
    "convert IN/worm.mp4 -o a.x3d",
    "convert IN/worm.mp4 -o a.bvh",
    pytest.param("convert IN/person.mp4 -o a.vrm", marks=windows),
    "convert IN/person.mp4 -o a.vrma",
    pytest.param("pack IN/worm.dae -o a.mp4", marks=windows),
    pytest.param("unpack IN/scene.mp4 -o a.dae", marks=windows),
    "sprites IN/worm.mp4 -o a.png --size 8 --count 1 --directions 4",
    "view IN/worm.mp4 --save .",
    "render IN/message.toml -o a.blend",
    "render IN/message.toml -o a.mp4",
    *(
        pytest.param(command, marks=slow)
        for command in (
            "batch IN/library -o . --lods 2 --textures keep",
            "batch IN/library -o . --format dae",
            "demo -o .",
            "teleport IN/person.mp4 --to vrchat -o a.fbx",
            "retarget IN/person.mp4 --onto IN/person.mp4 -o a.mp4 --lods 2",
            "mix IN/person.mp4 --play Wave -o a.dae",
            "rig IN/person.mp4 -o a.mp4 --lods 2",
            "dress IN/person.mp4 IN/shirt.mp4 -o a.dae",
            "create --seed 1 -o a.dae",
            "speak IN/person.mp4 --text Hello -o a.mp4",
            "scan IN/scans -o a.dae",
        )
    ),
]
EXTRAS = {"speak": "speech", "scan": "scan"}


def with_photo(avatar):
    """Unity's maps go beside an FBX where there is a map of roughness."""
    image = Image(f"/home/{MARKER}/photo.jpg", photo("JPEG"), "image/jpeg", (48, 32))
    first = replace(avatar.materials[0], maps={"colour": Map(0), "roughness": Map(0, "g")})
    return replace(avatar, images=(image, *avatar.images[1:]), materials=(first, *avatar.materials[1:]))


@pytest.fixture(scope="module")
def inputs(tmp_path_factory, sample):
    folder = tmp_path_factory.mktemp(f"{MARKER} in")
    person = with_photo(sample.with_clips(sample.clips[0]))
    text, images = collada_files(with_photo(worm()), "worm")
    torso = person.meshes[0]
    is_torso = np.abs(torso.positions[torso.corners[torso.polygons.starts], 2] - 1.15) < 0.1
    shirt = replace(person.with_clips(), meshes=(torso.with_faces(np.flatnonzero(is_torso)),))
    contents = {
        "worm.mp4": packed(with_photo(worm())),
        "person.mp4": packed(person),
        "shirt.mp4": packed(shirt),
        "worm.dae": text.replace(MARKER.encode(), b"someone"),
        **images,
        "beach.jpg": photo("JPEG", seed=1),
        "hum.wav": wav.encode(np.sin(np.arange(4000) / 9), 8000).replace(b"Avaport", MARKER.encode()),
        "message.toml": b'avatar = "worm.mp4"\nbackground = "beach.jpg"\nsound = "hum.wav"\n'
        b"width = 32\nheight = 32\nfps = 4\n[[clip]]\nseconds = 0.5\n",
        "library/worm.mp4": packed(with_photo(worm())),
        "library/deep/broken.glb": b"junk",
    }
    for name, data in contents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    api.pack(folder / "worm.dae", folder / "scene.mp4")
    return folder


@pytest.fixture
def run(avaport, inputs, sample, tmp_path, monkeypatch):
    """Runs a row of the table in a folder, and says whether it did its job."""
    private = tmp_path / f"{MARKER} home"
    private.mkdir()
    for name in ("TMPDIR", "TEMP", "TMP"):
        monkeypatch.setenv(name, str(private))
    monkeypatch.setattr(tempfile, "tempdir", str(private))

    def has_worked(command, folder):
        words = [word.replace("IN/", f"{inputs}/") for word in shlex.split(command)]
        if words[0] in EXTRAS and not has_extra(EXTRAS[words[0]]):
            pytest.skip(f"the extra {EXTRAS[words[0]]} is not installed")
        if words[0] == "scan" and not (inputs / "scans").exists():
            (inputs / "scans").mkdir()
            scans.save(scans.frames_of(scans.standing(sample), 8), inputs / "scans")
        folder.mkdir(exist_ok=True)
        result = avaport(*words, cwd=folder)
        errors = [line for line in result.stderr.splitlines() if line.startswith("error") and "broken" not in line]
        assert all("--force" in line for line in errors), result.stderr
        return not errors

    return has_worked


def contents_of(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def plain_forms(data):
    """The bytes, and all that lies compressed or encoded inside them."""
    yield data
    if data.startswith(b"\x28\xb5\x2f\xfd"):
        yield zstandard.ZstdDecompressor().stream_reader(BytesIO(data), read_across_frames=True).read()
    for text in re.findall(rb"base64,([\w+/=]+)", data):
        yield base64.b64decode(text)
    if data[4:8] == b"ftyp" and (first := container.read(data).items.get(1)):
        with suppress(zlib.error):
            yield zlib.decompress(first, 31)
        with suppress(lzma.LZMAError):
            yield lzma.LZMADecompressor(lzma.FORMAT_ALONE).decompress(first[13:])


def test_the_table_has_every_command_and_every_format():
    rows = [shlex.split(row if isinstance(row, str) else row.values[0]) for row in WRITERS]
    assert {row[0] for row in rows} == set(arguments.command_names()) - ONLY_READ - OWNS_ITS_FOLDER
    assert {Path(row[3]).suffix for row in rows if row[0] == "convert"} == set(registry.WRITTEN)


def test_only_the_rule_and_the_ledger_reach_the_disk_through_drafts():
    package = Path(api.__file__).parent
    users = [path for path in package.glob("**/*.py") if "drafts.writing(" in path.read_text("utf-8")]
    assert sorted(path.name for path in users) == ["destination.py", "ledger.py"]


@pytest.mark.parametrize("command", WRITERS)
def test_nothing_is_lost_and_nothing_leaks(command, run, inputs, tmp_path):
    before = contents_of(inputs)
    clean = tmp_path / f"{MARKER} out"
    assert run(command, clean)
    written = contents_of(clean)
    secrets = (MARKER, f"{Path.home()}/", str(Path.home() / "Documents"))
    leaks = {
        (name, secret)
        for name, data in written.items()
        for form in plain_forms(data)
        for secret in secrets
        if secret.encode() in form
    }
    assert not leaks

    named = shlex.split(command.partition(" -o ")[2] or ".")[0]
    unnamed = [name for name in written if name != named and not name.startswith(".") and ".mpegv." not in name]
    if not named.endswith(".blend"):
        assert run(command, clean), "it replaces its own files"
        assert contents_of(clean).keys() == written.keys()

    # Each file that nobody named, once as a stranger's and once as ours that has been edited.
    trials = [(tmp_path / "strangers", dict.fromkeys(unnamed, HOLIDAY_VIDEO))]
    if named.endswith(".blend"):
        (clean / named).unlink()
    trials.append((clean, {name: written[name] + b"edited" for name in unnamed[-1:]}))
    if named.endswith((".mp4", ".blend")):
        trials.append((tmp_path / "video", {named: HOLIDAY_VIDEO}))
    for folder, users in (trial for trial in trials if trial[1]):
        for name, data in users.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(data)
        found = contents_of(folder)
        has_worked = run(command, folder)
        left = contents_of(folder)
        assert users.items() <= left.items()
        assert has_worked or left == found, "it stops before it writes anything"
    assert before.items() <= contents_of(inputs).items()


def test_each_kind_of_mp4_is_replaced_only_by_its_like(run, tmp_path):
    commands = ("convert IN/worm.mp4", "pack IN/worm.dae", "render IN/message.toml")
    for number, first in enumerate(commands):
        folder = tmp_path / str(number)
        assert run(f"{first} -o a.mp4", folder)
        assert [run(f"{second} -o a.mp4", folder) for second in commands] == [each == first for each in commands]
    assert run("convert IN/worm.mp4 -o a.mp4 --force", folder)


@windows
def test_an_inputs_own_texture_is_not_shrunk(run, tmp_path):
    assert run("convert IN/worm.mp4 -o fox.dae", tmp_path)
    (tmp_path / "fox.dae").rename(tmp_path / "kept.dae")
    (texture,) = tmp_path.glob("fox_dae_*")
    before = texture.read_bytes()
    texture_of_the_result = texture.with_stem("fox_dae_0_2")
    for _ in range(2):
        assert run("convert kept.dae -o fox.dae --texture-size 16 --textures jpeg", tmp_path)
        assert texture.read_bytes() == before and sorted(tmp_path.glob("fox_dae_*")) == [texture, texture_of_the_result]
        assert texture_of_the_result.name in (tmp_path / "fox.dae").read_text("utf-8")


def test_a_named_output_that_belongs_to_the_input_is_refused(run, inputs, tmp_path):
    for path in inputs.glob("worm[._][d0]*"):
        shutil.copy(path, tmp_path)
    assert not run("sprites worm.dae -o worm_0.png --size 8 --count 1", tmp_path)
    assert (tmp_path / "worm_0.png").read_bytes() == (inputs / "worm_0.png").read_bytes()


@pytest.mark.applies_if(sys.platform != "win32", reason="links take a privilege there")
def test_a_blend_is_known_behind_a_link(run, tmp_path):
    (tmp_path / "work.blend").write_bytes(b"mine")
    (tmp_path / "link.glb").symlink_to("work.blend")
    assert not run("convert IN/worm.mp4 -o link.glb", tmp_path)


def test_a_batch_puts_no_result_among_its_inputs(avaport, inputs, tmp_path):
    (tmp_path / "p/src/src").mkdir(parents=True)
    for name in ("p/src/a.mp4", "p/src/src/a.mp4"):
        shutil.copy(inputs / "worm.mp4", tmp_path / name)
    before = contents_of(tmp_path)
    result = avaport("batch", "p/src", "-o", "p", "--force", cwd=tmp_path)
    assert result.returncode == 2 and "among the inputs" in result.stderr and contents_of(tmp_path) == before


def test_a_batch_goes_round_a_strangers_file_and_keeps_to_the_new_name(inputs, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "out").mkdir()
    shutil.copy(inputs / "worm.mp4", tmp_path / "in")
    (tmp_path / "out/worm.bvh").write_bytes(b"mine")
    for state in ("converted", "unchanged"):
        report = api.batch(tmp_path / "in", tmp_path / "out", format="bvh")
        assert report.contents[state] == 1 and '"worm_.bvh"' in report.warnings[0]
    assert (tmp_path / "out/worm.bvh").read_bytes() == b"mine"


def test_a_yes_in_the_file_browser_is_for_that_file_alone(scene, inputs, tmp_path):
    from avatar_addon.core import steps
    from avatar_addon.core.options import Settings
    from avatar_addon.jobs.scene.open_scene import export_scene

    api.import_avatar(inputs / "worm.mp4")
    for name in ("a.blend", "a_lod1.blend"):
        (tmp_path / name).write_bytes(b"mine")
    with pytest.raises(api.AvaportError, match="a_lod1"):
        steps.run(export_scene(api.Report(), Settings(lods=2), tmp_path / "a.blend", is_confirmed=True))
    steps.run(export_scene(api.Report(), Settings(), tmp_path / "a.blend", is_confirmed=True))
    assert [(tmp_path / name).read_bytes() == b"mine" for name in ("a.blend", "a_lod1.blend")] == [False, True]


def test_a_messages_blend_finds_its_background_and_holds_its_sound(run, tmp_path):
    import bpy

    from avatar_addon.blender import compat

    assert run("render IN/message.toml -o a.blend", tmp_path / "first")
    (tmp_path / "first").rename(tmp_path / "moved")
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "moved/a.blend"))
    strip = compat.strips(bpy.data.scenes["Video"])["Background"]
    assert Path(bpy.path.abspath(strip.directory), strip.elements[0].filename).is_file()
    assert [sound.packed_file.size > 8000 for sound in bpy.data.sounds] == [True]


@pytest.mark.applies_if(sys.platform != "win32", reason="there Blender asks the system for the home folder")
@slow
def test_a_blend_does_not_hold_the_home_folder(avaport_process, inputs, tmp_path, monkeypatch):
    (tmp_path / MARKER).mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / MARKER))
    result = avaport_process("convert", inputs / "worm.mp4", "-o", tmp_path / "a.blend")
    assert result.returncode == 0
    assert not any(MARKER.encode() in form for form in plain_forms((tmp_path / "a.blend").read_bytes()))
