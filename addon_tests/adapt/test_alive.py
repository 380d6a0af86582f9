"""Expressions, springs and toon shading through each step of adapting."""

from dataclasses import replace

import numpy as np
import pytest

from addon_tests.support.alive import HAIR, alive
from addon_tests.support.avatars import picture
from avatar_addon.adapt.materials.compressing import compress
from avatar_addon.animation.swinging import Swinger, shaken
from avatar_addon.core import steps
from avatar_addon.core.options import Settings
from avatar_addon.core.report import Report
from avatar_addon.geometry.arrays import length
from avatar_addon.jobs.pipeline.adapting import adapt
from avatar_addon.model import pictures
from avatar_addon.model.components.expressions import Expression, Expressions, KeyBind
from avatar_addon.model.components.springs import Springs
from avatar_addon.model.material import Material, Toon, to_linear
from avatar_addon.model.texture_use import uvs_for


def adapted(avatar, **options):
    return steps.run(adapt(avatar, Settings(**options), report := Report())), report.warnings


def tip_path(avatar, chain):
    skeleton = avatar.skeleton
    swinger = Swinger(skeleton, Springs((replace(chain, groups=(), centre=""),)))
    carrier = shaken(np.array([0, 0, 1.0]), 0.05, 150)[::-1]  # another motion than the one that is fitted
    path = []
    for matrix in carrier:
        swinger.step(np.tile(matrix, (len(skeleton), 1, 1)))
        path.append(swinger.tails[0, -1])
    return np.array(path)


def test_a_thinned_chain_keeps_its_tip_and_colliders_and_is_refitted():
    source = alive()
    result = adapted(source, bones=len(source.roles) + 2)[0]
    (whole,), (thin,) = source.component(Springs).chains, result.component(Springs).chains
    assert (
        len(thin.joints) == 2
        and thin.joints[0].bone == HAIR[0]
        and thin.end(result.skeleton) == pytest.approx(whole.tip)
    )
    assert result.component(Springs).colliders == source.component(Springs).colliders
    unfitted = replace(thin, joints=tuple(replace(whole.joints[0], bone=joint.bone) for joint in thin.joints))
    gaps = [length(tip_path(result, chain) - tip_path(source, whole)).mean() for chain in (thin, unfitted)]
    assert gaps[0] < 0.7 * gaps[1]


def test_a_chain_with_no_room_and_a_lost_constraint_are_named():
    warnings = " ".join(adapted(alive(), bones=len(alive().roles))[1])
    assert '"hair0" no longer swing' in warnings and '"roller" were removed with their constraints' in warnings


def test_joined_keys_of_one_name_stay_apart_if_expressions_tell_them_apart():
    source = alive()
    twin = replace(source.meshes[1], name="Lashes")
    both = Expression("blink", (KeyBind("Face", "Shut"), KeyBind("Lashes", "Shut")))
    source = replace(source, meshes=(*source.meshes, twin)).with_components(
        Expressions((both, Expression("aa", (KeyBind("Face", "Open"),))))
    )
    result = adapted(source, join=True)[0]
    moved = {key.name: len(key.vertices) for key in result.meshes[0].shape_keys}
    assert [[moved[bind.key] for bind in each.keys] for each in result.component(Expressions).items] == [[2], [1]]


def with_patch(avatar, material):
    patch = replace(avatar.meshes[1], name="Patch", slots=(len(avatar.materials),), shape_keys=())
    return replace(avatar, meshes=(*avatar.meshes, patch), materials=(*avatar.materials, material))


def test_an_atlas_takes_in_toon_maps_and_leaves_out_what_a_bind_moves(scene):
    toon = Toon(shade=(0.0, 0.5, 0.0), toony=0.8, shading_shift=-0.5)
    result, warnings = adapted(with_patch(alive(), Material("Badge", unlit=True, toon=toon)), materials=1)
    atlas, eyes = result.materials
    assert (eyes.name, result.component(Expressions).shifted_materials) == (
        "Eyes",
        {"Eyes"},
    ) and '"Eyes" stay out' in warnings[0]

    def on_patch(role):
        image = result.images[atlas.maps[role].image]
        column, row = (uvs_for(result.meshes[2], atlas.maps[role]).mean(axis=0) * image.size).astype(int)
        return pictures.decode(image)[row, column] / 255

    assert to_linear(on_patch("shade")[:3]) * atlas.toon.shade == pytest.approx((0, 0.5, 0), abs=0.01)
    assert atlas.toon.shading_shift + on_patch("shading_shift")[0] * atlas.toon.shading_shift_scale == pytest.approx(
        -0.5
    )
    assert on_patch("outline_width")[1] == 0 and atlas.toon.outline_width == pytest.approx(0.002)


def test_one_transparent_logo_does_not_make_the_atlas_blended(scene):
    result, warnings = adapted(with_patch(alive(), Material("Logo", alpha=0.9, alpha_mode="blend")), materials=2)
    assert result.materials[0].alpha_mode == "mask" and any('"Logo" are cut out' in warning for warning in warnings)


def test_compression_keeps_the_texels_that_only_a_bind_shows(scene):
    source = replace(alive(), images=(*alive().images[:2], picture(size=(64, 64))))
    result = compress(source, "jpeg", Report(), steps.unwatched)
    before, after = (pictures.decode(each.images[2])[..., :3].astype(int) for each in (source, result))
    assert np.abs(before - after).mean() < 6
