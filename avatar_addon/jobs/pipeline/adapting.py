"""Fit an avatar to the settings and to a device's profile: which steps that takes, and in which order.

Where a device has no alpha, that goes first, since it changes what there is to count. Then come frames and bones, so
that simplifying judges the motion that will be played. Triangles, baked maps, backs and atlases are tried together,
since the last two add to the mesh. Weights and images come last.
"""

import math
import sys
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from ...adapt import devices
from ...adapt.joining import with_distinct_slots
from ...adapt.materials import atlases, baking, sides, textures
from ...adapt.opaque.opacity import see_through
from ...core.errors import SettingsError
from ...core.option_kinds import amount
from ...core.options import Settings, options_of_stages
from ...core.report import Budget, Report, listed, words
from ...core.steps import Steps, offload
from ...model.avatar import Avatar
from ...model.components.conventions import Conventions
from ..steps.adapting.add_backs import AddBacks
from ..steps.adapting.bake_maps import BakeMaps
from ..steps.adapting.cut_out import CutOut
from ..steps.adapting.drop_textures import DropTextures
from ..steps.adapting.join_meshes import JoinMeshes
from ..steps.adapting.limit_influences import LimitInfluences
from ..steps.adapting.merge_materials import MergeMaterials
from ..steps.adapting.paint_decals import PaintDecals
from ..steps.adapting.reduce_bones import ReduceBones
from ..steps.adapting.reduce_frames import ReduceFrames
from ..steps.adapting.remove_hidden import RemoveHidden
from ..steps.adapting.shrink_textures import ShrinkTextures
from ..steps.adapting.simplify import Simplify
from ..steps.runner import run_steps
from ..steps.step import Step

_Limits: TypeAlias = dict[str, float]
"""A profile's, by the names of the figures."""
_FOLLOW_TRIANGLES = ("vertices", "vertices_per_material", "triangles_per_material")
"""The figures that only fewer triangles can lower."""
_ATTEMPTS = 4
_RETRY_MARGIN = 0.97
"""Those figures fall a little more slowly than triangles do."""
_MOST_BACKS_SHARE = 0.25
"""Of the triangles. Past that, fronts would lose more than backs gain."""
_LEAST_CUTTING_BUDGET = 10_000
"""In triangles, for a device that has no alpha and does not limit them."""
_ENOUGH_BACKS_SHARE = 0.75
"""Of those that are needed. The last of them show too little to simplify all again."""
_BACKS_SHARE_GROWTH = 2.5
"""Backs show at borders, which simplifying spares. So their share of the triangles grows, about so many times."""
_UNLIMITED_INFLUENCES = 255
_LEAST_TEXTURES_MB = 0.34
"""One image of 256 by 256 with its mipmaps, so that an avatar which had none may get an atlas."""
_LEAST_ATLAS_SIDE = 256
_LEAST_BAKED_SIDE = 512
"""A smaller map would show less than the images that it replaces."""
_USUAL_BAKED_SIDES = (1024, 2048)
_BAKED_TEXELS_ALONG_A_TRIANGLE = 15
_REMEDIES = {
    "bones": "Humanoid bones, sockets, colliders and pinned bones stay; delete some in Blender.",
    "joints_per_mesh": "Humanoid bones, sockets and pinned bones stay; split the mesh in Blender.",
    "spring_joints": "Lower --bones, or remove springs in the panel.",
    "clip_seconds": "Shorten the clip, or leave it out with --clips.",
    "textures": "Remove a kind of map, such as the normal map, in Blender.",
    devices.DOWNLOAD: "Lower --texture-size, or leave clips out with --clips.",
}


