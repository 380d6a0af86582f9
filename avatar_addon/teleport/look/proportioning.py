"""Give a humanoid other lengths and girths. Each part is stretched along itself, and the skin blends between them.

A measurement does not follow its part's factor exactly, since skin is shared and parts slant. So the factors are found
by iteration: stretch, measure, and correct each by what is still missing.
"""

from dataclasses import replace

import numpy as np

from ...geometry import rotations
from ...geometry.arrays import Array, length, unit
from ...geometry.signals import fade
from ...humanoid import measuring
from ...humanoid.body import Body
from ...humanoid.recognition.recognise import Humanoid
from ...humanoid.roles import ARM, LEG, SIDE_SIGNS, SIDES
from ...model import edits
from ...model.avatar import Avatar
from ...model.edits import moved_mesh
from ...model.mesh import Mesh
from ...model.posing import blended
from ...model.skeleton import Skeleton

LENGTHS = ("ArmLength", "LegLength", "TorsoLength", "NeckLength", "HeadHeight", "Shoulders", "HipWidth")
_UPRIGHT = ("LegLength", "TorsoLength", "NeckLength", "HeadHeight")
"""The lengths that add up to the height, together with the feet."""
_LENGTH_ROUNDS = 5
_LENGTH_FACTORS = (0.2, 5.0)
_FOOT_FACTORS = (0.6, 1.3)
_LOWEST_ANKLE = 0.02
"""In leg lengths. Flatter feet are not stretched to make up the height."""

_GIRTH_ROUNDS = 3
_GIRTH_FACTORS = (0.6, 1.6)
_SWELL_BOTTOM = -0.6
_SWELL_TOP = 1.1
"""Where a change of girth has died away: 0 is at the hip joints, and 1 at the shoulders."""
_FULL_SWELL_WEIGHT = 0.8
"""A vertex with this much of its weight on the trunk follows it in full."""


def resized(humanoid: Humanoid, height: float, lengths: dict[str, float]) -> Avatar:
    """In metres, and of that height. Lengths that do not add up to it are taken as proportions. The floor stays."""
    present = measuring.proportions(humanoid)
    scale = height / measuring.height_of(humanoid.avatar, humanoid)
    wanted = {name: value / scale for name, value in lengths.items() if name in present}
    if wanted:
        body = Body(humanoid)
        factors = _fitted_factors(body, present, wanted, height / scale)
        humanoid = replace(humanoid, avatar=_stretched(body, factors))
    scale = height / measuring.height_of(humanoid.avatar, humanoid)
    sole_level, _ = measuring.extent(humanoid)
    floor = sole_level * humanoid.axes[:, 2]
    return edits.transform(humanoid.avatar, np.eye(3), scale, floor * (1 - scale), metre=1)


def _fitted_factors(body: Body, present: dict[str, float], wanted: dict[str, float], height: float) -> dict[str, float]:
    """A factor for each of `LENGTHS` and for "Foot". All lengths are in the avatar's present units.

    What the height lacks goes to the upright parts that have no wanted length, or else to the feet.
    """
    factors = dict.fromkeys([*LENGTHS, "Foot"], 1.0)
    free = [name for name in _UPRIGHT if name not in wanted and name in present]
    free_length = sum(present[name] for name in free)
    ankle_height = body.height_of("leftFoot")
    for _ in range(_LENGTH_ROUNDS):
        draft = replace(body.humanoid, avatar=_stretched_for_measuring(body, factors))
        measured = measuring.proportions(draft)
        errors = {name: value - measured[name] for name, value in wanted.items() if name in measured}
        for name, error in errors.items():
            factors[name] = float(np.clip(factors[name] * (1 + error / measured[name]), *_LENGTH_FACTORS))
        corrected = sum(errors.get(name, 0) for name in _UPRIGHT)
        height_error = height - measuring.height_of(draft.avatar, draft) - corrected
        for name in free:
            factors[name] = float(np.clip(factors[name] + height_error / free_length, *_LENGTH_FACTORS))
        if not free and ankle_height > _LOWEST_ANKLE * body.leg:
            factors["Foot"] = float(np.clip(factors["Foot"] + height_error / ankle_height, *_FOOT_FACTORS))
    return factors


def _stretched(body: Body, factors: dict[str, float]) -> Avatar:
    warps = _warps(body, factors)
    reshaped = edits.reshape(body.avatar, warps, _warped_skeleton(body.skeleton, warps))
    # Whatever travels does so in leg lengths, which keeps planted feet from sliding.
    travels = (body.carriers != body.skeleton.parents) | (body.carriers < 0) | ~body.carried
    strides = np.where(travels, factors["LegLength"], 1)[:, None]
    clips = tuple(replace(clip, translations=clip.translations * strides) for clip in body.avatar.clips)
    return replace(reshaped, clips=clips)


