"""The sample's skeleton and meshes: in a T-pose, facing -Y, with its left at +X."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ...geometry import rotations
from ...geometry.arrays import Array, length
from ...model.joining import concatenate
from ...model.mesh import Mesh, ShapeKey, Skin
from ...model.skeleton import Skeleton
from .paint import EYES, HAIR, MOUTH, SHIRT, SHOES, SKIN, TROUSERS
from .solids import ball, limb, mirrored

_ARM_Z, _HEAD_Z = 1.33, 1.56
_TRUNK = {"Hips": (0, 0, 0.9), "Spine": (0, 0, 1.0), "Chest": (0, 0, 1.16), "Neck": (0, 0, 1.37), "Head": (0, 0, 1.45)}
_ARM = {"Shoulder": (0.03, 0, _ARM_Z), "UpperArm": (0.17, 0, _ARM_Z), "LowerArm": (0.42, 0.005, _ARM_Z)}
_ARM |= {"Hand": (0.65, 0, _ARM_Z)}
_LEG = {"UpperLeg": (0.085, 0, 0.86), "LowerLeg": (0.085, -0.01, 0.48), "Foot": (0.085, 0, 0.09)}
_LEG |= {"Toes": (0.085, -0.11, 0.03)}
_MOUTHS = {  # width, height, and how far the corners rise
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


def sample_skeleton() -> Skeleton:
    chains: list[tuple[str, str, dict, tuple[float, float, float]]] = [("", "", _TRUNK, (0, 0, 1.7))]
    for side in (".L", ".R"):
        chains += [(side, "Chest", _ARM, (0.78, 0, _ARM_Z)), (side, "Hips", _LEG, (0.085, -0.18, 0.03))]
    names: list[str] = []
    parents, ends = [], []
    for side, parent, joints, tip in chains:
        points = np.array([*joints.values(), tip]) * [-1 if side == ".R" else 1, 1, 1]
        for index, name in enumerate(joints):
            parents.append(len(names) - 1 if index else names.index(parent) if parent else -1)
            names.append(name + side)
            ends.append(points[index : index + 2])
    heads, tails = np.array(ends).swapaxes(0, 1)
    axes = rotations.to_matrix(rotations.between(np.array([0.0, 1.0, 0.0]), tails - heads))
    return Skeleton("Ava", tuple(names), np.array(parents), rotations.affine(axes, heads), length(tails - heads))


def sample_meshes(skeleton: Skeleton) -> tuple[Mesh, ...]:
    names = skeleton.names
    swaps = np.array([names.index(n[:-1] + {"L": "R", "R": "L"}[n[-1]] if "." in n else n) for n in names])

    def joined(name: str, middle: list[Mesh], left: list[Mesh]) -> Mesh:
        mesh = concatenate([*middle, *left, *(mirrored(part, swaps) for part in left)])
        slots, numbers = np.unique(mesh.face_materials, return_inverse=True)
        return replace(
            mesh, name=name, slots=tuple(slots.tolist()), face_slots=numbers, uv_maps={"UVMap": mesh.uv_maps["0"]}
        )

    def on_head(parts: list[Mesh]) -> list[Mesh]:
        return [_bound(part, skeleton, 2, "Head") for part in parts]

    return (
        _with_build(joined("Body", *_body(skeleton)), skeleton),
        joined("Face", *map(on_head, _face())),
        joined("Hair", *map(on_head, _hair())),
    )


def _bound(mesh: Mesh, skeleton: Skeleton, axis: int, *chain: str) -> Mesh:
    """Weights pass from each bone of the chain to the next, around that one's head."""
    bones = [skeleton.names.index(name) for name in chain]
    way = np.sign(skeleton.tails[bones[-1], axis] - skeleton.heads[bones[-1], axis])
    past = (0.5 + way * (mesh.positions[:, axis, None] - skeleton.heads[bones, axis]) / 0.1).clip(0, 1)
    past = past * past * (3 - 2 * past)
    past[:, 0] = 1
    weights = -np.diff(past, axis=1, append=0)
    return replace(mesh, skin=Skin.from_rows(np.tile(bones, (len(weights), 1)), weights))