def adapt(source: Avatar, settings: Settings, report: Report) -> Steps[Avatar]:
    """Where both the settings and the profile name a figure, the lower one holds."""
    _check_pins(source, settings)
    profile = devices.load(settings.profile) if settings.profile else None
    limits = profile.limits if profile else {}
    avatar = source
    if settings.textures == "none":
        avatar = yield from run_steps(avatar, report, DropTextures())
    cards: set[str] = set()
    if devices.SEE_THROUGH in limits:
        budget = int(limits.get("triangles", max(avatar.triangle_count, _LEAST_CUTTING_BUDGET)))
        if settings.triangles:  # a percentage is of the triangles before cutting
            budget = min(budget, _asked_triangles(settings, avatar))
            settings = replace(settings, triangles=budget)
        avatar = yield from run_steps(avatar, report, PaintDecals())
        cards = {avatar.materials[index].name for index in see_through(avatar)}
        avatar = yield from run_steps(avatar, report, CutOut(budget))
    if settings.remove_hidden:
        avatar = yield from run_steps(avatar, report, RemoveHidden())
    if profile:
        # Each is weighed against the device, also where the avatar needs no step for it.
        report.used_options.update(options_of_stages("adapting"))
        avatar = replace(avatar, meshes=tuple(map(with_distinct_slots, avatar.meshes)))
        settings = _tightened(avatar, settings, limits)
    if settings.frames and avatar.clips:
        avatar = yield from run_steps(avatar, report, ReduceFrames(settings.frames))
    if settings.bones:
        avatar = yield from run_steps(avatar, report, ReduceBones(settings.bones, settings.pin, settings.tolerance_mm))
        if len(avatar.skeleton) > settings.bones and not profile:
            report.warn(f"{len(avatar.skeleton)} bones are left, and not {settings.bones}. {_REMEDIES['bones']}")
    avatar = yield from _with_lighter_meshes(avatar, settings, profile, cards, report)
    avatar = _with_true_triangle_counts(avatar, source)
    if settings.influences:
        avatar = yield from run_steps(avatar, report, LimitInfluences(settings.influences))
    if profile and not settings.bake_normals:
        limits = _with_no_more_texture_memory(limits, source)
    avatar = yield from _with_smaller_textures(avatar, settings, limits, report)
    if profile:
        _compare_with_device(source, avatar, profile, report)
    return avatar


def warn_if_over(row: Budget, profile: devices.Profile, report: Report) -> None:
    if row.met:
        return
    is_length = row.figure.endswith("_m")
    remedy = _REMEDIES.get(row.figure, "Scale the avatar in Blender." if is_length else "")
    figure = words(row.figure).lower().replace("(mb)", "(MB)")
    report.warn(
        f"{profile.title} allows {row.limit:g} for {figure}, and the result has {row.after:g}. {remedy}".strip()
    )


def _check_pins(avatar: Avatar, settings: Settings) -> None:
    names = avatar.skeleton.names
    if unknown := [name for name in settings.pin if name not in names]:
        raise SettingsError(f"The avatar has no bone named {listed(unknown)} to pin; it has {listed(names, 12)}.")


def _asked_triangles(settings: Settings, avatar: Avatar) -> int:
    """A number may be more than the avatar has, which leaves room for cuts and backs."""
    is_share = str(settings.triangles).endswith("%")
    return amount(settings.triangles, avatar.triangle_count if is_share else sys.maxsize)


def _tightened(avatar: Avatar, settings: Settings, limits: _Limits) -> Settings:
    """With the device's limits in place of the options, wherever the avatar is over them."""
    rows = devices.budgets(avatar, devices.Profile("", limits))
    exceeded = {row.figure for row in rows if not row.met}

    def lowest(asked: int | None, *figures: str) -> int | None:
        candidates = [int(limits[figure]) for figure in figures if figure in exceeded]
        if asked:
            candidates.append(asked)
        return min(candidates, default=None)

    join = settings.join or bool(exceeded & {"skinned_meshes", "basic_meshes", "material_slots"})
    materials = lowest(settings.materials, "material_slots", "materials_per_mesh")
    if join and "materials_per_mesh" in limits:
        materials = int(min(materials or math.inf, limits["materials_per_mesh"]))
    if "textures" in exceeded:
        materials = 1
    asked_triangles = _asked_triangles(settings, avatar) if settings.triangles else None
    device_influences = limits.get("influences_per_vertex", _UNLIMITED_INFLUENCES)
    return replace(
        settings,
        triangles=lowest(asked_triangles, "triangles"),
        bones=lowest(settings.bones, "bones", "joints_per_mesh"),
        influences=int(min(settings.influences or _UNLIMITED_INFLUENCES, device_influences)),
        join=join,
        materials=materials,
    )