def _stretched_for_measuring(body: Body, factors: dict[str, float]) -> Avatar:
    """Quicker than `_stretched`, since measuring needs neither normals, shape keys nor clips."""
    warps = _warps(body, factors)
    meshes = []
    for mesh in body.avatar.meshes:
        positions = rotations.transform(blended(mesh.skin, warps), mesh.shaped())
        meshes.append(replace(mesh, positions=positions, shape_keys=()))
    return replace(body.avatar, skeleton=_warped_skeleton(body.skeleton, warps), meshes=tuple(meshes), clips=())


def _warped_skeleton(skeleton: Skeleton, warps: Array) -> Skeleton:
    """With its heads and lengths changed by (B, 4, 4) matrices. The bones keep their axes."""
    heads = rotations.transform(warps, skeleton.heads)
    tails = rotations.transform(warps, skeleton.tails)
    lengths = np.where(skeleton.lengths > 0, length(tails - heads), 0)
    return replace(skeleton, rest=rotations.affine(skeleton.rest[:, :3, :3], heads), lengths=lengths)


def _warps(body: Body, factors: dict[str, float]) -> Array:
    """(B, 4, 4) each bone's affine change, in the world. The soles stay on the floor."""
    by_bone = _trunk_warps(body, factors)
    for side in SIDES:
        by_bone |= _limb_warps(body, factors, side)
    warps = np.tile(np.eye(4), (len(body.skeleton), 1, 1))
    for bone in body.order:
        if bone in by_bone:
            warps[bone] = by_bone[bone]
        elif body.carriers[bone] >= 0:
            warps[bone] = warps[body.carriers[bone]]

    up = body.humanoid.axes[:, 2]

    def sole_level(matrices: Array) -> float:
        return min(body.sole(side).lowest(matrices[None], up)[0] for side in SIDES)

    warps[:, :3, 3] += np.outer(body.carried, up) * (sole_level(body.humanoid.stance) - sole_level(warps))
    return warps


def _taking(linear: Array, old: Array, new: Array) -> Array:
    """(4, 4) with a (3, 3) linear part, which takes the (3,) point `old` to `new`."""
    return rotations.affine(linear, new - linear @ old)


def _scaling(humanoid: Humanoid, *, width: float = 1, height: float = 1) -> Array:
    """(3, 3) along the body's own axes."""
    return humanoid.axes * (width, 1, height) @ humanoid.axes.T


def _torso_warp(humanoid: Humanoid, factors: dict[str, float], width: float) -> Array:
    """(4, 4) the torso's stretch with this factor on its width. The point between the hip joints stays."""
    hips = humanoid.between("UpperLeg")
    return _taking(_scaling(humanoid, width=width, height=factors["TorsoLength"]), hips, hips)


def _trunk_warps(body: Body, factors: dict[str, float]) -> dict[int, Array]:
    """(4, 4) by bone, from the hips to the head. The factor on the width goes from the hips' to the shoulders'."""
    humanoid = body.humanoid
    spine_bones, ends = body.spine
    places = np.append(0, ends[:-1] + ends[1:]) / 2
    widths = np.interp(places, (0, 1), (factors["HipWidth"], factors["Shoulders"]))
    warps = {bone: _torso_warp(humanoid, factors, width) for bone, width in zip(spine_bones, widths, strict=True)}

    shoulders = humanoid.between("UpperArm")
    new_shoulders = rotations.transform(_torso_warp(humanoid, factors, factors["Shoulders"]), shoulders)
    neck = _taking(_scaling(humanoid, height=factors["NeckLength"]), shoulders, new_shoulders)
    neck_bones, _ = body.neck
    warps |= dict.fromkeys(neck_bones[1:], neck)  # the first is the chest
    head = humanoid.at("head")
    warps[body.roles["head"]] = _taking(factors["HeadHeight"] * np.eye(3), head, rotations.transform(neck, head))
    return warps


