"""Fit an avatar to the settings and to a device's profile, one step after another."""

from dataclasses import replace
from functools import partial

import numpy as np

from ...adapt import devices, springs
from ...adapt.bones import reduce_bones
from ...adapt.frames import reduce_frames
from ...adapt.hidden import without_hidden_faces
from ...adapt.influences import limit_influences
from ...adapt.joining import join_meshes, with_distinct_slots
from ...adapt.materials import atlases, baking, textures
from ...adapt.simplify.triangles import simplify
from ...core.errors import SettingsError
from ...core.option_kinds import amount
from ...core.options import Settings
from ...core.report import Budget, Report, listed, words
from ...core.steps import Steps, offload
from ...humanoid.recognition.recognise import Humanoid, recognise
from ...model.avatar import Avatar
from ...model.components.constraints import Constraints
from ...model.components.conventions import Conventions
from ...model.skeleton import is_socket

_FOLLOW_TRIANGLES = ("vertices", "vertices_per_material", "triangles_per_material")
_RETRIES = 4
_LEAST_TEXTURES_MB, _LEAST_BAKED_SIDE, _USUAL_BAKED_SIDES = 0.34, 512, (1024, 2048)
_REMEDIES = {
    "bones": "Humanoid bones, sockets, colliders and pinned bones stay; delete some in Blender.",
    "joints_per_mesh": "Humanoid bones, sockets and pinned bones stay; split the mesh in Blender.",
    "spring_joints": "Lower --bones, or remove springs in the panel.",
    "clip_seconds": "Shorten the clip, or leave it out with --clips.",
    "textures": "Remove a kind of map, such as the normal map, in Blender.",
    devices.DOWNLOAD: "Lower --texture-size, or leave clips out with --clips.",
}


