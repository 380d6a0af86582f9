"""Write a skeleton and one clip as BVH."""

import re
from dataclasses import replace

import numpy as np

from ...geometry import rotations
from ...geometry.arrays import Array
from ...model.clip import Clip
from ...model.posing import skinning_matrices
from ...model.skeleton import Skeleton

_STILL = 3e-5  # of the skeleton's size


def encode(skeleton: Skeleton, clip: Clip, fps: float) -> bytes:
    """The clip's frames are whole and one apart.

    Blender takes a position in place of the OFFSET, and three.js adds the two. So the joints that move the whole
    body have an OFFSET of zero.
    """
    up = rotations.affine(rotations.Z_TO_Y_UP, np.zeros(3))
    skinning = up @ skinning_matrices(skeleton, replace(clip, scales=np.ones_like(clip.scales))) @ up.T
    heads, tails = (points @ up[:3, :3].T for points in (skeleton.heads, skeleton.tails))
    roots = np.flatnonzero(skeleton.parents < 0).tolist()
    lines, columns = ["HIERARCHY"], []
    sliding = np.abs(clip.translations).max(axis=(0, 2)) > _STILL * np.ptp([heads, tails], axis=(0, 1)).max()

    def write(depth: int, *words: object) -> None:
        lines.append("\t" * depth + " ".join(f"{word:.7g}" if isinstance(word, float) else str(word) for word in words))

    def open_joint(depth: int, name: str, offset: Array, slides: bool) -> None:
        write(depth, "JOINT" if depth else "ROOT", "_".join(re.sub("[{}]", " ", name).split()) or "_")
        write(depth, "{")
        write(depth + 1, "OFFSET", *offset.tolist())
        write(
            depth + 1, "CHANNELS", "6 Xposition Yposition Zposition" if slides else 3, "Zrotation Xrotation Yrotation"
        )

    if len(roots) > 1:
        open_joint(0, "Origin", np.zeros(3), True)
        columns.append(np.zeros((len(clip.frames), 6)))
    waiting = [(root, int(len(roots) > 1)) for root in reversed(roots)]
    while waiting:
        bone, depth = waiting.pop()
        if bone < 0:
            write(depth, "}")
            continue
        parent = skeleton.parents[bone]
        origin, slides = heads[parent] if parent >= 0 else 0, parent < 0 or bool(sliding[bone])
        local = rotations.invert(skinning[:, parent]) @ skinning[:, bone] if parent >= 0 else skinning[:, bone]
        moves_body = slides and (not depth or 2 * len(skeleton.subtree(bone)) > len(skeleton))
        open_joint(depth, skeleton.names[bone], np.zeros(3) if moves_body else heads[bone] - origin, slides)
        if slides:
            columns.append(rotations.transform(local, heads[bone]) - np.asarray(origin))
        columns.append(_zxy_degrees(local))
        if not skeleton.children[bone]:
            write(depth + 1, "End Site")
            write(depth + 1, "{")
            write(depth + 2, "OFFSET", *(tails[bone] - heads[bone]).tolist())
            write(depth + 1, "}")
        waiting += [(-1, depth), *((child, depth + 1) for child in reversed(skeleton.children[bone]))]
    lines += ["}"] * (len(roots) > 1) + ["MOTION", f"Frames: {len(clip.frames)}", f"Frame Time: {1 / fps:.9g}"]
    for row in (np.hstack(columns).round(9) + 0.0).tolist():
        write(0, *row)
    return "\n".join([*lines, ""]).encode()


def _zxy_degrees(matrices: Array) -> Array:
    y = np.arctan2(-matrices[:, 2, 0], matrices[:, 2, 2])
    cos, sin = np.cos(y)[:, None], np.sin(y)[:, None]
    first, last = (matrices[:, :3, 0] * a + matrices[:, :3, 2] * b for a, b in ((cos, sin), (-sin, cos)))
    z, x = np.arctan2(first[:, 1], first[:, 0]), np.arctan2(matrices[:, 2, 1], last[:, 2])
    return np.degrees(np.unwrap(np.column_stack([z, x, y]), axis=0))