def _limb_warps(body: Body, factors: dict[str, float], side: str) -> dict[int, Array]:
    """(4, 4) by bone, for one side. Each starts where the bone above takes its head. Hands keep their size."""
    humanoid = body.humanoid
    warps = {}
    if side + "Shoulder" in body.roles:
        warps[body.roles[side + "Shoulder"]] = _torso_warp(humanoid, factors, factors["Shoulders"])
    limbs = (
        (ARM, factors["ArmLength"], factors["Shoulders"], np.eye(3)),
        (LEG, factors["LegLength"], factors["HipWidth"], _scaling(humanoid, height=factors["Foot"])),
    )
    for parts, factor, width, end_linear in limbs:
        top, middle, end = (humanoid.at(side + part) for part in parts)
        linears = (_stretch_along(middle - top, factor), _stretch_along(end - middle, factor), end_linear)
        warp = _torso_warp(humanoid, factors, width)
        for part, joint, linear in zip(parts, (top, middle, end), linears, strict=True):
            warp = _taking(linear, joint, rotations.transform(warp, joint))
            warps[body.roles[side + part]] = warp
    return warps


def _stretch_along(vector: Array, factor: float) -> Array:
    """(3, 3) that scales only in the direction of a (3,) vector."""
    direction = unit(vector)
    return np.eye(3) + (factor - 1) * np.outer(direction, direction)


def with_limb_ends(humanoid: Humanoid, *, hands: float = 1, feet: float = 1, knees: float = 0) -> Avatar:
    """Hands and feet grow by these factors, and the knees move so far inwards. Wrists, ankles and soles stay."""
    skeleton = humanoid.avatar.skeleton
    warps = np.tile(np.eye(4), (len(skeleton), 1, 1))
    along_floor = humanoid.axes * (feet, feet, 1) @ humanoid.axes.T
    for side, sign in SIDE_SIGNS.items():
        wrist = humanoid.at(side + "Hand")
        hip, knee, ankle = (humanoid.at(side + part) for part in LEG)
        hand_roles = (role for role in measuring.HANDS if role.startswith(side))
        warps[humanoid.region(*hand_roles)] = _taking(hands * np.eye(3), wrist, wrist)
        warps[humanoid.region(side + "Foot", side + "Toes")] = _taking(along_floor, ankle, ankle)
        shift = -sign * knees * humanoid.axes[:, 0]
        for part, still in (("UpperLeg", hip), ("LowerLeg", ankle)):
            span = knee - still
            shear = np.eye(3) + np.outer(shift, unit(span)) / (length(span) or 1)
            warps[humanoid.region(side + part)] = _taking(shear, still, still)
    return edits.reshape(humanoid.avatar, warps, _warped_skeleton(skeleton, warps))


def with_head_scaled(humanoid: Humanoid, factor: float) -> Avatar:
    """About its joint."""
    skeleton = humanoid.avatar.skeleton
    joint = humanoid.at("head")
    warps = np.tile(np.eye(4), (len(skeleton), 1, 1))
    warps[humanoid.region(*measuring.HEAD)] = _taking(factor * np.eye(3), joint, joint)
    return edits.reshape(humanoid.avatar, warps, _warped_skeleton(skeleton, warps))


def with_girths(humanoid: Humanoid, girths: dict[str, float]) -> Avatar:
    """The trunk's skin is widened or narrowed about its middle. The bones stay."""
    bones = humanoid.region(*measuring.TORSO, *(side + part for side in SIDES for part in ("UpperLeg", "Shoulder")))
    factors = np.ones(len(measuring.GIRTHS))
    result = humanoid
    for _ in range(_GIRTH_ROUNDS):
        measured = measuring.girths(result)
        ratios = [
            girths[name] / measured[name] if name in girths and measured.get(name) else 1 for name in measuring.GIRTHS
        ]
        factors = (factors * ratios).clip(*_GIRTH_FACTORS)
        meshes = tuple(_swollen(humanoid, mesh, bones, factors) for mesh in humanoid.avatar.meshes)
        result = replace(humanoid, avatar=replace(humanoid.avatar, meshes=meshes))
    return result.avatar


def _swollen(humanoid: Humanoid, mesh: Mesh, bones: Array, factors: Array) -> Mesh:
    """The skin of a (B,) mask of bones, scaled about the trunk's axis by a factor at each of `measuring.GIRTHS`."""
    up = humanoid.axes[:, 2]
    hips = humanoid.between("UpperLeg")
    trunk = humanoid.between("UpperArm") - hips
    places = (mesh.positions - hips) @ up / (trunk @ up)
    swell = np.interp(places, [_SWELL_BOTTOM, *measuring.GIRTHS.values(), _SWELL_TOP], [0, *(factors - 1), 0])
    swell = swell * fade(measuring.share_in(mesh, bones), 0, _FULL_SWELL_WEIGHT)
    growth = swell[:, None, None] * (np.eye(3) - np.outer(up, up))
    centres = hips + np.outer(places, trunk)
    matrices = rotations.affine(np.eye(3) + growth, -np.einsum("vij,vj->vi", growth, centres))
    return moved_mesh(mesh, matrices[:, :3])
