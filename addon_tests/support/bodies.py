"""Bare meshes of tubes and balls, in metres, with z up and facing -y."""

from dataclasses import replace

import numpy as np

from avatar_addon.create.sample.solids import ball, limb
from avatar_addon.geometry import rotations
from avatar_addon.model.avatar import Avatar


def tube(name, start, end, radius):
    span = np.subtract(end, start)
    mesh = limb(2, [(0, 0, 0, radius, radius), (0, 0, np.linalg.norm(span), radius, radius)], 0, sides=8, rings=10)
    turn = rotations.to_matrix(rotations.between(np.array([0.0, 0, 1]), span))
    return replace(
        mesh, name=name, slots=(-1,), positions=mesh.positions @ turn.T + start, normals=mesh.normals @ turn.T
    )


def lump(name, centre, radii):
    return replace(ball(centre, radii, 0, sides=12), name=name, slots=(-1,))


def cartoon(*extras):
    """A metre tall, of which the head is two fifths."""
    meshes = [lump("Head", (0, 0, 0.8), (0.2, 0.18, 0.2)), tube("Trunk", (0, 0, 0.34), (0, 0, 0.55), 0.1)]
    for side, sign in (("Left", 1), ("Right", -1)):
        meshes.append(tube("Arm" + side, (sign * 0.08, 0, 0.54), (sign * 0.37, 0, 0.54), 0.03))
        meshes.append(tube("Leg" + side, (sign * 0.07, 0, 0.04), (sign * 0.07, 0, 0.32), 0.04))
        meshes.append(lump("Foot" + side, (sign * 0.07, -0.04, 0.025), (0.04, 0.08, 0.025)))
    return Avatar("Cartoon", meshes=(*meshes, *extras))


def beast():
    meshes = [
        tube("Trunk", (0, -0.25, 0.45), (0, 0.25, 0.45), 0.13),
        tube("Neck", (0, -0.28, 0.5), (0, -0.45, 0.66), 0.06),
        lump("Head", (0, -0.53, 0.68), (0.09, 0.15, 0.09)),
        tube("Tail", (0, 0.3, 0.5), (0, 0.7, 0.42), 0.025),
    ]
    for side, x in (("Left", 0.08), ("Right", -0.08)):
        meshes += [tube(end + side, (x, y, 0.03), (x, y, 0.42), 0.035) for end, y in (("Front", -0.25), ("Back", 0.25))]
    return Avatar("Beast", meshes=tuple(meshes))
