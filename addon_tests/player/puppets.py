"""A small avatar with all that format version 2 adds."""

from dataclasses import replace

import numpy as np

from addon_tests.support import avatars
from avatar_addon.geometry import rotations
from avatar_addon.model.components.acting import Act, Acting, Curve
from avatar_addon.model.components.constraints import Constraint, Constraints
from avatar_addon.model.components.expressions import ColourBind, Expression, Expressions, KeyBind, TextureBind
from avatar_addon.model.components.first_person import FirstPerson
from avatar_addon.model.components.gaze import Gaze, GazeRange
from avatar_addon.model.components.humanoid_map import HumanoidMap
from avatar_addon.model.components.springs import Chain, Collider, ColliderGroup, Joint, Springs
from avatar_addon.model.components.thumbnail import Thumbnail
from avatar_addon.model.components.vrm_origin import VrmOrigin
from avatar_addon.model.material import TOON_ROLES, Map, Material, Toon
from avatar_addon.model.skeleton import Skeleton

MARKUP = "<img src=x onerror=alert(1)>"
_EXTRA_BONES = {
    "Eye.L": (2, (0.05, -0.1, 1.6)),
    "Eye.R": (2, (-0.05, -0.1, 1.6)),
    "Hair": (2, (0, 0.2, 1.6)),
    "Tip": (5, (0, 0.4, 1.6)),
    "Copy": (0, (0.3, 0, 0.5)),
    "Roll": (0, (-0.3, 0, 0.5)),
    "Aim": (0, (0, 0.3, 0.5)),
}
"""Each one's parent and head. They have the axes of the worm's bones: Y is up, and Z is forwards."""
SWELL = ("Tube", "Swell")
EXPRESSIONS = (
    Expression("happy", (KeyBind(*SWELL, 0.5),), override_blink="blend"),
    Expression("blink", (KeyBind(*SWELL, 0.2),)),
    Expression(
        "angry", colours=(ColourBind("Paint", "outlineColor", (1, 0, 0, 1)),), binary=True, override_blink="block"
    ),
    Expression("lookLeft", (KeyBind(*SWELL, 0.1),)),
    Expression(MARKUP, textures=(TextureBind("Paint", (0.5, 0.5), (0.25, 0.125)),)),
)


def puppet():
    """The worm, with eyes, and with hair that sticks out backwards and falls on a ball."""
    worm = avatars.worm(sides=6, rings=5)
    parents, heads = zip(*_EXTRA_BONES.values(), strict=True)
    rest = rotations.affine(np.tile(worm.skeleton.rest[0, :3, :3], (len(heads), 1, 1)), np.array(heads))
    skeleton = Skeleton(
        "Rig",
        (*worm.skeleton.names, *_EXTRA_BONES),
        np.append(worm.skeleton.parents, parents),
        np.concatenate([worm.skeleton.rest, rest]),
        np.append(worm.skeleton.lengths, [0.1] * len(heads)),
    )
    toon = Toon(shade=(0.5, 0.25, 0.25), outline="worldCoordinates", outline_width=0.02, queue_offset=-2)
    channels = {"shading_shift": "r", "outline_width": "g", "uv_mask": "b"}
    maps = {role: Map(0, channels.get(role, "rgb")) for role in ("colour", *TOON_ROLES)}
    joints = tuple(Joint(bone, stiffness=0.05, gravity=1.0, radius=0.02) for bone in ("Hair", "Tip"))
    ball = Collider("Bone2", "sphere", (0, 0.3, 1.3), (0, 0.3, 1.3), 0.2)
    act = Act({"happy": Curve((0.0, 1.0), (0.0, 1.0))}, (Curve((0.0, 1.0), (0.0, -90.0)), Curve()))
    clip = replace(avatars.swaying(skeleton), shapes=worm.clips[0].shapes)
    return replace(
        worm, skeleton=skeleton, materials=(Material("Paint", unlit=True, maps=maps, toon=toon),), clips=(clip,)
    ).with_components(
        HumanoidMap({"head": "Bone2", "leftEye": "Eye.L", "rightEye": "Eye.R"}),
        Expressions(EXPRESSIONS),
        Gaze("Bone2", (0, -0.1, 1.6), "bone", *(GazeRange(90, degrees) for degrees in (10, 20, 30, 40))),
        Springs((Chain("Hair", joints, groups=(0,)),), (ball,), (ColliderGroup("Head", (0,)),)),
        Constraints(
            (
                Constraint("Copy", "Bone1", "rotation", (1, 0, 0), 0.5),
                Constraint("Roll", "Bone1", "roll", (0, 0, 1)),
                Constraint("Aim", "Eye.L", "aim", (0, -1, 0)),
            )
        ),
        Acting({"Sway": act}),
        FirstPerson({"Tube": "both"}),
        VrmOrigin(1),
        Thumbnail(avatars.picture("Face", (4, 4))),
    )
