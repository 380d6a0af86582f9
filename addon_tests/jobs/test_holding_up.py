"""Limits on memory, requests to stop, and Blender's offline mode."""

import json
import os
import signal
import subprocess
import sys
from dataclasses import replace
from io import BytesIO
from pathlib import Path

import PIL.Image
import pytest

import avatar_addon
from addon_tests.support.avatars import packed, picture, worm
from avatar_addon import api
from avatar_addon.core import network
from avatar_addon.core.options import Settings
from avatar_addon.jobs.pipeline import writers
from avatar_addon.jobs.worker import Worker
from avatar_addon.model import pictures

ENVIRONMENT = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
needs_posix = pytest.mark.applies_if(sys.platform != "win32", reason="Windows has no such limits and signals")
STUCK_JOB = """
import sys, threading
from avatar_addon import cli
from avatar_addon.formats.gltf import writing

def stuck(*_arguments):
    print("stuck", file=open(sys.argv[1], "w"), flush=True)
    while True:
        try:
            threading.Event().wait()
        except BaseException:  # as Blender swallows it
            pass

writing.encode = stuck
cli.run(sys.argv[2:])
"""


@needs_posix
@pytest.mark.parametrize("ending", [".mp4", pytest.param(".blend", marks=pytest.mark.slow)])
def test_the_kernel_starts_in_4_gb_of_address_space(avaport_process, source, tmp_path, ending):
    import resource

    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))

    result = avaport_process("convert", source, "-o", tmp_path / f"a{ending}", "--triangles", "50%", preexec_fn=limit)
    assert (result.returncode, result.stderr) == (0, "")


@needs_posix
def test_a_job_that_cannot_be_unwound_is_stopped_all_the_same(source, tmp_path):
    os.mkfifo(tmp_path / "news")
    (tmp_path / "tmp").mkdir()
    job = ["convert", source, "-o", tmp_path / "out" / "a.glb", "--json"]
    command = [sys.executable, "-c", STUCK_JOB, tmp_path / "news", *job]
    with subprocess.Popen(command, env=ENVIRONMENT | {"TMPDIR": str(tmp_path / "tmp")}, stdout=subprocess.PIPE) as run:
        with (tmp_path / "news").open() as news:
            news.readline()
        assert list((tmp_path / "out").iterdir())
        run.send_signal(signal.SIGINT)
        assert json.load(run.stdout)["failures"] == ["Stopped. No file was left half written."]
    assert run.returncode == 130 and not (tmp_path / "out").exists() and not list((tmp_path / "tmp").iterdir())


@needs_posix
@pytest.mark.slow
def test_an_interrupt_while_blender_loads_ends_with_130(source, tmp_path):
    command = [sys.executable, "-m", "avatar_addon", "convert", source, "-o", tmp_path / "a.fbx"]
    with subprocess.Popen(command, env=ENVIRONMENT, stderr=subprocess.PIPE) as run:
        while "/bpy/" not in Path(f"/proc/{run.pid}/maps").read_text():
            assert run.poll() is None
        run.send_signal(signal.SIGINT)
        assert run.stderr.read() == b"error: Stopped. No file was left half written.\n"
    assert run.returncode == 130 and [path.name for path in tmp_path.iterdir()] == [source.name]


@pytest.mark.windows
def test_a_worker_that_is_stopped_leaves_no_drafts(source, tmp_path):
    def stop_when_writing(_status):
        if (tmp_path / "out").exists():
            raise KeyboardInterrupt

    arguments = {"source": source, "target": tmp_path / "out" / "a.mp4"}
    with pytest.raises(KeyboardInterrupt), Worker() as worker:
        worker.run("convert", Settings(preview=True), arguments, stop_when_writing)
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_a_huge_image_is_named_when_memory_runs_out(avaport, tmp_path, monkeypatch):
    def run_out(*_arguments):
        raise MemoryError

    image = picture("Poster", (8192, 2100))
    (tmp_path / "in.mp4").write_bytes(packed(replace(worm(), images=(image,))))
    monkeypatch.setattr(writers, "compress", run_out)
    advice = avaport("convert", "in.mp4", "-o", "a.mp4", cwd=tmp_path).stderr
    assert '"Poster" has 8,192 by 2,100' in advice and "--textures keep" in advice
    assert avaport("convert", "in.mp4", "-o", "a.mp4", "--textures", "keep", cwd=tmp_path).returncode == 0


def test_our_limit_on_images_holds_and_not_pillows(monkeypatch):
    monkeypatch.setattr(PIL.Image, "MAX_IMAGE_PIXELS", 100)
    for width in (16_384, 16_385):
        PIL.Image.new("L", (width, 1)).save(file := BytesIO(), "TGA")
        if width == 16_384:
            assert pictures.decode_any(file.getvalue(), "Wide").shape == (1, width, 4)
    with pytest.raises(api.AvaportError, match='"Wide" has 16,385 pixels'):
        pictures.decode_any(file.getvalue(), "Wide")
    assert PIL.Image.MAX_IMAGE_PIXELS == 100


def test_the_add_on_heeds_blenders_offline_mode_and_a_plain_program_does_not(scene):
    import bpy

    assert not bpy.app.online_access and network.is_allowed()
    avatar_addon.register()
    try:
        with pytest.raises(api.AvaportError, match="Allow Online Access"):
            network.require_access("Fetching")
        bpy.context.preferences.system.use_online_access = True
        assert network.is_allowed()
    finally:
        bpy.context.preferences.system.use_online_access = False
        avatar_addon.unregister()
