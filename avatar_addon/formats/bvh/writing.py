"""Write a skeleton and one clip as BVH.

Blender takes a position in place of the OFFSET, and three.js adds the two. They agree where the OFFSET is zero.
So a joint that slides hangs from one that stays at its place of rest, which our reader folds away again.
"""

import re
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from ...geometry import rotations
from ...geometry.arrays import Array
from ...model.clip import Clip
from ...model.posing import skinning_matrices
from ...model.skeleton import Skeleton
from .hierarchy import ANCHOR_SUFFIX

_STILL_FRACTION = 3e-5
"""Of the skeleton's size. A bone that slides less gets no channels of position."""
_POSITIONS = ("Xposition", "Yposition", "Zposition")
_ROTATIONS = ("Zrotation", "Xrotation", "Yrotation")
_DECIMALS = 9
"""Rounding noise would otherwise be written with all its digits."""


def encode(skeleton: Skeleton, clip: Clip, fps: float, *, adds_joints: bool = True) -> bytes:
    """The clip's frames are whole and one apart. Its scales are dropped.

    Without `adds_joints`, a joint that slides has no place of rest. That suits a program with a skeleton of its own.
    """
    hierarchy = _Hierarchy(skeleton, clip, adds_joints=adds_joints)
    table = np.hstack(hierarchy.columns).round(_DECIMALS) + 0.0  # adding zero turns -0.0 into 0.0
    lines = [
        "HIERARCHY",
        *hierarchy.lines,
        "MOTION",
        f"Frames: {len(clip.frames)}",
        f"Frame Time: {1 / fps:.9g}",
        *map(_numbers_text, table.tolist()),
    ]
    return ("\n".join(lines) + "\n").encode()


class _Hierarchy:
    """The lines of that section, and the values of its channels in the same order. All is Y up."""

    def __init__(self, skeleton: Skeleton, clip: Clip, *, adds_joints: bool) -> None:
        self._adds_joints = adds_joints
        self.lines: list[str] = []
        self.columns: list[Array] = []
        """(F, 3) each: positions, or degrees."""
        self._skeleton = skeleton
        to_y_up = rotations.affine(rotations.Z_TO_Y_UP, np.zeros(3))
        unscaled = replace(clip, scales=np.ones_like(clip.scales))
        self._skinning = to_y_up @ skinning_matrices(skeleton, unscaled) @ to_y_up.T
        """(F, B, 4, 4) from rest to each bone's pose."""
        self._heads = skeleton.heads @ to_y_up[:3, :3].T
        self._tails = skeleton.tails @ to_y_up[:3, :3].T
        size = np.ptp([self._heads, self._tails], axis=(0, 1)).max()
        self._slides = np.abs(clip.translations).max(axis=(0, 2)) > _STILL_FRACTION * size

        roots = np.flatnonzero(skeleton.parents < 0).tolist()
        if len(roots) > 1:  # they hang from one joint that stands still
            self._open_joint(0, "Origin", np.zeros(3), has_position=True)
            self.columns += [np.zeros((len(clip.frames), 3))] * 2
            self._add_trees(roots, 1)
            self._write(0, "}")
        else:
            self._add_trees(roots, 0)

    def _add_trees(self, roots: list[int], first_depth: int) -> None:
        """Depth first, with a stack, since a chain of bones may be longer than Python can recurse."""
        stack: list[tuple[int | None, int]] = [(root, first_depth) for root in reversed(roots)]
        while stack:
            bone, depth = stack.pop()
            if bone is None:
                self._write(depth, "}")
                continue
            if self._has_anchor(bone, depth):
                self._add_anchor(bone, depth)
                stack.append((None, depth))
                depth += 1
            self._add_bone(bone, depth)
            stack.append((None, depth))  # closes it after its children
            stack += [(child, depth + 1) for child in reversed(self._skeleton.children[bone])]

    def _has_anchor(self, bone: int, depth: int) -> bool:
        return self._adds_joints and depth > 0 and (bool(self._slides[bone]) or self._skeleton.parents[bone] < 0)

    def _add_anchor(self, bone: int, depth: int) -> None:
        parent = self._skeleton.parents[bone]
        offset = self._heads[bone] - (self._heads[parent] if parent >= 0 else 0)
        self._open_joint(depth, self._skeleton.names[bone] + ANCHOR_SUFFIX, offset, has_position=False)
        self.columns.append(np.zeros((len(self._skinning), 3)))

    def _add_bone(self, bone: int, depth: int) -> None:
        skeleton = self._skeleton
        parent = skeleton.parents[bone]
        head = self._heads[bone]
        if parent >= 0:
            parent_head = self._heads[parent]
            motion = rotations.invert(self._skinning[:, parent]) @ self._skinning[:, bone]
        else:
            parent_head = np.zeros(3)
            motion = self._skinning[:, bone]
        has_position = parent < 0 or bool(self._slides[bone])
        offset = np.zeros(3) if has_position else head - parent_head
        self._open_joint(depth, skeleton.names[bone], offset, has_position=has_position)
        if has_position:
            self.columns.append(
                rotations.transform(motion, head) - (head if self._has_anchor(bone, depth) else parent_head)
            )
        self.columns.append(_zxy_degrees(motion))
        if not skeleton.children[bone]:
            self._write(depth + 1, "End Site")
            self._write(depth + 1, "{")
            self._write(depth + 2, f"OFFSET {_numbers_text(self._tails[bone] - head)}")
            self._write(depth + 1, "}")

    def _open_joint(self, depth: int, name: str, offset: Array, *, has_position: bool) -> None:
        """`offset` (3,) is from its parent."""
        keyword = "JOINT" if depth else "ROOT"
        channels = _POSITIONS + _ROTATIONS if has_position else _ROTATIONS
        self._write(depth, f"{keyword} {_as_one_word(name)}")
        self._write(depth, "{")
        self._write(depth + 1, f"OFFSET {_numbers_text(offset)}")
        self._write(depth + 1, f"CHANNELS {len(channels)} {' '.join(channels)}")

    def _write(self, depth: int, text: str) -> None:
        self.lines.append("\t" * depth + text)


def _numbers_text(numbers: Iterable[float]) -> str:
    return " ".join(f"{number:.7g}" for number in numbers)


def _as_one_word(name: str) -> str:
    words = re.sub("[{}]", " ", name).split()
    return "_".join(words) or "_"


def _zxy_degrees(matrices: Array) -> Array:
    """(F, 3) Euler angles about Z, X and Y, without jumps between frames, from (F, 4, 4) matrices.

    Y is found first and taken out of the matrix, so that Z and X make up for it where it is ill-defined.
    """
    y = np.arctan2(-matrices[:, 2, 0], matrices[:, 2, 2])
    cos = np.cos(y)[:, None]
    sin = np.sin(y)[:, None]
    x_axis = matrices[:, :3, 0] * cos + matrices[:, :3, 2] * sin
    z_axis = matrices[:, :3, 0] * -sin + matrices[:, :3, 2] * cos
    z = np.arctan2(x_axis[:, 1], x_axis[:, 0])
    x = np.arctan2(matrices[:, 2, 1], z_axis[:, 2])
    return np.degrees(np.unwrap(np.column_stack([z, x, y]), axis=0))
