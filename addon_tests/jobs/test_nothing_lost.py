"""Full disks, interrupts, and files that were there before."""

import json
import os
import re
import signal
import stat
import subprocess
import sys
from contextlib import contextmanager
from functools import partial

import numpy as np
import pytest

from addon_tests.support.avatars import packed, picture, worm
from avatar_addon.blender.failures import explained
from avatar_addon.core import drafts
from avatar_addon.formats.wholeness import blend_is_whole, picture_is_whole
from avatar_addon.jobs.pipeline import registry
from avatar_addon.jobs.pipeline.sidecars import read_sidecar
from avatar_addon.model import pictures
from avatar_addon.model.edits import transform

needs_posix = pytest.mark.applies_if(sys.platform != "win32", reason="Windows has no such modes, links and signals")


@contextmanager
def files_no_longer_than(size):
    resource = pytest.importorskip("resource")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def fail_everywhere(avaport, target, *command):
    """At each point the run either fails and changes nothing, or was not held back by the limit."""
    assert not avaport(*command, "-o", target, "--force").returncode
    size, outcomes = target.stat().st_size, []
    for limit in (1500, size // 4, size // 2, size * 9 // 10, size - 600, size - 40, size - 8, size - 1):
        before = files_in(target.parent)
        with files_no_longer_than(max(1500, limit)):
            result = avaport(*command, "-o", target, "--force")
        outcomes.append(result.returncode)
        if result.returncode:
            assert files_in(target.parent) == before
            assert "unexpectedly" not in result.stderr
        else:  # a .blend holds addresses, so its length varies a little
            assert target.suffix == ".blend" and not avaport("check", target).returncode
    assert outcomes[:4] == [1] * 4


@pytest.mark.parametrize(
    "ending", [e if e == ".blend" else pytest.param(e, marks=pytest.mark.slow) for e in registry.WRITTEN]
)
def test_each_writer_on_a_full_disk(avaport, sample, tmp_path, ending):
    (tmp_path / "in.mp4").write_bytes(packed(sample.with_clips(sample.clips[0])))
    fail_everywhere(avaport, tmp_path / "out" / f"a{ending}", "convert", tmp_path / "in.mp4")


@pytest.mark.slow
@pytest.mark.parametrize("ending", [".mp4", ".blend"])
def test_a_rendered_message_on_a_full_disk(avaport, source, tmp_path, ending):
    (tmp_path / "a.toml").write_text(
        f'avatar = "{source.name}"\nwidth = 64\nheight = 64\nfps = 12\n[[clip]]\nseconds = 3\n', "utf-8"
    )
    fail_everywhere(avaport, tmp_path / "out" / f"a{ending}", "render", tmp_path / "a.toml")


@pytest.mark.slow
def test_a_preview_is_never_blank(avaport, source, tmp_path):
    with files_no_longer_than(3000):
        result = avaport("convert", source, "-o", tmp_path / "a.mp4", "--preview")
    assert result.returncode == 1 and re.search("disk|too large", result.stderr)


def test_a_picture_that_is_cut_anywhere_is_not_whole(scene):
    for mime in ("image/png", "image/jpeg", "image/webp"):
        data = pictures.encode(pictures.decode(picture()), mime, 80)
        assert [end for end in range(len(data) + 1) if picture_is_whole(data[:end])] == [len(data)]


def test_an_interrupt_inside_an_operator_is_an_interrupt(scene):
    import bpy

    class Stopped(bpy.types.Operator):
        bl_idname = bl_label = "test.stopped"

        def execute(self, _context):
            raise KeyboardInterrupt

    bpy.utils.register_class(Stopped)
    with pytest.raises(KeyboardInterrupt), explained("It failed", "check the disk"):
        bpy.ops.test.stopped()
    bpy.utils.unregister_class(Stopped)


@needs_posix
def test_a_replaced_output_keeps_its_mode_and_its_link(avaport, source, tmp_path):
    (real := tmp_path / "real.bvh").write_text("old")
    real.chmod(0o600)
    (tmp_path / "link.bvh").symlink_to(real)
    assert not avaport("convert", source, "-o", tmp_path / "link.bvh").returncode
    assert (tmp_path / "link.bvh").is_symlink() and real.read_text().startswith("HIERARCHY")
    assert stat.S_IMODE(real.stat().st_mode) == 0o600


def test_a_relative_blend_after_a_change_of_folder(avaport, source, tmp_path):
    assert not avaport("convert", source.name, "-o", "a.blend", cwd=tmp_path).returncode
    assert blend_is_whole((tmp_path / "a.blend").read_bytes())


def test_only_the_drafts_of_dead_runs_are_removed(tmp_path):
    (tmp_path / ".avaport-dead").mkdir()
    with drafts.writing(tmp_path) as unplaced:
        unplaced.write(tmp_path / "a", b"new")
        for scratch in drafts.find_scratches(tmp_path):
            drafts.remove_if_abandoned(scratch)
    assert [path.name for path in tmp_path.iterdir()] == ["a"]


def test_sprites_leave_a_strangers_json_alone(avaport, source, tmp_path):
    (tmp_path / "p.json").write_text('{"mine": 1}')
    assert "is not Avaport's" in avaport("sprites", source, "-o", tmp_path / "p.png").stderr
    assert json.loads((tmp_path / "p.json").read_text()) == {"mine": 1}


@pytest.mark.parametrize("marked", [True, False], ids=["this release", "release 1"])
def test_hand_entries_outlive_exports_and_measured_ones_follow(avaport, source, tmp_path, marked):
    target, sidecar = tmp_path / "a.mp4", tmp_path / "a.mpegv.xml"
    avaport("convert", source, "-o", target)
    text = sidecar.read_text("utf-8").replace('Name="Worm"', 'Name="Wilma"')
    text = text.replace("</Avatar>", "<Personality><Openness>0.9</Openness></Personality></Avatar>")
    sidecar.write_text(text if marked else re.sub(r"<\?avaport.*", "", text), "utf-8")
    source.write_bytes(packed(transform(worm(), np.eye(3), 2, np.zeros(3))))
    for _ in range(2):
        assert not avaport("convert", source, "-o", target).returncode
        found = read_sidecar(sidecar)
        assert found.name == "Wilma" and "0.9" in found.kept[0] and float(found.appearance["Body"]["BodyHeight"]) > 3


def test_an_unreadable_sidecar_is_replaced_only_by_force(avaport, source, tmp_path):
    (tmp_path / "a.mpegv.xml").write_text("<Avatar Name='half")
    assert "--force" in avaport("convert", source, "-o", tmp_path / "a.mp4").stderr
    assert not avaport("convert", source, "-o", tmp_path / "a.mp4", "--force").returncode


@pytest.mark.slow
@needs_posix
def test_a_hangup_leaves_no_drafts_and_no_temporary_folder(tmp_path, source):
    (temporary := tmp_path / "tmp").mkdir()
    command = [sys.executable, "-m", "avatar_addon", "convert", source, "-o", tmp_path / "out" / "a.mp4", "--preview"]
    restore = partial(signal.signal, signal.SIGHUP, signal.SIG_DFL)
    with subprocess.Popen(command, env=os.environ | {"TMPDIR": str(temporary)}, preexec_fn=restore) as run:
        while not list(temporary.rglob("*.png")):
            assert run.poll() is None
        run.send_signal(signal.SIGHUP)
    assert run.returncode == 130 and not (tmp_path / "out").exists() and not list(temporary.iterdir())
