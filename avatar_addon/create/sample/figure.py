"""The sample's skeleton and meshes: in metres, in a T-pose, facing -Y, with its left at +X.

Only the middle and the left are modelled, and the right is their mirror image.
"""

from dataclasses import replace

import numpy as np

from ...geometry import rotations
from ...geometry.arrays import Array, length
from ...geometry.signals import fade
from ...model.joining import concatenate
from ...model.mesh import Mesh, ShapeKey, Skin
from ...model.skeleton import Skeleton
from .paint import EYES, HAIR, MOUTH, SHIRT, SHOES, SKIN, TROUSERS
from .solids import ball, limb, mirrored

SIDES = {".L": 1, ".R": -1}
"""The endings of the bones' names, with the sign of their x."""

_X, _Y, _Z = range(3)
_ARM_Z = 1.33
_HEAD_Z = 1.56
_LEG_X = 0.085
_BLEND_M = 0.1  # over which weights pass from one bone to the next

# The heads of the bones, and the tail of each chain's last.
_TRUNK = {"Hips": (0, 0, 0.9), "Spine": (0, 0, 1.0), "Chest": (0, 0, 1.16), "Neck": (0, 0, 1.37), "Head": (0, 0, 1.45)}
_CROWN = (0, 0, 1.7)
_ARM = {
    "Shoulder": (0.03, 0, _ARM_Z),
    "UpperArm": (0.17, 0, _ARM_Z),
    "LowerArm": (0.42, 0.005, _ARM_Z),
    "Hand": (0.65, 0, _ARM_Z),
}
_FINGERTIP = (0.78, 0, _ARM_Z)
_LEG = {
    "UpperLeg": (_LEG_X, 0, 0.86),
    "LowerLeg": (_LEG_X, -0.01, 0.48),
    "Foot": (_LEG_X, 0, 0.09),
    "Toes": (_LEG_X, -0.11, 0.03),
}
_TOE_TIP = (_LEG_X, -0.18, 0.03)

# z, half width and half depth.
_SHIRT = [(0.95, 0.158, 0.112), (1.06, 0.13, 0.095), (1.22, 0.15, 0.11), (1.32, 0.15, 0.082)]
_SEAT = [(0.85, 0.15, 0.092), (0.96, 0.145, 0.1)]
_NECK = [(1.34, 0.045, 0.045), (1.47, 0.04, 0.042)]
# x, half depth and half height.
_SLEEVE = [(0.11, 0.058, 0.054), (0.2, 0.056, 0.054), (0.31, 0.05, 0.05)]
_BARE_ARM = [(0.29, 0.04, 0.04), (0.47, 0.038, 0.036), (0.65, 0.025, 0.021), (0.7, 0.042, 0.02), (0.78, 0.034, 0.014)]
# z and radius.
_TROUSER_LEG = [(0.12, 0.047), (0.33, 0.058), (0.48, 0.057), (0.72, 0.078), (0.88, 0.072)]
# y, half height and half width.
_SHOE = [(-0.16, 0.03, 0.044), (-0.08, 0.04, 0.052), (-0.02, 0.06, 0.05), (0.03, 0.06, 0.046)]
# x, y, z and two radii.
_THUMB: list[tuple[float, ...]] = [(0.7, -0.07, _ARM_Z - 0.008, 0.012, 0.013), (0.68, -0.02, _ARM_Z, 0.015, 0.02)]
_BROW: list[tuple[float, ...]] = [
    (0.027, -0.11, _HEAD_Z + 0.043, 0.004, 0.004),
    (0.066, -0.095, _HEAD_Z + 0.041, 0.004, 0.003),
]
_TRUNK_RINGS_PER_SECTION = 4

_HEAD_RADII = (0.12, 0.12, 0.135)
_MOUTH_RADII = (0.028, 0.004, 0.003)
_MOUTH_BELOW_MIDDLE = 0.066
_RESTING_SMILE = 0.005  # how far the corners rise
_MOUTHS = {  # factors on the width and the height, and how far the corners rise
    "aa": (1.0, 6.0, 0),
    "E": (1.2, 3.2, 0),
    "ih": (1.25, 2.0, 0),
    "oh": (0.7, 5.0, 0),
    "ou": (0.45, 3.2, 0),
    "PP": (0.9, 0.3, 0),
    "FF": (1.05, 1.4, -0.002),
    "happy": (1.35, 2.2, 0.014),
    "sad": (1.0, 1.0, -0.018),
}
_EYE_CENTRE = (0.045, -0.103, _HEAD_Z + 0.005)
_BLINK_SQUASH = (1, 1, 0.1)

