"""Recognise the humanoid in a rig: by a stated table, by a known family's names, or by shape."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...core.errors import AvaportError
from ...geometry import rotations
from ...geometry.arrays import Array, length, spread, unit
from ...model.avatar import Avatar
from ...model.components.humanoid_map import HumanoidMap
from ...model.posing import skinning_matrices, world_matrices
from ..roles import ARM, FINGERS, LEG, LIMBS, PARENTS, SIDES, TRUNK, parent_among, spoken
from . import by_name
from .by_shape import Tree, digits, find_limbs

_SNAP = float(np.cos(np.radians(20)))
_HEAD_JOINT = 0.4  # of the way from the shoulders to the crown
_UNLIKE_SIDES = 1.4  # as the ratio of two bones' lengths
_PELVIS = re.compile("hip|pelvis", re.IGNORECASE)
_FINGER_WORDS = {
    "Thumb": "thumb",
    "Index": "index|point",
    "Middle": "mid",
    "Ring": "ring",
    "Little": "little|pink|small",
}


@dataclass(frozen=True, eq=False)
class Humanoid:
    avatar: Avatar
    roles: dict[str, int]
    stance: Array
    """(B, 4, 4) skinning matrices of a standing pose: the rest pose, unless that is a heap as in some captures."""

    @property
    def names(self) -> dict[str, str]:
        return {role: self.avatar.skeleton.names[self.roles[role]] for role in PARENTS if role in self.roles}

    @cached_property
    def heads(self) -> Array:
        """(B, 3) in the stance."""
        return rotations.transform(self.stance, self.avatar.skeleton.heads)

    def at(self, role: str) -> Array:
        return self.heads[self.roles[role]]

    def between(self, part: str) -> Array:
        return (self.at("left" + part) + self.at("right" + part)) / 2

    def limb_length(self, parts: tuple[str, ...]) -> float:
        joints = np.array([[self.at(side + part) for part in parts] for side in SIDES])
        return float(length(np.diff(joints, axis=1)).sum() / 2)

    @cached_property
    def axes(self) -> Array:
        """(3, 3) whose columns are the body's left, back and up. Blender's convention is the identity."""
        up = _snapped(self.between("UpperArm") - self.between("Foot"), _SNAP)
        left = sum(self.at("left" + part) - self.at("right" + part) for part in ("UpperLeg", "UpperArm"))
        left = _snapped(left - (left @ up) * up, 0.995)
        left = unit(left - (left @ up) * up)
        axes = np.column_stack([left, np.cross(up, left), up])
        return axes if np.linalg.det(axes) > 0.5 else np.eye(3)  # a wrong bone map can leave it no left and right

    def region(self, *roles: str) -> Array:
        """(B,) the bones that have one of these roles, or hang from one with no other role between."""
        owners = np.full(len(self.heads) + 1, -1)
        owners[list(self.roles.values())] = list(self.roles.values())
        for bone, parent in enumerate(self.avatar.skeleton.parents.tolist()):
            owners[bone] = owners[bone] if owners[bone] >= 0 else owners[parent]
        return np.isin(owners[:-1], [self.roles[role] for role in roles if role in self.roles])


def recognise(avatar: Avatar) -> Humanoid | None:
    skeleton = avatar.skeleton
    if len(skeleton) < len(LIMBS):
        return None
    tree = Tree(avatar)
    numbers = {name: bone for bone, name in enumerate(skeleton.names)}
    stated = {role: numbers[name] for role, name in avatar.roles.items() if role in PARENTS and name in numbers}
    if stated.keys() >= {*LIMBS, "hips", "head"}:
        return Humanoid(avatar, stated, _stance(avatar, stated, anyhow=True))
    for roles in _limb_guesses(tree, avatar):
        if roles and _limbs_hang_together(tree, roles) and len(stance := _stance(avatar, roles)):
            limbs = Humanoid(avatar, roles, stance)
            if whole := _completed(tree, limbs):
                whole = _mirrored(whole) if _feet_point_back(tree, replace(limbs, roles=whole)) else whole
                absent = {role for role, name in avatar.roles.items() if not name} - {*LIMBS, "hips", "head"}
                whole = {r: bone for r, bone in whole.items() if bone not in stated.values() and r not in absent}
                whole |= stated
                return Humanoid(avatar, whole, stance) if whole.keys() >= {*LIMBS, "hips", "head"} else None
    return None


def _limb_guesses(tree: Tree, avatar: Avatar) -> Iterator[dict[str, int] | None]:
    yield from by_name.matches(avatar.skeleton.names)
    yield _if_sides_agree(tree, find_limbs(tree))
    for clip in avatar.clips[:1] if not avatar.meshes else ():  # a capture's rest pose may be a heap
        for pose in world_matrices(avatar.skeleton, clip.take(spread(len(clip.frames), 4)).bases()):
            yield find_limbs(Tree(replace(avatar, skeleton=replace(avatar.skeleton, rest=pose))))


def _if_sides_agree(tree: Tree, roles: dict[str, int] | None) -> dict[str, int] | None:
    """Where one limb lacks a bone, the three that it has are not the other side's three."""
    if not roles:
        return None
    for parts in (ARM, LEG):
        left, right = (length(np.diff(tree.heads[[roles[s + p] for p in parts]], axis=0)) for s in SIDES)
        if (np.maximum(left, right) > _UNLIKE_SIDES * np.minimum(left, right)).any():
            return None
    return roles


