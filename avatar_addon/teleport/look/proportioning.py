"""Give a humanoid other lengths and girths. Each part is stretched along itself, and the skin blends between them."""

from dataclasses import replace

import numpy as np

from ...geometry import rotations
from ...geometry.arrays import Array, length, unit
from ...geometry.signals import fade
from ...humanoid import measuring
from ...humanoid.body import Body
from ...humanoid.recognition.recognise import Humanoid
from ...humanoid.roles import ARM, LEG, SIDES
from ...model import edits
from ...model.avatar import Avatar
from ...model.edits import moved_mesh
from ...model.posing import blended

LENGTHS = ("ArmLength", "LegLength", "TorsoLength", "NeckLength", "HeadHeight", "Shoulders", "HipWidth")
_UPRIGHT = ("LegLength", "TorsoLength", "NeckLength", "HeadHeight")
_STRETCH_RANGE, _FOOT_RANGE, _GIRTH_RANGE = (0.2, 5.0), (0.6, 1.3), (0.6, 1.6)
_ROUNDS = 5


def resized(humanoid: Humanoid, height: float, lengths: dict[str, float]) -> Avatar:
    """The height is met exactly. Lengths that do not add up to it are taken as proportions."""
    body, present = Body(humanoid), measuring.proportions(humanoid)
    scale = height / measuring.height_of(humanoid.avatar, humanoid)
    wanted = {name: value / scale for name, value in lengths.items() if name in present}
    factors = dict.fromkeys([*LENGTHS, "Foot"], 1.0)
    free = [name for name in _UPRIGHT if name not in wanted and name in present]
    avatar = humanoid.avatar
    for _ in range(_ROUNDS if wanted else 0):
        now = replace(humanoid, avatar=_stretched(body, factors, clips=False))
        measured = measuring.proportions(now)
        changes = {name: value - measured[name] for name, value in wanted.items() if name in measured}
        for name, change in changes.items():
            factors[name] = float(np.clip(factors[name] * (1 + change / measured[name]), *_STRETCH_RANGE))
        short = height / scale - measuring.height_of(now.avatar, now) - sum(changes.get(n, 0) for n in _UPRIGHT)
        for name in free:
            factors[name] = float(np.clip(factors[name] + short / sum(present[n] for n in free), *_STRETCH_RANGE))
        if not free and (ankle := body.height_of("leftFoot")) > 0.02 * body.leg:
            factors["Foot"] = float(np.clip(factors["Foot"] + short / ankle, *_FOOT_RANGE))
    if wanted:
        avatar = _stretched(body, factors, clips=True)
    now = replace(humanoid, avatar=avatar)
    scale = height / measuring.height_of(avatar, now)
    floor = measuring.extent(now)[0] * humanoid.axes[:, 2]
    return edits.transform(avatar, np.eye(3), scale, floor * (1 - scale))


def _stretched(body: Body, factors: dict[str, float], *, clips: bool) -> Avatar:
    avatar, skeleton = body.avatar, body.skeleton
    warps = _warps(body, factors)
    up = body.humanoid.axes[:, 2]
    floors = [min(body.sole(s).lowest(w[None], up)[0] for s in SIDES) for w in (body.humanoid.stance, warps)]
    warps[:, :3, 3] += np.outer(body.carried, up) * (floors[0] - floors[1])
    heads, tails = (rotations.transform(warps, points) for points in (skeleton.heads, skeleton.tails))
    lengths = np.where(skeleton.lengths > 0, length(tails - heads), 0)
    skeleton = replace(skeleton, rest=rotations.affine(skeleton.rest[:, :3, :3], heads), lengths=lengths)
    if not clips:  # for measuring, which needs neither normals nor the keys' own shapes
        points = (rotations.transform(blended(mesh.skin, warps), mesh.shaped()) for mesh in avatar.meshes)
        meshes = tuple(replace(m, positions=p, shape_keys=()) for m, p in zip(avatar.meshes, points, strict=True))
        return replace(avatar, skeleton=skeleton, meshes=meshes, clips=())
    # Whatever travels does so in leg lengths, which keeps planted feet from sliding.
    travels = (body.carriers != skeleton.parents) | (body.carriers < 0) | ~body.carried
    strides = np.where(travels, factors["LegLength"], 1)[:, None]
    return replace(
        edits.reshape(avatar, warps, skeleton),
        clips=tuple(replace(clip, translations=clip.translations * strides) for clip in avatar.clips),
    )


