"""Messages, previews and sprites, read back by FFmpeg."""

import json
import wave
from dataclasses import replace

import bpy
import numpy as np
import pytest

from addon_tests.support import avatars, scenes
from avatar_addon.blender import compat
from avatar_addon.core import steps
from avatar_addon.core.errors import AvaportError, SettingsError
from avatar_addon.core.options import Settings
from avatar_addon.core.report import Report
from avatar_addon.formats.bvh import writing as bvh_writing
from avatar_addon.formats.mp4 import avatar_file
from avatar_addon.jobs.commands.sprites import SpritesCommand
from avatar_addon.jobs.video import preview
from avatar_addon.jobs.video.filming import render_message
from avatar_addon.model import pictures
from avatar_addon.model.material import Image
from avatar_addon.model.pictures import encode_png

SMALL = 'avatar = "worm.mp4"\nwidth = 160\nheight = 96\nfps = 4\n'


def run(job, *arguments, **options):
    report = Report()
    steps.run(job(report, Settings(), *arguments, **options))
    return report


def sprites(report, settings, source, target, **layout):
    return SpritesCommand(source=source, target=target, **layout).run(settings, report)


def covered(frames):
    """Where the pictures differ from their corner."""
    return np.abs(frames - frames[:, :1, :1]).max(axis=3) > 30


def test_a_message_shows_the_avatar_its_background_and_its_subtitles(write_message, watch, tmp_path):
    clips = '[[clip]]\nname = "sway"\nseconds = 0.5\n[[clip]]\nseconds = 0.5\nsubtitle = "WWWWWWWWWWWWWWWWWWWW"'
    report = run(render_message, write_message(SMALL + 'background = "#06c"\n' + clips), tmp_path / "out.mp4")
    streams, frames = watch(tmp_path / "out.mp4")
    assert (list(streams), streams["video"]["codec_name"], frames.shape) == (["video"], "h264", (4, 96, 160, 3))
    assert report.findings["Message"]["0.50 to 1.00 s"] == "Rest"
    assert frames[0, 0, 0] == pytest.approx([0, 102, 204], abs=12)
    shown = covered(frames)
    assert (shown[:, :80].sum(axis=(1, 2)) > 300).all()
    assert (shown[0] != shown[1]).sum() > 100
    assert (frames[:, 86:].min(axis=3) > 120).any(axis=(1, 2)).tolist() == [False, False, True, True]


@pytest.mark.applies_if(bpy.app.build_options.audaspace, reason="this bpy was built without sound")
def test_a_draft_is_smaller_and_lasts_as_long_as_its_sound(write_message, watch, tmp_path):
    with wave.open(str(tmp_path / "hello.wav"), "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes((8000 * np.sin(np.arange(16000) / 3)).astype("<i2").tobytes())
    (tmp_path / "sky.png").write_bytes(encode_png(np.full((8, 4, 4), (200, 40, 40, 255), np.uint8)))
    text = 'avatar = "worm.mp4"\nfps = 2\nsound = "hello.wav"\nbackground = "sky.png"\n[[clip]]\nname = "Sway"'
    run(render_message, write_message(text), tmp_path / "out.mp4", draft=True)
    streams, frames = watch(tmp_path / "out.mp4")
    assert frames.shape == (4, 240, 426, 3)
    assert frames[-1, 120, 60] == pytest.approx([200, 40, 40], abs=12)
    assert float(streams["audio"]["duration"]) == pytest.approx(2, abs=0.1)


def test_a_scene_holds_the_retargeted_clip_and_the_face_and_renders(write_message, watch, sample, tmp_path):
    (tmp_path / "ava.mp4").write_bytes(avatars.packed(replace(sample, clips=())))
    walk = next(clip for clip in sample.clips if clip.name == "Walk")
    (tmp_path / "stroll.bvh").write_bytes(bvh_writing.encode(sample.skeleton, walk, sample.fps))
    (tmp_path / "cues.tsv").write_text("0.00\tX\n0.30\tD\n0.80\tX\n")
    clips = '[[clip]]\nfile = "stroll.bvh"\nname = "Walk"\nseconds = 2\nexpression = "Happy"\nsubtitle = "Hi"'
    run(
        render_message,
        write_message(SMALL.replace("worm", "ava") + 'cues = "cues.tsv"\n' + clips),
        tmp_path / "out.blend",
    )
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "out.blend"))
    stage, video = bpy.data.scenes["Avatar"], bpy.data.scenes["Video"]
    rig, keys = next(o for o in stage.objects if o.pose), stage.objects["Face"].data.shape_keys.key_blocks
    stage.frame_set(2)
    assert (keys["aa"].value, keys["happy"].value) == pytest.approx((1, 1), abs=0.02)
    stage.frame_set(7)
    assert keys["aa"].value == pytest.approx(0, abs=0.02)
    assert rig.pose.bones["Hips"].head.y == pytest.approx(-0.9 * 1.75 * 30 / 32, abs=0.2)
    assert [strip.text for strip in compat.strips(video) if strip.type == "TEXT"] == ["Hi"]
    video.frame_end = 0
    bpy.ops.render.render(animation=True, scene=video.name)
    assert covered(watch(tmp_path / "out render.mp4")[1])[0, :80].sum() > 300


@pytest.fixture
def quick_previews(monkeypatch):
    monkeypatch.setattr(preview, "_SIZE", (64, 64))
    monkeypatch.setattr(preview, "_FPS", 3)