_BUILDS = {  # for the arms, a swelling and the x at which it ends; for the trunk, a swelling, its z and its spread
    "BodyFat": (0.2, 0.5, 0.45, 1.0, 0.2),
    "TorsoMuscles": (0.4, 0.4, 0.25, 1.25, 0.1),
}
_SWELLING_DECIMALS = 3  # rounded, so that distant vertices are no part of the key


def sample_skeleton() -> Skeleton:
    names: list[str] = []
    parents: list[int] = []
    ends: list[Array] = []

    def add_chain(joints: dict, tip: tuple[float, ...], parent: int, side: str = "") -> None:
        points = np.array([*joints.values(), tip]) * [SIDES.get(side, 1), 1, 1]
        for index, name in enumerate(joints):
            parents.append(len(names) - 1 if index else parent)
            names.append(name + side)
            ends.append(points[index : index + 2])

    add_chain(_TRUNK, _CROWN, parent=-1)
    for side in SIDES:
        add_chain(_ARM, _FINGERTIP, names.index("Chest"), side)
        add_chain(_LEG, _TOE_TIP, names.index("Hips"), side)
    heads, tails = np.array(ends).swapaxes(0, 1)
    axes = rotations.to_matrix(rotations.between(np.array([0.0, 1.0, 0.0]), tails - heads))
    return Skeleton("Ava", tuple(names), np.array(parents), rotations.affine(axes, heads), length(tails - heads))


def sample_meshes(skeleton: Skeleton) -> tuple[Mesh, ...]:
    def on_head(*parts: Mesh) -> list[Mesh]:
        return [_bound(part, skeleton, _Z, "Head") for part in parts]

    head = ball(centre=(0, 0, _HEAD_Z), radii=_HEAD_RADII, material=SKIN, sides=32)
    nose = ball(centre=(0, -0.117, _HEAD_Z - 0.027), radii=(0.013, 0.013, 0.011), material=SKIN, sides=12)
    ear = ball(centre=(0.118, 0, _HEAD_Z - 0.01), radii=(0.012, 0.018, 0.026), material=SKIN, sides=12)
    brow = limb(_X, _BROW, HAIR, sides=8, rings=3)
    cap = ball(centre=(0, 0.022, _HEAD_Z + 0.028), radii=(0.127, 0.124, 0.125), material=HAIR, sides=32)
    bun = ball(centre=(0.095, 0.07, _HEAD_Z + 0.115), radii=(0.045, 0.045, 0.045), material=HAIR)

    body = _joined("Body", skeleton, middle=_trunk(skeleton), left=_left_limbs(skeleton))
    face = _joined("Face", skeleton, middle=on_head(head, nose, _mouth()), left=on_head(_eye(), brow, ear))
    hair = _joined("Hair", skeleton, middle=on_head(cap), left=on_head(bun))
    return _with_build_keys(body, skeleton), face, hair


def _joined(name: str, skeleton: Skeleton, middle: list[Mesh], left: list[Mesh]) -> Mesh:
    opposite_bones = np.array([skeleton.names.index(_opposite(bone)) for bone in skeleton.names])
    right = [mirrored(part, opposite_bones) for part in left]
    mesh = concatenate([*middle, *left, *right])
    slots, face_slots = np.unique(mesh.face_materials, return_inverse=True)
    uv_maps = {"UVMap": mesh.uv_maps["0"]}
    return replace(mesh, name=name, slots=tuple(slots.tolist()), face_slots=face_slots, uv_maps=uv_maps)


def _opposite(bone: str) -> str:
    return bone.replace(".L", ".R") if bone.endswith(".L") else bone.replace(".R", ".L")


def _bound(mesh: Mesh, skeleton: Skeleton, axis: int, *chain: str) -> Mesh:
    """Weights pass from each bone of the chain to the next, around that one's head."""
    bones = [skeleton.names.index(name) for name in chain]
    sign = np.sign(skeleton.tails[bones[-1], axis] - skeleton.heads[bones[-1], axis])
    past_heads = sign * (mesh.positions[:, axis, None] - skeleton.heads[bones, axis])
    beyond = fade(0.5 + past_heads / _BLEND_M, 0, 1)
    beyond[:, 0] = 1
    weights = -np.diff(beyond, axis=1, append=0)
    return replace(mesh, skin=Skin.from_rows(np.tile(bones, (len(weights), 1)), weights))


