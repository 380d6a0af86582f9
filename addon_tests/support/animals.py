"""Four-legged animals of many builds, made of one box for each bone, and clips for them."""

from dataclasses import replace

import numpy as np

from addon_tests.support.builds import keyed
from addon_tests.support.humanoids import assembled

X = (1, 0, 0)


def animal_bones(*, leg=0.5, trunk=0.7, neck=1, tail=3, tail_length=0.5, toes=True, girdles=False, pairs=2):
    """What `assembled` takes. It faces -Y, and each bone is named after its role, if it has one."""
    bones = {}

    def chain(parent, names, points):
        for name, head, end in zip(names, points, points[1:], strict=False):
            bones[name], parent = (parent, head, end), name

    level = leg + 0.05
    chain(None, ["hips", "spine", "chest"], np.linspace((0, trunk / 2, level), (0, -trunk / 2, level), 4))
    skull = np.array([0, -trunk / 2 - 0.15, level + 0.2])
    necks = ["neck", *(f"neck{number}" for number in range(2, neck + 1))]
    chain("chest", [*necks, "head"], [*np.linspace((0, -trunk / 2, level), skull, neck + 1), skull - (0, 0.2, 0)])
    bones["jaw"] = ("head", skull - (0, 0.02, 0.04), skull - (0, 0.18, 0.06))
    tails = [f"tail{number}" for number in range(1, tail + 1)]
    chain("hips", tails, np.linspace((0, trunk / 2 + 0.02, level), (0, trunk / 2 + tail_length, level), tail + 1))
    shapes = {  # the carrier, the place along the trunk, and each joint's way back and height in leg lengths
        "Front": ("chest", -trunk / 2, [(0, 1), (0.08, 0.55), (0, 0.14), (-0.14, 0.04)]),
        "Back": ("hips", trunk / 2, [(0, 1), (-0.14, 0.65), (0.1, 0.3), (0, 0.05), *[(-0.14, 0.04)] * toes]),
        "Middle": ("spine", 0, [(0, 1), (0.08, 0.55), (0, 0.14), (-0.14, 0.04)]),
    }
    for end, (carrier, place, joints) in list(shapes.items())[:pairs]:
        for side, x in (("left", 0.1), ("right", -0.1)):
            points = [(x, place + back * leg, height * leg) for back, height in joints]
            names = [side + end + part for part in ("UpperLeg", "LowerLeg", "Foot", "Toes")]
            if girdles:
                points.insert(0, (x / 3, 0.7 * place, level))
                names.insert(0, side + end + "Girdle")
            chain(carrier, names, points)
    return bones


def animal(**build):
    """Its boxes are plain, unlike those of a humanoid's feet."""
    bones = animal_bones(**build)
    made = assembled({f"{name}_": (parent and f"{parent}_", *ends) for name, (parent, *ends) in bones.items()})
    names = tuple(name.removesuffix("_") for name in made.skeleton.names)
    return replace(made, skeleton=replace(made.skeleton, names=names))


def trotting(avatar):
    """On the spot, for one stride of a second."""
    poses = []
    for phase in np.linspace(0, 2 * np.pi, 25):
        pose = {}
        for leg, sign in (("leftFront", 1), ("rightFront", -1), ("leftBack", -1), ("rightBack", 1)):
            swing = -14 * sign * np.sin(phase)
            fold = 40 * max(0, sign * np.cos(phase)) * (-1 if "Front" in leg else 1)
            for part, degrees in (("UpperLeg", swing - fold / 2), ("LowerLeg", fold), ("Foot", -swing - fold / 2)):
                pose[leg + part] = X, degrees
        poses.append(pose)
    return keyed(avatar, "Walk", 1, poses, lowest=avatar.bounds[0, 2])
