"""Round trips of real files, judged by a program that shares no code with ours."""

import json

import pytest

from addon_tests.support.corpus import AVATARS, MOTIONS, SCENES, SHARED, as_blender_should_see, stem
from blender_scripts.measuring import faults_of, referee

pytestmark = pytest.mark.corpus
WARNINGS = {
    "packed_missing_and_generated_textures": "missing",
    "partial_actions_and_leftover_pose": '"Tail"',
    "unweighted_vertices": "126 vertices",
}
OTHER_SKELETON = {"bendy_bones_and_preserve_volume", "control_rig_with_scattered_deform_bones"}
"""Their bones do not simply follow their parents, or bend, so only the clips can match, and not the referee's poses."""


def judged(avaport, source, file, folder):
    assert avaport("convert", file, "-o", folder / "back.blend").returncode == 0
    return referee(as_blender_should_see(source, folder), folder / "back.blend", picture=source.suffix != ".bvh")


@pytest.mark.parametrize("source", [*AVATARS, *MOTIONS], ids=stem)
def test_the_corpus_passes(avaport, corpus_mp4, tmp_path, source):
    figures = judged(avaport, source, corpus_mp4(source), tmp_path)
    assert not faults_of(figures, 1.0, least_db=30 if "Rocketbox" in source.name else 32)
    assert source.suffix == ".blend" or not figures["missing_bones"]


@pytest.mark.parametrize("source", SCENES, ids=stem)
def test_each_awkward_scene_passes_or_is_warned_of(avaport, tmp_path, source):
    report = json.loads(avaport("convert", source, "-o", tmp_path / "a.mp4", "--json").stdout)
    assert report["ok"] and bool(report["warnings"]) == (source.stem in WARNINGS), report["warnings"]
    assert WARNINGS.get(source.stem, "") in " ".join(report["warnings"])
    figures = judged(avaport, source, tmp_path / "a.mp4", tmp_path)
    assert report["error_mm"] <= 1
    assert set(faults_of(figures, 1.0)) <= ({"bent_mm"} if source.stem in OTHER_SKELETON else set())


def test_bones_that_do_nothing_go_and_no_vertex_moves(avaport, tmp_path):
    source = SHARED / "scenes" / "twist_hair_and_leaf_bones.blend"
    avaport("convert", source, "-o", tmp_path / "a.mp4", "--bones", "24")
    figures = judged(avaport, source, tmp_path / "a.mp4", tmp_path)
    assert figures["bones"][1] == 24 and figures["vertices_mm"]["max"] <= 1


def test_one_material_looks_the_same(avaport, tmp_path):
    source = SHARED / "scenes" / "mismatched_uv_maps_tiling_and_alpha.blend"
    avaport("convert", source, "-o", tmp_path / "a.mp4", "--materials", "1", "--join")
    figures = judged(avaport, source, tmp_path / "a.mp4", tmp_path)
    assert figures["materials"][1] == 1 and figures["unshadowed_db"] >= 32