def _warps(body: Body, factors: dict[str, float]) -> Array:
    """(B, 4, 4) each bone's affine change."""
    humanoid, axes = body.humanoid, body.humanoid.axes
    hips, shoulders = humanoid.between("UpperLeg"), humanoid.between("UpperArm")

    def about(linear: Array, old: Array, new: Array) -> Array:
        return rotations.affine(linear, new - linear @ old)

    def scaled(*sizes: float) -> Array:
        return axes * sizes @ axes.T

    def trunk(width: float) -> Array:
        return about(scaled(width, 1, factors["TorsoLength"]), hips, hips)

    widths = (factors["HipWidth"], factors["Shoulders"])
    top = rotations.transform(trunk(widths[1]), shoulders)
    neck = about(scaled(1, 1, factors["NeckLength"]), shoulders, top)
    starts = np.append(0, body.spine[1][:-1] + body.spine[1][1:]) / 2
    by_bone = {
        bone: trunk(float(np.interp(at, (0, 1), widths))) for bone, at in zip(body.spine[0], starts, strict=True)
    }
    by_bone |= dict.fromkeys(body.neck[0][1:], neck)
    skull = humanoid.at("head")
    by_bone[body.roles["head"]] = about(factors["HeadHeight"] * np.eye(3), skull, rotations.transform(neck, skull))
    for side in SIDES:
        by_bone |= {body.roles[role]: trunk(widths[1]) for role in [side + "Shoulder"] if role in body.roles}
        for parts, name, width in ((ARM, "ArmLength", widths[1]), (LEG, "LegLength", widths[0])):
            warp = trunk(width)
            for part, following in zip(parts, [*parts[1:], None], strict=True):
                joint = humanoid.at(side + part)
                way = unit(humanoid.at(side + following) - joint) if following else np.zeros(3)
                linear = scaled(1, 1, factors["Foot"]) if part == "Foot" else np.eye(3)
                linear = linear + (factors[name] - 1) * np.outer(way, way)
                by_bone[body.roles[side + part]] = warp = about(linear, joint, rotations.transform(warp, joint))
    warps = np.tile(np.eye(4), (len(body.skeleton), 1, 1))
    for bone in body.order:
        warps[bone] = (
            by_bone[bone] if bone in by_bone else warps[body.carriers[bone]] if body.carriers[bone] >= 0 else np.eye(4)
        )
    return warps


def with_girths(humanoid: Humanoid, girths: dict[str, float]) -> Avatar:
    """The trunk's skin is widened or narrowed about its middle. The bones stay."""
    up, hips, shoulders = humanoid.axes[:, 2], humanoid.between("UpperLeg"), humanoid.between("UpperArm")
    bones = humanoid.region(*measuring.TORSO, *(side + part for side in SIDES for part in ("UpperLeg", "Shoulder")))
    places, factors, now = [-0.6, *measuring.GIRTHS.values(), 1.1], np.ones(len(measuring.GIRTHS)), humanoid
    for _ in range(3):
        measured = measuring.girths(now)
        changes = [
            girths[name] / measured[name] if name in girths and measured.get(name) else 1 for name in measuring.GIRTHS
        ]
        factors, meshes = (factors * changes).clip(*_GIRTH_RANGE), []
        for mesh in humanoid.avatar.meshes:
            along = (mesh.positions - hips) @ up / ((shoulders - hips) @ up)
            swell = np.interp(along, places, [0, *(factors - 1), 0]) * fade(measuring.share_in(mesh, bones), 0, 0.8)
            linear = swell[:, None, None] * (np.eye(3) - np.outer(up, up))
            middle = hips + np.outer(along, shoulders - hips)
            matrices = rotations.affine(np.eye(3) + linear, -np.einsum("vij,vj->vi", linear, middle))
            meshes.append(moved_mesh(mesh, matrices[:, :3]))
        now = replace(humanoid, avatar=replace(humanoid.avatar, meshes=tuple(meshes)))
    return now.avatar