def _feet_point_back(tree: Tree, humanoid: Humanoid) -> bool:
    """They do when names put the left on the right, as in a mirrored rig."""
    for side in SIDES:
        foot = humanoid.roles[side + "Foot"]
        toes = humanoid.roles.get(side + "Toes")
        if toes is None and not tree.mass[foot]:
            return False
        tip = rotations.transform(humanoid.stance[foot], tree.centres[foot]) if toes is None else humanoid.heads[toes]
        if (tip - humanoid.heads[foot]) @ humanoid.axes[:, 1] < 0.03 * humanoid.limb_length(LEG):
            return False
    return True


def _mirrored(roles: dict[str, int]) -> dict[str, int]:
    other = dict(zip(SIDES, SIDES[::-1], strict=True))
    return {re.sub("^(left|right)", lambda side: other[side[0]], role): bone for role, bone in roles.items()}


def _check_order(humanoid: Humanoid, name: str) -> None:
    """Only a stated map can be out of order."""
    skeleton, roles = humanoid.avatar.skeleton, humanoid.roles
    for role in (*LIMBS, "head"):
        above = "hips" if role == "head" else parent_among(role, roles) or "hips"
        if roles[role] in skeleton.ancestors(roles[above]):
            bone, lower = skeleton.names[roles[role]], skeleton.names[roles[above]]
            raise AvaportError(
                f'The bone map of "{name}" has "{bone}" as its {spoken(role)} and "{lower}" as its {spoken(above)}, '
                "but the second hangs from the first. Correct the map."
            )


def require_humanoid(avatar: Avatar, source: str = "") -> Humanoid:
    humanoid, stated = recognise(avatar), avatar.roles
    if stated and humanoid:
        _check_order(humanoid, source or avatar.name)
    elif stated and (whole := recognise(avatar.with_components(HumanoidMap()))):
        bare = [spoken(role) for role, bone in whole.names.items() if bone in stated.values() and role not in stated]
        raise AvaportError(
            f'The bone map of "{source or avatar.name}" leaves no bone for its {" or ".join(bare) or "limbs"}. '
            "Correct the map."
        )
    if not humanoid:
        raise AvaportError(
            f'"{source or avatar.name}" is no humanoid: it has no upright trunk with two arms and two legs. It can '
            "still be exported. If it is one, name its bones in Blender under Description and Bones; retarget and "
            "teleport also take a --bone-map."
        )
    return humanoid


def _snapped(vector: Array, cosine: float) -> Array:
    direction = unit(vector)
    return np.sign(direction) * (np.abs(direction) > cosine) if np.abs(direction).max() > cosine else direction


def _limbs_hang_together(tree: Tree, roles: dict[str, int]) -> bool:
    limbs = [[roles[side + part] for part in parts] for side in SIDES for parts in (ARM, LEG)]
    spans = [length(np.diff(tree.heads[limb], axis=0)).min() for limb in limbs]
    return min(spans) > 0 and all(upper in tree.skeleton.ancestors(lower) for upper, lower, _ in limbs)


