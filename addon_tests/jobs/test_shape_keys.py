"""--drop-keys and --freeze-keys."""

from dataclasses import replace

import numpy as np
import pytest

from addon_tests.support.avatars import packed, unpacked, worm
from addon_tests.support.humanoids import figure
from avatar_addon import api
from avatar_addon.core import steps
from avatar_addon.core.errors import SettingsError
from avatar_addon.core.options import Settings
from avatar_addon.core.report import Report
from avatar_addon.jobs.pipeline import sidecars
from avatar_addon.jobs.pipeline.key_options import apply_key_options
from avatar_addon.model.components.expressions import ColourBind, Expression, Expressions, KeyBind
from avatar_addon.model.mesh import Mesh, ShapeKey


def fitted():
    """A worm whose clip plays "Swell"."""
    avatar = worm(sides=8, rings=6, frames=5)
    (tube,) = avatar.meshes
    lean = tube.positions[:, 2:] * (0.1, 0, 0)
    keys = (
        ShapeKey.of("aa", lean / 4),
        ShapeKey.of("Fit_A", lean),
        replace(ShapeKey.of("Fit_B", lean[:, ::-1]), value=0.5),
        replace(ShapeKey.of("Fit[C]", -lean), value=1.0, muted=True),
    )
    return replace(avatar, meshes=(replace(tube, shape_keys=(*tube.shape_keys, *keys)),))


def removed(avatar, **options):
    report = Report()
    result, _ = steps.run(apply_key_options(avatar, Settings.from_options(options), report))
    return result, report.warnings


def test_dropping_keeps_the_look_at_rest_and_the_other_keys():
    source = fitted()
    result, warnings = removed(source, drop_keys=["Fit_?", "Fit[C]"])
    assert result.shape_key_names == ["Swell", "aa"] and not warnings
    for values in ({}, {"aa": 1}):
        assert result.meshes[0].shaped(values) == pytest.approx(source.meshes[0].shaped(values))


def test_freezing_bakes_the_given_value_in_place_of_the_resting_one_and_outranks_dropping():
    source = fitted()
    result, warnings = removed(source, drop_keys=["Fit_*"], freeze_keys={"Fit_*": 1, "Fit_B": -0.25})
    assert result.shape_key_names == ["Swell", "aa", "Fit[C]"] and not warnings
    expected = source.meshes[0].shaped({"Fit_A": 1, "Fit_B": -0.25, "aa": 1})
    assert result.meshes[0].shaped({"aa": 1}) == pytest.approx(expected)


def test_frozen_normals_turn_with_the_surface_and_keep_their_own_lean():
    square = np.array([(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 1, 0.0)])
    quarter_turn = np.array([(1, 0, 0), (0, 0, -1), (0, 1, 0)])
    own = np.tile((0, 0.6, 0.8), (4, 1))
    keys = (ShapeKey.of("Up", 2 * (square @ quarter_turn.T - square)), ShapeKey.of("Hide", -square))
    card = Mesh.smooth("Card", square, np.arange(4)[None], normals=own, shape_keys=keys)
    source = replace(worm(), meshes=(card,), clips=())
    assert removed(source, freeze_keys=["Up=0.5"])[0].meshes[0].normals == pytest.approx(own @ quarter_turn.T)
    assert removed(source, freeze_keys=["Hide=1"])[0].meshes[0].normals == pytest.approx(own)


def test_expressions_and_clips_follow_and_are_named():
    swell, aa = KeyBind("Tube", "Swell"), KeyBind("Tube", "aa")
    blush = (ColourBind("Paint", "color", (1, 0, 0, 1)),)
    items = (Expression("sad", (swell,)), Expression("aa", (swell, aa)), Expression("shy", (swell,), blush))
    source = fitted().with_components(Expressions((*items, Expression("neutral"))))
    result, (clips, emptied, weakened) = removed(source, drop_keys=["Swell"])
    left = (Expression("aa", (aa,)), Expression("shy", (), blush), Expression("neutral"))
    assert result.component(Expressions).items == left
    assert result.clips[0].shapes == ()
    assert '"Sway"' in clips and '"sad" were removed' in emptied and '"aa", "shy" have lost' in weakened


def test_what_matches_nothing_is_said_and_changes_nothing():
    source = fitted()
    result, warnings = removed(source, drop_keys=["fit_*"], freeze_keys=["Swel=1", "zzz=1"])
    assert result is source
    assert warnings == [
        '--drop-keys "fit_*" matches no shape key of "Worm"; the nearest are "Fit_A", "Fit_B".',
        '--freeze-keys "Swel" matches no shape key of "Worm"; the nearest are "Swell".',
        '--freeze-keys "zzz" matches no shape key of "Worm"; it has "Swell", "aa", "Fit_A", "Fit_B", "Fit[C]".',
    ]


@pytest.mark.parametrize(
    "entries", [["A"], ["0.5"], ["=1"], ["A="], ["A=50%"], ["A=nan"], ["A=11"], {"A": None}, "A=1"]
)
def test_a_bad_value_is_refused_with_an_example(entries):
    with pytest.raises(SettingsError, match=r"Slim=0\.5"):
        Settings.from_options({"freeze_keys": entries})


def test_two_values_for_one_key_are_refused():
    with pytest.raises(SettingsError, match=r"both 1 and 0\.5"):
        Settings(freeze_keys=("A=1", "A=0.5"))


def test_the_file_its_sidecar_the_verdict_and_verify_follow(avaport, tmp_path):
    source, dropped, frozen = (tmp_path / name for name in ("source.mp4", "dropped.mp4", "frozen.mp4"))
    source.write_bytes(packed(fitted(), 0.1))
    result = avaport("convert", source, "-o", dropped, "--drop-keys", "Fit*")
    assert "meant to change (dropped shape keys)" in result.stdout.splitlines()[0] and not result.stderr
    assert [label.name for label in sidecars.read_sidecar(sidecars.path_for(dropped)).face] == ["aa"]
    assert avaport("verify", source, dropped).returncode == 0

    report = api.convert(dropped, frozen, freeze_keys={"aa": 1})
    assert report.verdict.endswith("meant to change (frozen shape keys).")
    assert unpacked(frozen.read_bytes()).shape_key_names == ["Swell"]
    assert sidecars.read_sidecar(sidecars.path_for(frozen)).face == ()
    assert "has frozen keys" in avaport("verify", dropped, frozen).stderr


def test_a_world_gets_the_keys_that_are_left_under_the_source_s_names(avaport, tmp_path):
    avatar = figure()
    top = avatar.meshes[0].positions[:, 2:] > 1.7
    keys = (
        ShapeKey.of("aa", top * (0, 0, 0.01)),
        ShapeKey.of("sad", top * (0, 0.01, 0)),
        ShapeKey.of("blink", top * (0.01, 0, 0)),
    )
    (tmp_path / "a.mp4").write_bytes(packed(replace(avatar, meshes=(replace(avatar.meshes[0], shape_keys=keys),))))
    options = ("--to", "vrchat", "--drop-keys", "aa", "--freeze-keys", "sad=1")
    result = avaport("teleport", tmp_path / "a.mp4", "-o", tmp_path / "b.mp4", *options)
    assert "matches no" not in result.stderr and "nothing uses" not in result.stderr
    names = unpacked((tmp_path / "b.mp4").read_bytes()).shape_key_names
    assert [name for name in names if name.isascii()] == ["blink"]  # the others are the dance keys
