"""Options are declared once, mean the same in every command, and are never ignored."""

from dataclasses import replace

import bpy
import numpy as np
import pytest

from addon_tests.support.avatars import packed, unpacked, worm
from avatar_addon import api
from avatar_addon.core import drafts, steps
from avatar_addon.core.options import Settings
from avatar_addon.core.report import Change, Report
from avatar_addon.formats.mp4.kinds import Kind
from avatar_addon.humanoid.labels import clip_label
from avatar_addon.jobs.batch.batch_item import batch_item
from avatar_addon.jobs.commands.convert import ConvertCommand
from avatar_addon.jobs.outputs.destination import Destination
from avatar_addon.jobs.pipeline import sidecars
from avatar_addon.jobs.pipeline.targets import deliver
from avatar_addon.jobs.worker import Worker
from avatar_addon.model.material import Image, Map, Material
from avatar_addon.model.pictures import encode_png
from blender_scripts import generate


def test_the_keywords_and_the_manuals_tables_follow_the_declarations():
    stale = [path.name for path, text in generate.regenerated().items() if path.read_text(encoding="utf-8") != text]
    assert not stale, "run blender_scripts/generate.py"


@pytest.mark.parametrize("ending", [".mp4", ".x3d"])
@pytest.mark.parametrize(
    "option", ["--protect Face", "--object Rig", "--nla", "--bake-materials", "--bake-deformation"]
)
def test_an_option_for_scenes_is_refused_for_other_input(avaport, source, tmp_path, ending, option):
    result = avaport("convert", source.rename(source.with_suffix(ending)), "-o", tmp_path / "a.glb", *option.split())
    assert result.returncode == 2 and option.split()[0] in result.stderr and not (tmp_path / "a.glb").exists()


@pytest.mark.parametrize(
    "call", ["a.bvh --triangles 9", "a.bvh --textures jpeg", "a.glb --preview", "a.fbx --max-size 9"]
)
def test_an_option_is_refused_for_output_that_it_cannot_shape(avaport, source, tmp_path, call):
    name, *option = call.split()
    result = avaport("convert", source, "-o", tmp_path / name, *option)
    assert result.returncode == 2 and f"({option[0]}) applies only to" in result.stderr


def test_a_function_says_which_options_it_has_no_use_for(source):
    assert api.check(source, triangles=10).warnings == ["check has no use for triangles."]


@pytest.mark.parametrize("options", ["--nla", "--run-scripts", "--bake-materials", "--symmetry", "--pin Bone0"])
def test_an_option_that_nothing_reads_is_named(avaport, source, tmp_path, options):
    avaport("convert", source, "-o", tmp_path / "a.glb")
    result = avaport("convert", tmp_path / "a.glb", "-o", tmp_path / "b.mp4", *options.split())
    assert result.returncode == 0
    assert result.stderr == f"warning: With these files and options, nothing uses {options.split()[0]}.\n"


@pytest.mark.parametrize(
    "options",
    [
        "--nla --run-scripts --bake-materials",
        "--triangles 9999 --symmetry --bones 99 --pin Bone0 --frames 999 --influences 8 --texture-size 4096",
        "--lods 2 --symmetry",
        "--max-size 1MB --symmetry",
        "--profile web --no-bake-normals --pin Bone0",
        "--name Go --trim 0 0.5 --fps 12 --clips Sway --join --materials 1 --remove-hidden --textures none",
    ],
)
def test_an_option_that_was_read_is_not_named_though_it_changed_nothing(avaport, source, tmp_path, options):
    avaport("convert", source, "-o", tmp_path / "a.blend")
    result = avaport("convert", tmp_path / "a.blend", "-o", tmp_path / "b.mp4", *options.split())
    assert result.returncode == 0 and "nothing uses" not in result.stderr


def test_an_unknown_clip_is_a_wrong_call_for_any_input(avaport, source, tmp_path):
    avaport("convert", source, "-o", tmp_path / "a.blend")
    results = [
        avaport("convert", path, "-o", tmp_path / "b.mp4", "--clips", "Nod") for path in (source, tmp_path / "a.blend")
    ]
    assert {(result.returncode, result.stderr) for result in results} == {
        (2, 'error: The avatar has no clip named "Nod"; it has "Sway".\n')
    }