def _stance(avatar: Avatar, roles: dict[str, int], *, anyhow: bool = False) -> Array:
    """Empty if the legs never continue the trunk, as a four-legged animal's do not."""
    skeleton = avatar.skeleton
    poses = [np.tile(np.eye(4), (1, len(skeleton), 1, 1))]
    clips = avatar.clips[:8] if not avatar.meshes else ()
    poses += [skinning_matrices(skeleton, clip.take(spread(len(clip.frames), 200))) for clip in clips]
    every = np.concatenate(poses)
    shoulders, hips, knees, feet = (
        np.stack([rotations.transform(every[:, roles[s + part]], skeleton.heads[roles[s + part]]) for s in SIDES])
        for part in ("UpperArm", *LEG)
    )
    up = unit((shoulders - hips).mean(axis=0))
    straightness = np.min([(unit(a - b) * up).sum(axis=2) for a, b in ((hips, knees), (knees, feet))], axis=(0, 1))
    square = (unit(shoulders[0] - shoulders[1]) * unit(hips[0] - hips[1])).sum(axis=1)
    whole = (unit(hips - feet) * up).sum(axis=2).min(axis=0)
    if whole[0] > 0.8 and square[0] > 0.9:
        return every[0]
    best = int(np.argmax(straightness + square + up[:, 2]))
    return every[best] if anyhow or whole[best] > 0.6 else every[0, :0]


def _completed(tree: Tree, limbs: Humanoid) -> dict[str, int] | None:
    """Add the trunk, shoulders, toes, eyes and fingers that names did not give."""
    skeleton, roles, up = tree.skeleton, dict(limbs.roles), limbs.axes[:, 2]
    legs, arms = ([roles[side + part] for side in SIDES] for part in ("UpperLeg", "UpperArm"))
    hips, top = tree.fork(*legs, *arms), tree.fork(*arms)
    if hips < 0:
        return None
    if roles.get("hips") not in {hips, *skeleton.ancestors(hips)}:
        options = [bone for bone in (hips, *skeleton.ancestors(hips)[:1]) if bone == hips or tree.mass[bone] > 0]
        roles["hips"] = min(options, key=lambda bone: length(limbs.heads[bone] - limbs.between("UpperLeg")))
    if "head" not in roles:
        in_limbs = {bone for limb in (*legs, *arms) for bone in (*skeleton.subtree(limb), *skeleton.ancestors(limb))}
        roles["head"] = _head(tree, limbs, [bone for bone in skeleton.subtree(hips) if bone not in in_limbs], up)
    line = skeleton.ancestors(roles["head"])[::-1] if roles["head"] >= 0 else []
    if roles["hips"] not in line:
        return None
    roles = _with_spine(tree, limbs, roles, line[line.index(roles["hips"]) + 1 :], top)
    for side, sign in zip(SIDES, (1, -1), strict=True):
        collar = [bone for bone in skeleton.ancestors(roles[side + "UpperArm"]) if top in skeleton.ancestors(bone)]
        toes = [child for child in tree.children(roles[side + "Foot"]) if child == tree.next[roles[side + "Foot"]]]
        eyes = [
            b
            for b in _in_head(tree, roles, r"eye(?!.?(lid|brow|lash|blink))")
            if by_name.side_of(skeleton.names[b]) == sign
        ]
        found = {"Shoulder": collar[-1:], "Toes": toes, "Eye": eyes}
        extra = {side + part: bones[0] for part, bones in found.items() if bones}
        if not any(side + finger + "Proximal" in roles for finger in FINGERS):
            extra |= {side + role: bone for role, bone in _fingers(tree, roles, side, limbs.axes).items()}
        roles = extra | roles
    roles = dict(zip(["jaw"], _in_head(tree, roles, "jaw"), strict=False)) | roles
    return {role: roles[role] for role in PARENTS if role in roles and _is_sound(tree, roles, role)}


def _with_spine(tree: Tree, limbs: Humanoid, roles: dict[str, int], line: list[int], top: int) -> dict[str, int]:
    """`line` runs from above the hips to below the head, and `top` carries the arms."""
    heights = (limbs.heads - limbs.between("UpperArm")) @ limbs.axes[:, 2]
    cut = line.index(top) + 1 if top in line else len(line)
    if cut == len(line) > 1 and heights[line[-1]] > 0.02 * limbs.limb_length(LEG):
        cut -= 1  # a Biped's collar bones hang from its neck
    neck = {"neck": line[cut]} if line[cut:] else {}
    given = [roles[role] for role in TRUNK[1:-1] if role in roles]
    if "spine" in roles and given == [bone for bone in line if bone in given]:
        return neck | roles if neck.get("neck") not in given else roles
    spine = [bone for bone in line[:cut] if not _PELVIS.search(tree.skeleton.names[bone])] or line[:cut]
    others = {role: bone for role, bone in roles.items() if role not in TRUNK[1:-1]}
    return others | neck | {role: spine[index] for role, index in zip(TRUNK[1:4], spread(len(spine), 3), strict=False)}