def _body(skeleton: Skeleton) -> tuple[list[Mesh], list[Mesh]]:
    def along_arm(material: int, *sections: tuple[float, float, float]) -> Mesh:
        part = limb(0, [(x, 0, _ARM_Z, deep, high) for x, deep, high in sections], material)
        return _bound(part, skeleton, 0, "Shoulder.L", "UpperArm.L", "LowerArm.L", "Hand.L")

    def along_trunk(material: int, *sections: tuple[float, float, float]) -> Mesh:
        part = limb(2, [(0, 0, *section) for section in sections], material, 24, 4 * len(sections))
        return _bound(part, skeleton, 2, *_TRUNK)

    thigh = [
        (0.085, 0, z, r, r) for z, r in ((0.12, 0.047), (0.33, 0.058), (0.48, 0.057), (0.72, 0.078), (0.88, 0.072))
    ]
    sole = [(0.085, y, high, wide_high[0], wide_high[1]) for y, high, wide_high in _SOLE]
    thumb = limb(1, [(0.7, -0.07, _ARM_Z - 0.008, 0.012, 0.013), (0.68, -0.02, _ARM_Z, 0.015, 0.02)], SKIN, 8, 4)
    middle = [
        along_trunk(SHIRT, (0.95, 0.158, 0.112), (1.06, 0.13, 0.095), (1.22, 0.15, 0.11), (1.32, 0.15, 0.082)),
        along_trunk(TROUSERS, (0.85, 0.15, 0.092), (0.96, 0.145, 0.1)),
        along_trunk(SKIN, (1.34, 0.045, 0.045), (1.47, 0.04, 0.042)),
    ]
    left = [
        along_arm(SHIRT, (0.11, 0.058, 0.054), (0.2, 0.056, 0.054), (0.31, 0.05, 0.05)),
        along_arm(
            SKIN, (0.29, 0.04, 0.04), (0.47, 0.038, 0.036), (0.65, 0.025, 0.021), (0.7, 0.042, 0.02), _FINGERTIPS
        ),
        _bound(thumb, skeleton, 0, "Hand.L"),
        _bound(limb(2, list(thigh), TROUSERS, rings=28), skeleton, 2, "UpperLeg.L", "LowerLeg.L"),
        _bound(limb(1, list(sole), SHOES, rings=10), skeleton, 1, "Foot.L", "Toes.L"),
    ]
    return middle, left


_FINGERTIPS = (0.78, 0.034, 0.014)
_SOLE = (
    (-0.16, 0.03, (0.03, 0.044)),
    (-0.08, 0.04, (0.04, 0.052)),
    (-0.02, 0.06, (0.06, 0.05)),
    (0.03, 0.06, (0.06, 0.046)),
)


def _with_build(body: Mesh, skeleton: Skeleton) -> Mesh:
    """Keys named after the sidecar's parameters, so that the sample serves as a template."""
    x, _, z = body.positions.T
    on_arm = np.isin(body.skin.bones[:, 0], [index for index, name in enumerate(skeleton.names) if name[:-2] in _ARM])
    outwards = np.where(on_arm[:, None], (body.positions - (0, 0, _ARM_Z)) * (0, 1, 1), body.positions * (1, 1, 0))
    swellings = {
        "BodyFat": np.where(on_arm, 0.2 * np.exp(-((x / 0.5) ** 4)), 0.45 * np.exp(-(((z - 1.0) / 0.2) ** 2))),
        "TorsoMuscles": np.where(on_arm, 0.4 * np.exp(-((x / 0.4) ** 4)), 0.25 * np.exp(-(((z - 1.25) / 0.1) ** 2))),
    }
    for name, swelling in swellings.items():
        body = _keyed(body, name, lambda points: points + outwards * swelling.round(3)[:, None])  # noqa: B023
    return body


def _keyed(mesh: Mesh, name: str, reshape: Callable[[Array], Array]) -> Mesh:
    key = ShapeKey(name, np.zeros(0), np.zeros(0)).with_dense(reshape(mesh.positions) - mesh.positions)
    return replace(mesh, shape_keys=(*mesh.shape_keys, key))


def _face() -> tuple[list[Mesh], list[Mesh]]:
    head = (0.12, 0.12, 0.135)
    slit = ball((0, 0, 0), (0.028, 0.004, 0.003), MOUTH, axis=1)

    def lips(width: float = 1.0, height: float = 1.0, rise: float = 0.0) -> Array:
        x, y, z = slit.positions.T
        x, z = x * width, z * height - 0.066 + (rise + 0.005) * (x / 0.028) ** 2
        return np.column_stack([x, y - head[1] * np.sqrt(1 - (x / head[0]) ** 2 - (z / head[2]) ** 2), z + _HEAD_Z])

    mouth = replace(slit, positions=lips())
    for name, shape in _MOUTHS.items():
        mouth = _keyed(mouth, name, lambda _: lips(*shape))  # noqa: B023 - called at once
    centre = (0.045, -0.103, _HEAD_Z + 0.005)
    eye = _keyed(
        ball(centre, (0.021, 0.016, 0.024), EYES, axis=1), "blink", lambda p: centre + (p - centre) * (1, 1, 0.1)
    )
    brow = limb(
        0, [(0.027, -0.11, _HEAD_Z + 0.043, 0.004, 0.004), (0.066, -0.095, _HEAD_Z + 0.041, 0.004, 0.003)], HAIR, 8, 3
    )
    nose, ear = ball((0, -0.117, _HEAD_Z - 0.027), (0.013, 0.013, 0.011), SKIN, 12), (0.118, 0, _HEAD_Z - 0.01)
    return [ball((0, 0, _HEAD_Z), head, SKIN, 32), nose, mouth], [eye, brow, ball(ear, (0.012, 0.018, 0.026), SKIN, 12)]


def _hair() -> tuple[list[Mesh], list[Mesh]]:
    cap, bun = ((0, 0.022, _HEAD_Z + 0.028), (0.127, 0.124, 0.125)), ((0.095, 0.07, _HEAD_Z + 0.115), (0.045,) * 3)
    return [ball(*cap, HAIR, 32)], [ball(*bun, HAIR)]