def _with_lighter_meshes(
    whole: Avatar, settings: Settings, profile: devices.Profile | None, cards: set[str], report: Report
) -> Steps[Avatar]:
    """Fewer triangles and draw calls. While the result is over a limit, all is tried again with still fewer.

    `cards` names the materials that were cut out.
    """
    limits = profile.limits if profile else {}
    most = amount(settings.triangles, whole.triangle_count)
    allowed = min(
        _asked_triangles(settings, whole) if settings.triangles else math.inf, limits.get("triangles", math.inf)
    )
    is_one_sided = devices.SEE_THROUGH in limits
    if is_one_sided and math.isfinite(allowed):
        most = yield from _triangles_for_fronts(whole, int(allowed))
    for _ in range(_ATTEMPTS):
        attempt = report.aside()  # only the last one's warnings hold
        light = whole
        if settings.triangles or most < whole.triangle_count:
            light = yield from run_steps(whole, attempt, Simplify(most, settings.symmetry, settings.bake_normals))
        baked = yield from _with_baked_maps(whole, light, settings, profile, cards, attempt)
        if is_one_sided:
            baked = yield from _with_backs(baked, allowed, attempt)
        avatar = yield from run_steps(baked, attempt, *_steps_to_fewer_draws(settings, limits))

        room = [limits[name] / max(1, devices.figure(avatar, name)) for name in _FOLLOW_TRIANGLES if name in limits]
        if avatar.triangle_count > light.triangle_count:  # faces have been given backs
            room.append(allowed / avatar.triangle_count)
        share = min(room, default=1)
        if share >= 1:
            break
        most = max(1, int(light.triangle_count * share * _RETRY_MARGIN))
    for warning in attempt.warnings:
        report.warn(warning)
    return avatar


def _seen_backs(avatar: Avatar) -> Steps[sides.Backs]:
    return offload("Looking for backs that show", lambda _: sides.seen_backs(avatar))


def _triangles_for_fronts(whole: Avatar, allowed: int) -> Steps[int]:
    """So many that the backs which are needed fit beside them, as far as that can be told before simplifying."""
    backs = yield from _seen_backs(whole)
    share = min(_BACKS_SHARE_GROWTH * backs.needed_triangles / max(1, whole.triangle_count), _MOST_BACKS_SHARE)
    return min(whole.triangle_count, allowed - min(backs.needed_triangles, int(share * allowed)))


def _with_backs(light: Avatar, allowed: float, report: Report) -> Steps[Avatar]:
    """Those that show the most, while there is room. Those that are needed may exceed it, so that it is tried again."""
    backs = yield from _seen_backs(light)
    room = allowed - light.triangle_count
    needed = min(backs.needed_triangles, _MOST_BACKS_SHARE * allowed)
    if room < _ENOUGH_BACKS_SHARE * needed:
        room = needed
    return (yield from run_steps(light, report, AddBacks(backs.within(room))))


def _with_true_triangle_counts(avatar: Avatar, source: Avatar) -> Avatar:
    """Cutting and backs add triangles round the simplifying, whose record should give those of the files."""
    earlier = avatar.changes[: len(source.changes)]
    own = list(avatar.changes[len(source.changes) :])
    before = source.triangle_count
    for index, change in enumerate(own):
        if change.kind == "hidden_triangles":
            before -= change.before - change.after
            own[index] = replace(change, before=source.triangle_count, after=before)
        elif change.kind == "triangles":
            own[index] = replace(change, before=before, after=avatar.triangle_count)
    return replace(avatar, changes=(*earlier, *own)) if own else avatar


def _with_baked_maps(
    whole: Avatar, light: Avatar, settings: Settings, profile: devices.Profile | None, cards: set[str], report: Report
) -> Steps[Avatar]:
    """Unasked, only where the new maps fit in the memory of the old ones."""
    device_wants_it = profile and profile.normal_maps and not settings.no_bake_normals and settings.textures != "keep"
    if settings.textures == "none" or not (settings.bake_normals or device_wants_it):
        return light
    merges = len(atlases.materials_in_use(light)) > (settings.materials or math.inf)
    plan = baking.plan_for(light, merges=merges, cards=cards)
    if light is whole or not plan.materials:
        if settings.bake_normals:
            reason = (
                "no triangles were removed; lower --triangles" if light is whole else "no material is lit and solid"
            )
            report.warn(f"No normals were baked, since {reason}.")
            report.used_options.add("bake_normals")
        return light
    side = _baked_side(light, plan, settings, profile.limits if profile else {})
    if not side:
        return light
    return (yield from run_steps(light, report, BakeMaps(whole, plan, side)))