def adapt(avatar: Avatar, settings: Settings, report: Report) -> Steps[Avatar]:
    """Where both the settings and the profile name a figure, the lower one holds."""
    names = avatar.skeleton.names
    if unknown := [name for name in settings.pin if name not in names]:
        raise SettingsError(f"The avatar has no bone named {listed(unknown)} to pin; it has {listed(names, 12)}.")
    profile = devices.load(settings.profile) if settings.profile else None
    limits, source = profile.limits if profile else {}, avatar
    if settings.textures == "none":
        avatar = textures.without_textures(avatar)
    if settings.remove_hidden:
        dressed = avatar
        avatar = yield from offload(
            "Finding hidden skin", partial(without_hidden_faces, dressed, _below(recognise(dressed), "head"))
        )
    if profile:
        avatar = replace(avatar, meshes=tuple(map(with_distinct_slots, avatar.meshes)))
        settings = _tightened(avatar, settings, limits)
    if settings.frames and avatar.clips:
        wanted = settings.frames
        avatar = yield from offload("Choosing frames", lambda _: reduce_frames(avatar, wanted, report))
    if settings.bones and len(avatar.skeleton) > settings.bones:
        tipped = springs.with_tips(avatar)
        fewer = yield from _with_fewer_bones(tipped, settings, settings.bones, report)
        avatar = yield from offload("Refitting the springs", lambda _: springs.refitted(tipped, fewer, report))
        _warn_of_lost_constraints(tipped, avatar, report)
    whole, most = avatar, amount(settings.triangles, avatar.triangle_count)
    allowed = most if settings.triangles else limits.get("triangles")
    for _ in range(_RETRIES):
        attempt = Report()
        avatar = yield from with_fewer_triangles(whole, most, settings, attempt)
        simplified = avatar.triangle_count
        avatar = yield from _with_baked_maps(whole, avatar, settings, profile, attempt)
        avatar = yield from _with_fewer_draws(avatar, settings, limits, attempt)
        shares = [limits[name] / max(1, devices.figure(avatar, name)) for name in _FOLLOW_TRIANGLES if name in limits]
        if allowed and avatar.triangle_count > simplified:  # an atlas has given faces their backs
            shares.append(allowed / avatar.triangle_count)
        if (share := min(shares, default=1)) >= 1:
            break
        most = max(1, int(simplified * share * 0.97))
    for warning in attempt.warnings:
        report.warn(warning)
    if influences := settings.influences:
        avatar = yield from offload("Refitting the weights", lambda _: limit_influences(avatar, influences))
    if profile and not settings.bake_normals:  # an atlas or a new map must not make it heavier
        most_mb = max(devices.texture_memory_mb(source), _LEAST_TEXTURES_MB)
        limits = limits | {"texture_memory_mb": min(most_mb, limits.get("texture_memory_mb", most_mb))}
    avatar = yield from _with_smaller_textures(avatar, settings, limits)
    if side := settings.texture_size or int(limits.get("texture_size_px", 0)):
        avatar = textures.with_smaller_thumbnail(avatar, side // 2)
    if profile:
        report.budgets, report.device = devices.budgets(source, profile, avatar), profile.title
        if avatar.metre != 1 and "height_m" in limits:
            report.warn(
                f'"{avatar.name}" is {avatar.size:.0f} units long, which were counted as centimetres. '
                "Scale it by 0.01 in Blender, or where you import it."
            )
        for row in report.budgets:
            warn_if_over(row, profile, report)
    return avatar


def warn_if_over(row: Budget, profile: devices.Profile, report: Report) -> None:
    if not row.met:
        remedy = _REMEDIES.get(row.figure, "Scale the avatar in Blender." if row.figure.endswith("_m") else "")
        figure = words(row.figure).lower().replace("(mb)", "(MB)")
        report.warn(
            f"{profile.title} allows {row.limit:g} for {figure}, and the result has {row.after:g}. {remedy}".strip()
        )


def with_fewer_triangles(avatar: Avatar, most: int, settings: Settings, report: Report) -> Steps[Avatar]:
    if avatar.triangle_count <= most:
        return avatar
    humanoid, symmetry = recognise(avatar), settings.symmetry
    head, hands = _below(humanoid, "head"), _below(humanoid, "leftHand", "rightHand")
    axes = humanoid.axes if humanoid else None
    return (
        yield from offload(
            "Simplifying",
            lambda told: simplify(
                avatar,
                most,
                report,
                head=head,
                hands=hands,
                axes=axes,
                will_bake=settings.bake_normals,
                symmetry=symmetry,
                progress=told,
            ),
        )
    )


def _below(humanoid: Humanoid | None, *wanted: str) -> tuple[int, ...]:
    if not humanoid:
        return ()
    tops = (humanoid.roles[role] for role in wanted if role in humanoid.roles)
    return tuple(bone for top in tops for bone in humanoid.avatar.skeleton.subtree(top))


def _with_baked_maps(
    whole: Avatar, light: Avatar, settings: Settings, profile: devices.Profile | None, report: Report
) -> Steps[Avatar]:
    """Unasked, only where the new maps fit in the memory of the old ones."""
    is_usual = profile and profile.normal_maps and not settings.no_bake_normals and settings.textures != "keep"
    if settings.textures == "none" or not (settings.bake_normals or is_usual):
        return light
    plan = baking.plan_for(light, merges=len(atlases.materials_in_use(light)) > (settings.materials or np.inf))
    if light is whole or not plan.materials:
        if settings.bake_normals:
            reason = (
                "no triangles were removed; lower --triangles" if light is whole else "no material is lit and solid"
            )
            report.warn(f"No normals were baked, since {reason}.")
        return light
    limits, (least, most) = profile.limits if profile else {}, _USUAL_BAKED_SIDES
    side = np.sqrt(plan.texels / len(plan.sheets))
    side = (
        np.clip(2 ** np.ceil(np.log2(max(side, 15 * np.sqrt(light.triangle_count)))), least, most)
        if settings.bake_normals
        else side
    )
    room = np.sqrt(limits.get("texture_memory_mb", np.inf) / devices.memory_mb(2**20 * len(plan.sheets))) * 1024
    if side < _LEAST_BAKED_SIDE:
        return light
    side = int(min(side, room, settings.texture_size or most, limits.get("texture_size_px", most)))
    side = 1 << side.bit_length() - 1 if light.component(Conventions).power_of_two else max(4, side // 4 * 4)
    return (
        yield from offload(
            "Baking the maps", partial(baking.bake, whole, light, plan, side, _below(recognise(light), "head"))
        )
    )


def _tightened(avatar: Avatar, settings: Settings, limits: dict[str, float]) -> Settings:
    exceeded = {row.figure for row in devices.budgets(avatar, devices.Profile("", limits)) if not row.met}

    def over(name: str) -> bool:
        return name in exceeded

    def least(asked: int | None, *names: str) -> int | None:
        return min([*filter(None, [asked]), *(int(limits[name]) for name in names if over(name))], default=None)

    join = settings.join or over("skinned_meshes") or over("basic_meshes") or over("material_slots")
    materials = least(settings.materials, "material_slots", "materials_per_mesh")
    if join and "materials_per_mesh" in limits:
        materials = int(min(materials or limits["materials_per_mesh"], limits["materials_per_mesh"]))
    return replace(
        settings,
        triangles=least(amount(settings.triangles, avatar.triangle_count), "triangles"),
        bones=least(settings.bones, "bones", "joints_per_mesh"),
        influences=int(min(settings.influences or 255, limits.get("influences_per_vertex", 255))),
        join=join,
        materials=1 if over("textures") else materials,
    )


def _with_fewer_bones(avatar: Avatar, settings: Settings, most: int, report: Report) -> Steps[Avatar]:
    names = avatar.skeleton.names
    staying = {bone for bone, name in enumerate(names) if name in settings.pin}
    staying |= set(humanoid.roles.values()) if (humanoid := recognise(avatar)) else set()
    staying |= {names.index(name) for each in avatar.components for name in each.needed_bones()}
    sockets = {bone for bone, name in enumerate(names) if is_socket(name)} - staying
    staying |= springs.first_joints(avatar, most - len(staying | sockets))
    result = yield from offload("Removing bones", lambda _: reduce_bones(avatar, most, staying | sockets))
    empty = sockets - {bone for mesh in avatar.meshes for bone in np.unique(mesh.skin.entries()[1]).tolist()}
    if empty and result is not avatar and result.changes[-1].error_mm > settings.tolerance_mm:
        # They give way only where that alone keeps every vertex in place.
        exact = yield from offload("Removing bones", lambda _: reduce_bones(avatar, most, staying | (sockets - empty)))
        if len(exact.skeleton) <= most and exact.changes[-1].error_mm <= settings.tolerance_mm:
            gone = [names[bone] for bone in sorted(sockets) if names[bone] not in exact.skeleton.names]
            report.warn(
                f"The empty sockets {listed(gone)} were removed, since keeping them would move the skin by "
                f"{result.changes[-1].error_mm:.1f} mm. Pin them (--pin) to keep them."
            )
            return exact
    if len(result.skeleton) > most and not settings.profile:
        report.warn(f"{len(result.skeleton)} bones are left, and not {most}. {_REMEDIES['bones']}")
    return result


def _warn_of_lost_constraints(before: Avatar, after: Avatar, report: Report) -> None:
    if gone := [each.bone for each in before.component(Constraints).items if each.bone not in after.skeleton.names]:
        report.warn(f"The bones {listed(gone)} were removed with their constraints; pin them (--pin) to keep them.")


def _with_fewer_draws(avatar: Avatar, settings: Settings, limits: dict[str, float], report: Report) -> Steps[Avatar]:
    if settings.join:
        avatar = yield from offload("Joining the meshes", lambda _: join_meshes(avatar, report))
    if not settings.materials:
        return avatar
    side = int(min(settings.texture_size or atlases.LARGEST_SIDE, limits.get("texture_size_px", atlases.LARGEST_SIDE)))
    while side > 256 and devices.memory_mb(side**2) > limits.get("texture_memory_mb", float("inf")):
        side //= 2
    return (
        yield from atlases.merge_materials(avatar, settings.materials, report, side, _below(recognise(avatar), "head"))
    )


def _with_smaller_textures(avatar: Avatar, settings: Settings, limits: dict[str, float]) -> Steps[Avatar]:
    largest = int(devices.figure(avatar, "texture_size_px"))
    side = int(min(largest, settings.texture_size or largest, limits.get("texture_size_px", largest)))
    while side > 1 and devices.texture_memory_mb(avatar, side) > limits.get("texture_memory_mb", float("inf")):
        side = 1 << (side - 1).bit_length() - 1
    square = "oblong_textures" in limits and devices.figure(avatar, "oblong_textures") > 0
    if avatar.component(Conventions).power_of_two:
        return (yield from textures.shrink(avatar, side, square=square, power_of_two=True))
    return avatar if side == largest and not square else (yield from textures.shrink(avatar, side, square=square))