def _trunk(skeleton: Skeleton) -> list[Mesh]:
    parts = []
    for sections, material in ((_SHIRT, SHIRT), (_SEAT, TROUSERS), (_NECK, SKIN)):
        rings = _TRUNK_RINGS_PER_SECTION * len(sections)
        part = limb(_Z, [(0, 0, *section) for section in sections], material, sides=24, rings=rings)
        parts.append(_bound(part, skeleton, _Z, *_TRUNK))
    return parts


def _left_limbs(skeleton: Skeleton) -> list[Mesh]:
    sleeve = limb(_X, [(x, 0, _ARM_Z, deep, high) for x, deep, high in _SLEEVE], SHIRT)
    arm = limb(_X, [(x, 0, _ARM_Z, deep, high) for x, deep, high in _BARE_ARM], SKIN)
    thumb = limb(_Y, _THUMB, SKIN, sides=8, rings=4)
    leg = limb(_Z, [(_LEG_X, 0, z, radius, radius) for z, radius in _TROUSER_LEG], TROUSERS, rings=28)
    shoe = limb(_Y, [(_LEG_X, y, high, high, wide) for y, high, wide in _SHOE], SHOES, rings=10)
    arm_bones = [name + ".L" for name in _ARM]
    return [
        _bound(sleeve, skeleton, _X, *arm_bones),
        _bound(arm, skeleton, _X, *arm_bones),
        _bound(thumb, skeleton, _X, "Hand.L"),
        _bound(leg, skeleton, _Z, "UpperLeg.L", "LowerLeg.L"),
        _bound(shoe, skeleton, _Y, "Foot.L", "Toes.L"),
    ]


def _with_build_keys(body: Mesh, skeleton: Skeleton) -> Mesh:
    """Keys named after the sidecar's parameters, so that the sample serves as a template."""
    x, _, z = body.positions.T
    arm_bones = [skeleton.names.index(name + side) for side in SIDES for name in _ARM]
    on_arm = np.isin(body.skin.bones[:, 0], arm_bones)
    from_arm_axis = (body.positions - (0, 0, _ARM_Z)) * (0, 1, 1)
    from_trunk_axis = body.positions * (1, 1, 0)
    outwards = np.where(on_arm[:, None], from_arm_axis, from_trunk_axis)
    for name, (arm_swelling, arm_end, trunk_swelling, level, spread) in _BUILDS.items():
        along_arm = arm_swelling * np.exp(-((x / arm_end) ** 4))
        along_trunk = trunk_swelling * np.exp(-(((z - level) / spread) ** 2))
        swelling = np.where(on_arm, along_arm, along_trunk).round(_SWELLING_DECIMALS)
        body = _with_key(body, name, body.positions + outwards * swelling[:, None])
    return body


def _with_key(mesh: Mesh, name: str, positions: Array) -> Mesh:
    """One that takes it to these (V, 3) positions."""
    key = ShapeKey(name, np.zeros(0), np.zeros(0)).with_dense(positions - mesh.positions)
    return replace(mesh, shape_keys=(*mesh.shape_keys, key))


def _mouth() -> Mesh:
    slit = ball(centre=(0, 0, 0), radii=_MOUTH_RADII, material=MOUTH, axis=_Y)
    mouth = replace(slit, positions=_lips(slit.positions, width=1.0, height=1.0, rise=0.0))
    for name, (width, height, rise) in _MOUTHS.items():
        mouth = _with_key(mouth, name, _lips(slit.positions, width, height, rise))
    return mouth


def _lips(slit: Array, width: float, height: float, rise: float) -> Array:
    """(V, 3) the slit's points, stretched and bent, and laid on the front of the head."""
    x = slit[:, 0] * width
    smile = (rise + _RESTING_SMILE) * (slit[:, 0] / _MOUTH_RADII[0]) ** 2
    z = slit[:, 2] * height - _MOUTH_BELOW_MIDDLE + smile
    half_width, half_depth, half_height = _HEAD_RADII
    front = half_depth * np.sqrt(1 - (x / half_width) ** 2 - (z / half_height) ** 2)
    return np.column_stack([x, slit[:, 1] - front, z + _HEAD_Z])


def _eye() -> Mesh:
    eye = ball(centre=_EYE_CENTRE, radii=(0.021, 0.016, 0.024), material=EYES, axis=_Y)
    return _with_key(eye, "blink", _EYE_CENTRE + (eye.positions - _EYE_CENTRE) * _BLINK_SQUASH)