def _is_sound(tree: Tree, roles: dict[str, int], role: str) -> bool:
    """A lesser role must have a bone of its own, below its parent's."""
    parent = parent_among(role, roles)
    if role in {*LIMBS, "hips", "head"} or not parent:
        return True
    unshared = list(roles.values()).count(roles[role]) == 1
    above = roles[parent_among(parent, roles) or parent] if parent.endswith("Hand") else roles[parent]
    return unshared and (role.endswith("Shoulder") or above in tree.skeleton.ancestors(roles[role]))


def _head(tree: Tree, limbs: Humanoid, options: list[int], up: Array) -> int:
    """On the middle line above the shoulders: the bone that is called so, or lies where a skull joins the neck."""
    offsets, size = (limbs.heads - limbs.between("UpperArm")) @ limbs.axes, limbs.limb_length(LEG)
    options = [b for b in options if tree.live[b] and abs(offsets[b, 0]) < 0.1 * size and offsets[b, 2] > -0.15 * size]
    named = [bone for bone in options if re.search(r"head|skull", tree.skeleton.names[bone], re.IGNORECASE)]
    if named or not options:
        return next(iter(named), -1)
    neck = max(options, key=lambda bone: len(tree.skeleton.subtree(bone)) + 1e-3 * (limbs.heads[bone] @ up) / size)
    line = [bone for bone in tree.chain(neck)[:4] if bone in options]
    forks = [bone for bone in line if len(tree.children(bone)) > 1]
    skull = np.isin(np.arange(len(offsets)), tree.skeleton.subtree(neck))
    skin = [
        mesh.positions[skull[mesh.skin.bones[:, 0]] & (mesh.skin.weights[:, 0] > 0)] for mesh in limbs.avatar.meshes
    ]
    crown = max((((points - limbs.between("UpperArm")) @ up).max() for points in skin if len(points)), default=0)
    if forks or crown <= 0:
        return (forks or line[::-1])[0]
    return min(line[1:] or line, key=lambda bone: abs(offsets[bone, 2] / crown - _HEAD_JOINT))


def _in_head(tree: Tree, roles: dict[str, int], pattern: str) -> list[int]:
    below = tree.skeleton.subtree(roles["head"])[1:]
    return [bone for bone in below if re.search(pattern, tree.skeleton.names[bone], re.IGNORECASE)]


def _fingers(tree: Tree, roles: dict[str, int], side: str, axes: Array) -> dict[str, int]:
    """By their names, or else in a row from the thumb. Without a hand of its own, they fan out from the forearm."""
    hand, forearm = roles[side + "Hand"], roles[side + "LowerArm"]
    fanned = len(digits(tree, hand)) < 2 and tree.skeleton.parents[hand] == forearm
    chains = digits(tree, forearm if fanned else hand)
    if len(chains) < 2:
        return {}
    chains = [[bone for bone in chain if bone != hand] for chain in chains]
    chains = [_knuckles(tree, chain, hand) for chain in chains]
    named = {
        finger: chain
        for finger, words in _FINGER_WORDS.items()
        for chain in chains
        if any(re.search(words, tree.skeleton.names[bone], re.IGNORECASE) for bone in chain)
    }
    others = [chain for chain in chains if chain not in named.values()]
    if len(chains) > 2 and others:
        along, tips = unit(tree.heads[hand] - tree.heads[forearm]), tree.heads[[chain[-1] for chain in others]]
        thumb = named.get("Thumb") or others[int((tips @ (along + 0.5 * axes[:, 1])).argmin())]
        others.sort(key=lambda chain: (chain is not thumb, length(tree.heads[chain[0]] - tree.heads[thumb[-1]])))
        named |= dict(zip((finger for finger in FINGERS if finger not in named), others, strict=False))
    return {
        finger + part: bone
        for finger, chain in named.items()
        for part, bone in zip(FINGERS[finger], chain, strict=False)
    }


def _knuckles(tree: Tree, chain: list[int], hand: int) -> list[int]:
    """Without a first bone that lies in the palm: it starts nearer the wrist than its own end, and is the longest."""
    spans = length(np.diff(tree.heads[[hand, *chain]], axis=0))
    in_palm = len(chain) > 2 and spans[0] < 0.8 * spans[1] and spans[1] > 1.35 * spans[2]
    return chain[1:] if in_palm and (len(chain) > 3 or spans[0] < 0.1 * spans[1]) else chain