@pytest.mark.parametrize(("given", "held"), [({}, 0.1), ({"tolerance": 1}, 1)])
def test_a_fine_file_stays_fine_unless_a_tolerance_is_given(source, tmp_path, given, held):
    settings, converted, batched = Settings(**given), Report(), Report()
    steps.run(ConvertCommand(source=source, target=tmp_path / "a.blend").run(settings, converted))
    steps.run(batch_item(batched, settings, source, tmp_path / "b.blend", tmp_path, verify=False))
    assert converted.tolerance_mm == batched.tolerance_mm == held


def test_a_largest_size_counts_equal_images_as_they_are_written(tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (24, 24, 4), np.uint8) | np.uint8([0, 0, 0, 255])
    image = Image("Noise", encode_png(noise), "image/png", (24, 24))
    twice = (Material("Paint", maps={"colour": Map(0), "emission": Map(1)}, emission=(1.0, 1.0, 1.0)),)
    data = packed(replace(worm(frames=3), materials=twice, images=(image, replace(image, name="Twin"))))
    (tmp_path / "a.mp4").write_bytes(data)
    most = len(data) - len(image.data) // 2
    api.convert(tmp_path / "a.mp4", tmp_path / "b.mp4", max_size=most)
    assert (tmp_path / "b.mp4").stat().st_size <= most


@pytest.mark.parametrize(("first", "then"), [("webp", "jpeg"), ("jpeg", "webp")])
def test_a_type_of_image_that_is_asked_for_is_given_though_it_is_larger(source, tmp_path, first, then):
    api.convert(source, tmp_path / "a.mp4", textures=first)
    api.convert(tmp_path / "a.mp4", tmp_path / "b.mp4", textures=then)
    assert [image.mime for image in unpacked((tmp_path / "b.mp4").read_bytes()).images] == [f"image/{then}"]


def test_the_sidecar_lists_only_the_bones_that_are_left(source, tmp_path):
    api.convert(source, tmp_path / "a.mp4", bones=2)
    labelled = [label.name for label in sidecars.read_sidecar(tmp_path / "a.mpegv.xml").bones]
    assert labelled == list(unpacked((tmp_path / "a.mp4").read_bytes()).skeleton.names) and len(labelled) == 2


def test_verify_allows_only_what_happened_since_the_source(tmp_path):
    adapted = replace(worm(), changes=(Change("teleport", 3, 3, 40.0), Change("bones", 9, 3, 30.0)))
    moved = replace(adapted, meshes=(replace(adapted.meshes[0], positions=adapted.meshes[0].positions + 0.01),))
    for name, avatar in (("a.mp4", adapted), ("moved.mp4", moved)):
        (tmp_path / name).write_bytes(packed(avatar))
    api.convert(tmp_path / "a.mp4", tmp_path / "again.mp4")
    assert api.verify(tmp_path / "a.mp4", tmp_path / "again.mp4").ok
    assert "over the tolerance of 1 mm." in api.verify(tmp_path / "a.mp4", tmp_path / "moved.mp4").failures[0]


@pytest.mark.slow
def test_measured_colours_are_not_taken_for_stated_ones_before_blender_has_started(avaport_process, sample, tmp_path):
    steps.run(deliver(sample, Destination(tmp_path / "a.mp4", Kind.AVATAR), Settings(), Report(), discard_scene=True))
    assert "SkinColor" in (tmp_path / "a.mpegv.xml").read_text()
    assert avaport_process("convert", tmp_path / "a.mp4", "-o", tmp_path / "a.blend").returncode == 0
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "a.blend"))
    assert "SkinColor" not in "".join(obj.get("avaport_sidecar", "") for obj in bpy.data.objects)


def test_a_workers_traceback_comes_back():
    with Worker() as worker, pytest.raises(api.AvaportError, match="failed unexpectedly") as failure:
        worker.run("info", Settings(), {"nonsense": 1})
    assert "Traceback" in failure.value.__notes__[0] and "command.py" in failure.value.__notes__[0]


def test_only_a_failure_to_write_is_called_one(tmp_path):
    with pytest.raises(FileNotFoundError), drafts.writing(tmp_path):
        (tmp_path / "absent").read_bytes()


@pytest.mark.parametrize("name", ["Survey", "Standing"])
def test_a_word_that_only_one_file_uses_so_is_no_label(name):
    assert clip_label(name).term == "Clip"
