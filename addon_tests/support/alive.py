"""A small humanoid that has everything a VRM can have."""

from dataclasses import replace

import numpy as np

from addon_tests.support.avatars import mesh_of, picture
from addon_tests.support.humanoids import assembled, bones_of, figure
from avatar_addon.formats.vrm.licence import LICENCE_URL
from avatar_addon.model.components.constraints import Constraint, Constraints
from avatar_addon.model.components.credits import Credits
from avatar_addon.model.components.expressions import ColourBind, Expression, Expressions, KeyBind, TextureBind
from avatar_addon.model.components.first_person import FirstPerson
from avatar_addon.model.components.gaze import Gaze, GazeRange
from avatar_addon.model.components.humanoid_map import HumanoidMap
from avatar_addon.model.components.springs import Chain, Collider, ColliderGroup, Joint, Springs
from avatar_addon.model.components.thumbnail import Thumbnail
from avatar_addon.model.components.vrm_origin import VrmOrigin
from avatar_addon.model.material import Map, Material, Toon
from avatar_addon.model.mesh import ShapeKey, Skin

HAIR = tuple(f"hair{index}" for index in range(6))


def alive():
    bones = bones_of(plain := figure())
    for index, name in enumerate(HAIR):
        bones[name] = (
            HAIR[index - 1] if index else "head",
            (0, 0.12, 1.7 - 0.08 * index),
            (0, 0.12, 1.62 - 0.08 * index),
        )
    bones["roller"] = "leftLowerArm", (0.55, 0, 1.38), (0.6, 0, 1.38)
    avatar = assembled(bones)
    head, body = avatar.skeleton.names.index("head"), avatar.meshes[0]
    body = replace(
        body, name="Body", slots=(0,), uv_maps={"UVMap": body.positions[body.corners][:, [0, 2]] / 2 + (0.5, 0)}
    )
    corners = np.array([(-0.05, -0.05, 1.6), (0.05, -0.05, 1.6), (0.05, -0.05, 1.7), (-0.05, -0.05, 1.7)])
    keys = tuple(
        ShapeKey(name, np.array([vertex]), np.array([(0, -0.02, 0.01)])) for vertex, name in enumerate(("Open", "Shut"))
    )
    face = mesh_of(
        corners, [range(4)], "Face", skin=Skin(np.full((4, 1), head), np.ones((4, 1))), shape_keys=keys, slots=(1,)
    )
    face = replace(face, uv_maps={"UVMap": np.array([(0, 0), (0.25, 0), (0.25, 0.25), (0, 0.25)])})
    toon = Toon(
        shade=(0.5, 0.25, 0.75), toony=0.8, shading_shift=0.125, outline="worldCoordinates", outline_width=0.002
    )
    maps = {"colour": Map(0), "shade": Map(0), "normal": Map(1)}
    materials = (
        Material("Cloth", (1.0, 0.5, 0.5), emission=(0.25, 0.0, 0.0), unlit=True, culled=True, maps=maps, toon=toon),
        Material("Eyes", unlit=True, maps={"colour": Map(2)}),
    )
    images = picture(size=(8, 8)), picture("Bumps", (4, 4), srgb=False), picture("Eyes", (16, 16), seed=1)
    expressions = (
        Expression("aa", (KeyBind("Face", "Open", 0.75),)),
        Expression(
            "blink", (KeyBind("Face", "Shut"),), textures=(TextureBind("Eyes", (0.5, 1.0), (0.25, 0.125)),), binary=True
        ),
        Expression("Blush", colours=(ColourBind("Eyes", "color", (1.0, 0.5, 0.5, 1.0)),), override_blink="block"),
    )
    joints = tuple(Joint(name, 0.75, 0.25, 0.125, (0.6, 0.0, -0.8), 0.01) for name in HAIR[:-1])
    colliders = (
        Collider("head", "sphere", (0.0, 0.01, 1.65), (0.0, 0.01, 1.65), 0.08),
        Collider("chest", "capsule", (0.05, 0.0, 1.2), (-0.05, 0.0, 1.3), 0.09),
        Collider("hips", "plane", (0.0, 0.0, 0.5), (0.0, 0.0, 1.5)),
    )
    chain = Chain("Hair", joints, HAIR[-1], (0.0, 0.12, 1.3), "hips", (0,))
    terms = {"name": "Figure", "authors": "Doe, Jo; Avaport", "licenseUrl": LICENCE_URL, "avatarPermission": "everyone"}
    return replace(avatar, meshes=(body, face), materials=materials, images=images).with_components(
        HumanoidMap({name: name for name in plain.skeleton.names}),
        VrmOrigin(1),
        Credits(terms),
        Expressions(expressions),
        Gaze("head", (0.0, -0.05, 1.65), "expression", outer=GazeRange(60.0, 1.0)),
        FirstPerson({"Face": "thirdPersonOnly"}),
        Springs((chain,), colliders, (ColliderGroup("Body", (0, 1, 2)),)),
        Constraints((Constraint("roller", "leftHand", "roll", (1.0, 0.0, 0.0), 0.5),)),
        Thumbnail(picture("Portrait", (8, 8), seed=2)),
    )