@pytest.mark.parametrize(
    "lacking",
    [{}, {"clips": ()}, {"meshes": (), "clips": (avatars.swaying(avatars.chain(), frames=400),)}],
    ids=["whole", "still", "bones"],
)
def test_a_preview_plays_well_framed_and_the_avatar_reads_as_before(scene, quick_previews, watch, tmp_path, lacking):
    avatar = replace(avatars.worm(), **lacking)
    packed = avatar_file.pack(avatar, 1.0)
    data = packed.write(steps.run(preview.preview_video(avatar)))
    (tmp_path / "worm.mp4").write_bytes(data)
    streams, frames = watch(tmp_path / "worm.mp4")
    shown = covered(frames)
    assert (
        2 <= max(float(stream["duration"]) for stream in streams.values()) == float(streams["video"]["duration"]) <= 4
    )
    assert shown.any(axis=(1, 2)).all()
    assert max(shown.any(axis=(0, axis)).mean() for axis in (1, 2)) > 0.7
    assert not shown[:, [0, -1]].any()
    assert not shown[:, :, [0, -1]].any()
    assert np.abs(frames[0] - frames[2]).max() > 40
    assert avatars.packed(avatars.unpacked(data)) == avatars.packed(avatars.unpacked(packed.write()))
    assert 0 < avatar_file.parts(data)["preview"] < 10_000


@pytest.mark.parametrize("stopped", [False, True])
def test_a_preview_leaves_the_open_scene_alone_at_every_step(scene, quick_previews, stopped):
    bpy.ops.mesh.primitive_cube_add()
    cube = bpy.context.object
    cube.name = "Tube"
    cube.keyframe_insert("location")
    cube.location.x = 3  # not keyed

    def state():
        return (
            bpy.context.scene,
            scene.frame_current,
            scene.render.engine,
            cube.name,
            cube.location.x,
            bpy.context.selected_objects,
        )

    def blocks():
        return sorted(repr(block) for block in bpy.data.user_map())

    before, had, job = state(), blocks(), preview.preview_video(avatars.worm())
    for status in job:
        assert state() == before
        if stopped and status.done:
            job.close()
    assert (state(), blocks()) == (before, had)


def test_sprites_face_every_way_and_stay_in_place(tmp_path):
    worm = avatars.worm()
    beak = avatars.mesh_of(
        [(0, -0.9, 1.2), (-0.2, 0, 1.1), (0.2, 0, 1.1), (0, 0, 1.5)], [(0, 1, 2), (0, 2, 3), (0, 3, 1)], "Beak"
    )
    beak = replace(beak, skin=replace(beak.skin, weights=beak.skin.weights + 1))
    walk = avatars.swaying(worm.skeleton, "Walking", reach=0)
    walk.translations[:, 0] = np.linspace(0, (0, 0, 2), 25)
    (tmp_path / "bird.mp4").write_bytes(
        avatars.packed(replace(worm, meshes=(*worm.meshes, beak), clips=(*worm.clips, walk)))
    )
    run(sprites, tmp_path / "bird.mp4", tmp_path / "bird.png", directions=4, size=48, count=2)
    index = json.loads((tmp_path / "bird.json").read_text())
    alpha = pictures.decode(Image("Sheet", (tmp_path / "bird.png").read_bytes(), "image/png", (96, 192)))[::-1, :, 3]
    tiles = {
        way: [alpha[r["y"] :, r["x"] :][: r["h"], : r["w"]] > 128 for r in row]
        for way, row in index["directions"].items()
    }
    assert (list(tiles), alpha.shape) == (["south", "west", "north", "east"], (192, 96))
    assert (index["clip"], index["loops"], index["frame_seconds"]) == ("Walking", True, 0.5)
    assert index["travel_pixels"] == pytest.approx(2 * index["pixels_per_metre"], rel=0.01)
    for first, second in tiles.values():
        assert (first != second).sum() < 10 < first.sum() < first.size / 2
    west, east = (np.nonzero(tiles[way][0])[1] - index["pivot"][0] for way in ("west", "east"))
    assert -west.min() > west.max() + 5
    assert east.max() > -east.min() + 5
    assert np.nonzero(tiles["south"][0])[0].max() == pytest.approx(index["pivot"][1], abs=3)


@pytest.mark.parametrize(
    ("options", "fault"),
    [
        ({"size": 0}, "size must be"),
        ({"count": 200}, "pixels across"),
        ({"directions": 5}, "4 or 8"),
        ({"clip": "Run"}, 'it has "Sway"'),
    ],
)
def test_wrong_sprite_options_are_refused(write_message, tmp_path, options, fault):
    with pytest.raises(SettingsError, match=fault):
        run(sprites, tmp_path / "worm.mp4", tmp_path / "sheet.png", **options)


def test_a_sheet_does_not_replace_the_avatars_own_texture(scene, tmp_path):
    (tmp_path / "skin.png").write_bytes(avatars.picture().data)
    tree, _ = scenes.material(scenes.figure()[1])
    tree.nodes.new("ShaderNodeTexImage").image = bpy.data.images.load(str(tmp_path / "skin.png"))
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "a.blend"), copy=True)
    with pytest.raises(AvaportError, match="is an input"):
        run(sprites, tmp_path / "a.blend", tmp_path / "skin.png")
