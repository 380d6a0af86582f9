"""Keys are chosen by what they move."""

from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest

from addon_tests.support.avatars import worm
from addon_tests.support.humanoids import figure
from avatar_addon.core.report import Report
from avatar_addon.humanoid.face.expressions import expressions_of
from avatar_addon.humanoid.labels import key_labels
from avatar_addon.model.components.characteristics import Characteristics, Label
from avatar_addon.model.components.expressions import Expressions
from avatar_addon.model.mesh import ShapeKey
from avatar_addon.teleport.vrm_fitting import as_vrm

BARE = worm()
HEIGHTS = BARE.meshes[0].positions[:, 2:]
MOUTH = (HEIGHTS < 0.8) * (0, 0, -0.01)
EYES = ((HEIGHTS >= 0.8) & (HEIGHTS < 1.3)) * (0, 0.004, 0)
BROWS = (HEIGHTS >= 1.3) * (0, 0, 0.003)


def with_keys(keys, avatar=BARE):
    mesh = replace(avatar.meshes[0], shape_keys=tuple(ShapeKey.of(*key) for key in keys.items()))
    return replace(avatar, meshes=(mesh,), clips=())


def movement(avatar, preset, mesh=0):
    mesh = avatar.meshes[mesh]
    (expression,) = (each for each in expressions_of(avatar).items if each.name == preset)
    return mesh.shaped({bind.key: bind.weight for bind in expression.keys if bind.mesh == mesh.name}) - mesh.positions


def labels(avatar):
    return {label.term: label.name for label in key_labels(avatar)}


def test_a_whole_is_bound_without_its_parts_in_any_order_and_parts_alone_add_up():
    parts = {"Fcl_BRW_Joy": BROWS, "Fcl_EYE_Joy": EYES, "Fcl_MTH_Joy": MOUTH}
    whole = MOUTH + EYES + BROWS
    for keys in permutations([*parts.items(), ("Fcl_ALL_Joy", whole)]):
        avatar = with_keys(dict(keys))
        assert movement(avatar, "happy") == pytest.approx(whole)
        assert labels(avatar) == {"happy": "Fcl_ALL_Joy"}
    assert movement(with_keys(parts), "happy") == pytest.approx(whole)


@pytest.mark.parametrize("other", [MOUTH, np.roll(MOUTH, 1, axis=1)], ids=["a copy", "another take"])
def test_two_keys_for_one_vowel_are_not_added_but_teeth_follow(other):
    avatar = with_keys({"Fcl_MTH_E": MOUTH, "viseme_E": other})
    teeth = replace(with_keys({"viseme_E": MOUTH / 2}).meshes[0], name="Teeth")
    avatar = replace(avatar, meshes=(*avatar.meshes, teeth))
    assert movement(avatar, "ee") == pytest.approx(MOUTH)
    assert movement(avatar, "ee", mesh=1) == pytest.approx(MOUTH / 2)


def test_teeth_in_the_face_s_mesh_follow_the_lips_and_take_no_label():
    avatar = with_keys({"t_AE_AA_h": 9 * EYES, "h_expressions.AE_AA_h": MOUTH})
    assert labels(avatar) == {"aa": "h_expressions.AE_AA_h"}
    assert movement(avatar, "aa") == pytest.approx(MOUTH + 9 * EYES)


def test_sides_that_each_hold_the_whole_shape_count_once():
    avatar = with_keys({"eyeBlinkLeft": EYES, "eyeBlinkRight": EYES, "mouthSmileLeft": MOUTH, "mouthSmileRight": MOUTH})
    assert movement(avatar, "blink") == pytest.approx(EYES)
    assert movement(avatar, "happy") == pytest.approx(MOUTH)


@pytest.mark.parametrize("prefix", ["", "Face.M_F00_000_00_"])
def test_a_vroid_blinks_with_its_eyes_and_not_its_mouth(prefix):
    avatar = with_keys({prefix + "Fcl_MTH_Close": MOUTH, prefix + "Fcl_EYE_Close": EYES})
    assert movement(avatar, "blink") == pytest.approx(EYES)


def test_an_empty_key_gives_way_to_one_that_moves():
    avatar = with_keys({"viseme_sil": 0 * MOUTH, "viseme_aa": MOUTH / 1000, "Fcl_MTH_A": MOUTH, "blink": 0 * EYES})
    assert labels(avatar) == {"sil": "viseme_sil", "aa": "Fcl_MTH_A"}
    stated = avatar.with_components(Characteristics(face=(Label("Visemes", "aa", "viseme_aa"),)))
    assert movement(stated, "aa") == pytest.approx(MOUTH)


def test_a_vrm_binds_no_key_that_moves_nothing_and_says_so():
    top = figure().meshes[0].positions[:, 2:] > 1.7
    keys = {"viseme_sil": 0, "aa": 0.01, "cheekPuff": 1e-6, "Wink": 0}
    source = with_keys({name: top * (0.0, 0.0, metres) for name, metres in keys.items()}, figure())
    result, _ = as_vrm(source, 1, report := Report())
    assert {bind.key for each in result.component(Expressions).items for bind in each.keys}.isdisjoint(
        keys.keys() - {"aa"}
    )
    assert any(warning.startswith('The shape keys "cheekPuff", "Wink" move nothing') for warning in report.warnings)
