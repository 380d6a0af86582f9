"""Hair, tails and skirts for a humanoid."""

from dataclasses import replace

import numpy as np

from avatar_addon.geometry import rotations
from avatar_addon.model import edits
from avatar_addon.model.mesh import Mesh, Skin

RINGS = 9
SIDES = 16


def tube(start, span, radii, bones):
    """Its rings are shared evenly among the bones."""
    angles = np.arange(SIDES) * 2 * np.pi / SIDES
    turn = rotations.to_matrix(rotations.between(np.array([0, 0, -1.0]), np.array(span, float)))
    ring = np.column_stack([np.cos(angles), np.sin(angles), np.zeros(SIDES)]) * (*radii, 0) @ turn.T
    points = (start + np.outer(np.linspace(0, 1, RINGS), span)[:, None] + ring).reshape(-1, 3)
    grid = np.arange(len(points)).reshape(RINGS, SIDES)
    beside = np.roll(grid, -1, axis=1)
    quads = np.stack([grid[:-1], grid[1:], beside[1:], beside[:-1]], axis=2).reshape(-1, 4)
    owners = np.array(bones)[np.arange(RINGS) * len(bones) // RINGS].repeat(SIDES)
    return Mesh.smooth("Tube", points, quads, skin=Skin(owners[:, None], np.ones((len(points), 1))))


def with_strand(humanoid, role, names, offset, span, radii=(0.02, 0.02)):
    """A tube that starts at `offset` from a joint: on new bones of these names, or with none on that joint's own."""
    avatar = humanoid.avatar
    start = humanoid.at(role) + offset
    bones = [len(avatar.skeleton) + index for index in range(len(names))]
    avatar = replace(avatar, meshes=(*avatar.meshes, tube(start, span, radii, bones or [humanoid.roles[role]])))
    if not names:
        return avatar
    heads = start + np.outer(np.arange(len(names)) / len(names), span)
    rest = rotations.affine(np.tile(np.eye(3), (len(names), 1, 1)), heads)
    return edits.add_bones(avatar, names, np.array([humanoid.roles[role], *bones[:-1]]), rest, np.full(len(names), 0.1))