def _baked_side(light: Avatar, plan: baking.Plan, settings: Settings, limits: _Limits) -> int | None:
    """In pixels. None where the maps would be too small to be worth baking."""
    least, most = _USUAL_BAKED_SIDES
    side = math.sqrt(plan.texels / len(plan.sheets))
    if settings.bake_normals:
        side = max(side, _BAKED_TEXELS_ALONG_A_TRIANGLE * math.sqrt(light.triangle_count))
        side = np.clip(2 ** np.ceil(np.log2(side)), least, most)
    if side < _LEAST_BAKED_SIDE:
        return None
    usual_mb = devices.memory_mb(least**2 * len(plan.sheets))
    side_in_memory = least * math.sqrt(limits.get("texture_memory_mb", math.inf) / usual_mb)
    pixels = int(min(side, side_in_memory, settings.texture_size or most, limits.get("texture_size_px", most)))
    if light.component(Conventions).power_of_two:
        return _power_of_two_up_to(pixels)
    return max(4, pixels // 4 * 4)  # graphics cards compress in blocks of four


def _steps_to_fewer_draws(settings: Settings, limits: _Limits) -> list[Step]:
    steps: list[Step] = []
    if settings.join:
        steps.append(JoinMeshes())
    if settings.materials:
        side = _longest_side(settings, limits, atlases.LARGEST_SIDE)
        while side > _LEAST_ATLAS_SIDE and devices.memory_mb(side**2) > limits.get("texture_memory_mb", math.inf):
            side //= 2
        steps.append(MergeMaterials(settings.materials, side))
    return steps


def _with_no_more_texture_memory(limits: _Limits, source: Avatar) -> _Limits:
    """An atlas or a new map must not make the avatar heavier."""
    most_mb = max(devices.texture_memory_mb(source), _LEAST_TEXTURES_MB)
    return limits | {"texture_memory_mb": min(most_mb, limits.get("texture_memory_mb", most_mb))}


def _with_smaller_textures(avatar: Avatar, settings: Settings, limits: _Limits, report: Report) -> Steps[Avatar]:
    largest = int(devices.figure(avatar, "texture_size_px"))
    side = min(largest, _longest_side(settings, limits, largest))
    colours: frozenset[int] = frozenset()
    most_mb = limits.get("texture_memory_mb", math.inf)
    while side > 1 and devices.texture_memory_mb(avatar, side) > most_mb:
        side = _power_of_two_up_to(side - 1)
    if devices.SEE_THROUGH in limits and side < largest <= _longest_side(settings, limits, largest):
        colours = _colour_maps_with_room(avatar, side, most_mb)
    square = "oblong_textures" in limits and devices.figure(avatar, "oblong_textures") > 0
    power_of_two = avatar.component(Conventions).power_of_two
    if settings.texture_size or side < largest or square or power_of_two:
        avatar = yield from run_steps(avatar, report, ShrinkTextures(side, square, power_of_two, colours))
    if stated_side := settings.texture_size or int(limits.get("texture_size_px", 0)):
        avatar = textures.with_smaller_thumbnail(avatar, stated_side // 2)
    return avatar


def _colour_maps_with_room(avatar: Avatar, side: int, most_mb: float) -> frozenset[int]:
    """Their images, if they fit in memory at twice `side` while the others shrink to it."""
    colours = frozenset(material.maps["colour"].image for material in avatar.materials if "colour" in material.maps)
    others = tuple(image for index, image in enumerate(avatar.images) if index not in colours)
    own = tuple(avatar.images[index] for index in colours)
    colours_mb = devices.texture_memory_mb(replace(avatar, images=own), 2 * side)
    others_mb = devices.texture_memory_mb(replace(avatar, images=others), side)
    return colours if colours_mb + others_mb <= most_mb else frozenset()


def _longest_side(settings: Settings, limits: _Limits, otherwise: int) -> int:
    return int(min(settings.texture_size or otherwise, limits.get("texture_size_px", otherwise)))


def _power_of_two_up_to(number: int) -> int:
    return 1 << (number.bit_length() - 1)


def _compare_with_device(source: Avatar, result: Avatar, profile: devices.Profile, report: Report) -> None:
    report.budgets = devices.budgets(source, profile, result)
    report.device = profile.title
    if result.metre != 1 and "height_m" in profile.limits:
        report.warn(
            f'"{result.name}" is {result.size:.0f} units long, which were counted as centimetres. '
            "Scale it by 0.01 in Blender, or where you import it."
        )
    for row in report.budgets:
        warn_if_over(row, profile, report)
