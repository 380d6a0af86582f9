"""A page of what to set in Unity for one avatar, since an FBX cannot hold VRChat's components.

Unity mirrors X when it imports an FBX, and has Y up. Places are given as its inspector shows them.
"""

from collections.abc import Iterable, Sequence
from html import escape

import numpy as np

from ...geometry.arrays import TINY, Array, length, unit
from ...geometry.rotations import transform
from ...humanoid.face.dancing import DANCE_KEYS
from ...humanoid.labels import VISEMES, key_labels
from ...model.avatar import Avatar
from ...model.components.gaze import Gaze
from ...model.components.springs import Chain, Collider, Springs
from . import definitions
from .definitions import World

_WORLD_TO_UNITY = np.array([[-1, 0, 0], [0, 0, 1], [0, -1, 0]])
_BONE_TO_UNITY = np.array([-1, 1, 1])
_EYES_UP_THE_HEAD = 0.4
_EYES_BEFORE_THE_JOINT = 0.6
"""Shares of the way from the head's joint to its top, and to its front."""
_STEP_SECONDS = 1 / 60
_RANKS = {
    "Quest, Excellent": (0, 0, 0, 0),
    "Quest, Good": (4, 16, 4, 16),
    "Quest, Medium": (6, 32, 8, 32),
    "Quest, Poor": (8, 64, 16, 64),
    "PC, Excellent": (4, 16, 4, 32),
    "PC, Good": (8, 64, 8, 128),
    "PC, Medium": (16, 128, 16, 256),
    "PC, Poor": (32, 256, 32, 512),
}
"""The most components, transforms, colliders and collision checks, from VRChat's page on performance ranks."""
_STYLE = (
    "body{font:15px/1.5 system-ui,sans-serif;max-width:62em;margin:2em auto;padding:0 1em}"
    "table{border-collapse:collapse;margin:1em 0}td,th{border:1px solid #aaa;padding:.15em .6em;text-align:left}"
)


def encode_page(avatar: Avatar) -> bytes:
    """HTML, for an avatar that has VRChat's names."""
    world = definitions.load("vrchat")
    title = f"{avatar.name} in VRChat"
    parts = [
        f'<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n{_tag("title", title)}\n<style>{_STYLE}</style>',
        _tag("h1", title),
        *_importing(avatar),
        *_humanoid_map(avatar, world),
        *_descriptor(avatar, world),
        *_phys_bones(avatar),
    ]
    return ("\n".join(parts) + "\n").encode()


def _tag(name: str, text: object) -> str:
    """All text passes through here, since names are the user's."""
    return f"<{name}>{escape(str(text))}</{name}>"


def _table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = ["".join(_tag("th", heading) for heading in headings)]
    lines += ["".join(_tag("td", cell) for cell in row) for row in rows]
    return "<table>\n" + "".join(f"<tr>{line}</tr>\n" for line in lines) + "</table>"


def _numbers(values: Array, decimals: int = 3) -> str:
    return ", ".join(f"{value:g}" for value in values.round(decimals) + 0.0)


def _importing(avatar: Avatar) -> list[str]:
    rows = [
        ("Model", "Read/Write", "On"),
        ("Model", "Import BlendShapes", "On"),
        ("Model", "Legacy Blend Shape Normals", "On"),
        ("Rig", "Animation Type", "Humanoid"),
        ("Materials", "Extract Textures, then Extract Materials", "Into a folder of your choice"),
    ]
    shaders = []
    for material in avatar.materials:
        shader = "VRChat/Mobile/Toon Lit" if material.unlit else "VRChat/Mobile/Standard Lite"
        if material.alpha_mode != "opaque":
            shader = "None has alpha. Teleport with --profile vrchat-mobile-good."
        shaders.append((material.name, shader))
    return [
        _tag("h2", "Import"),
        _tag("p", f"Drag the FBX into the project, and select it. VRChat counts {avatar.triangle_count:,} triangles."),
        _table(("Tab", "Setting", "Value"), rows),
        _table(("Material", "Shader on Quest"), shaders),
    ]


def _humanoid_map(avatar: Avatar, world: World) -> list[str]:
    names = avatar.skeleton.names
    rows = [(name, name if name in names else "None") for role, name in world.bones.items() if role != "jaw"]
    return [
        _tag("h2", "Humanoid map"),
        _tag("p", "Under Rig, Configure. Unity may guess a hair bone for the jaw; the visemes move the mouth."),
        _table(("Unity's bone", "Transform"), [*rows, ("UpperChest", "None"), ("Jaw", "None")]),
    ]


def _view_position(avatar: Avatar, world: World) -> Array:
    """(3,) between the eyes, in the avatar's space."""
    skeleton = avatar.skeleton
    gaze = avatar.component(Gaze)
    joint = skeleton.heads[skeleton.names.index(world.bones["head"])]
    eyes = [world.bones["leftEye"], world.bones["rightEye"]]
    if gaze.head and not np.allclose(gaze.origin, joint, atol=avatar.mm):  # many files leave it at the head's joint
        return np.array(gaze.origin)
    if set(eyes) <= set(skeleton.names):
        return np.asarray(skeleton.heads[[skeleton.names.index(eye) for eye in eyes]].mean(axis=0))
    for mesh in avatar.meshes:
        for key in mesh.shape_keys:
            if key.name == world.face["blink"] and key.offsets.any():
                return np.asarray(np.average(mesh.positions[key.vertices], axis=0, weights=length(key.offsets)))
    head = tuple(skeleton.subtree(skeleton.names.index(world.bones["head"])))
    points = np.vstack([joint, *(mesh.positions[mesh.skin.share_on(head) > 0.5] for mesh in avatar.meshes)]) - joint
    to_eyes = np.array([0, _EYES_BEFORE_THE_JOINT * points[:, 1].min(), _EYES_UP_THE_HEAD * points[:, 2].max()])
    return np.asarray(joint + to_eyes)


def _descriptor(avatar: Avatar, world: World) -> list[str]:
    keys = {key.name for mesh in avatar.meshes if mesh.name == world.face_mesh for key in mesh.shape_keys}
    rows = []
    if world.bones["head"] in avatar.skeleton.names:
        rows.append(("View Position", _numbers(_WORLD_TO_UNITY @ _view_position(avatar, world))))
    if world.face["aa"] in keys:
        rows += [("LipSync: Mode", "Viseme Blend Shape"), ("LipSync: Face Mesh", world.face_mesh)]
        rows += [(f"Viseme: {term}", world.face[term] if world.face[term] in keys else "-none-") for term in VISEMES]
    else:
        rows.append(("LipSync: Mode", "Default"))
    rows += _eye_look(avatar, world)
    if world.face["blink"] in keys:
        looks = {label.term: label.name for label in key_labels(avatar) if label.name in keys}
        rows += [
            ("Eyelids: Eyelid Type", "Blendshapes"),
            ("Eyelids: Eyelids Mesh", world.face_mesh),
            ("Eyelids: Blink", world.face["blink"]),
            ("Eyelids: Looking Up", looks.get("lookUp", "-none-")),
            ("Eyelids: Looking Down", looks.get("lookDown", "-none-")),
        ]
    else:
        rows.append(("Eyelids: Eyelid Type", "None"))
    parts = [
        _tag("h2", "VRC Avatar Descriptor"),
        _tag("p", "Put the avatar at the scene's origin, and add this component to its top object."),
        _table(("Setting", "Value"), rows),
    ]
    if dance_keys := [name for name in DANCE_KEYS if name in keys]:
        parts.append(_tag("p", f"Dance worlds move these keys of {world.face_mesh} by name: {' '.join(dance_keys)}"))
    return parts


def _eye_look(avatar: Avatar, world: World) -> list[tuple[str, str]]:
    """The eye bones have Y up and Z forward, so that a turn about X looks down, and one about Y to the right."""
    left = world.bones["leftEye"]
    right = world.bones["rightEye"]
    if not {left, right} <= set(avatar.skeleton.names):
        return [("Eye Look: Left Eye Bone, Right Eye Bone", "None")]
    gaze = avatar.component(Gaze)
    if gaze.kind != "bone":
        gaze = Gaze()
    inner = gaze.inner.output
    outer = gaze.outer.output
    turns = {
        "Straight": ((0, 0), (0, 0)),
        "Up": ((-gaze.up.output, 0), (-gaze.up.output, 0)),
        "Down": ((gaze.down.output, 0), (gaze.down.output, 0)),
        "Left": ((0, -outer), (0, -inner)),
        "Right": ((0, inner), (0, outer)),
    }
    rows = [("Eye Look: Left Eye Bone", left), ("Eye Look: Right Eye Bone", right)]
    for name, eyes in turns.items():
        left_turn, right_turn = (_numbers(np.array([*eye, 0]), 1) for eye in eyes)
        rows.append(
            (f"Eye Look: Looking {name}", f"From the bone's rest: left eye {left_turn}; right eye {right_turn}")
        )
    return rows


def _in_bone(avatar: Avatar, bone: str, point: Array) -> Array:
    """(3,) a point of the avatar's space in a bone's transform; in the top object's if `bone` is empty."""
    if not bone:
        return np.asarray(_WORLD_TO_UNITY @ point)
    skeleton = avatar.skeleton
    return np.asarray(transform(skeleton.unbind[skeleton.names.index(bone)], point) * _BONE_TO_UNITY)


def _colliders_of(chain: Chain, springs: Springs) -> list[int]:
    return sorted({collider for group in chain.groups for collider in springs.groups[group].colliders})


def _phys_bones(avatar: Avatar) -> list[str]:
    springs = avatar.component(Springs)
    chains = [chain for chain in springs.chains if chain.joints]
    if not chains:
        return [
            _tag("h2", "PhysBones"),
            _tag("p", "The avatar has no springs. --springs finds hair, tails and skirts."),
        ]
    used = sorted({collider for chain in chains for collider in _colliders_of(chain, springs)})
    numbers = {collider: number for number, collider in enumerate(used, start=1)}
    rows = []
    transforms = 0
    checks = 0
    for chain in chains:
        colliders = [numbers[collider] for collider in _colliders_of(chain, springs)]
        transforms += len(chain.joints) + 1
        checks += len(chain.joints) * len(colliders)
        rows.append((*_chain_settings(avatar, chain), ", ".join(map(str, colliders)) or "None"))
    headings = ("Root Transform", "Ignore Transforms", "Endpoint Position", "Pull", "Spring", "Gravity", "Radius")
    parts = [
        _tag("h2", "PhysBones"),
        _tag(
            "p",
            "Add a VRC Phys Bone for each row: version 1.1, Integration Type Simplified, and Gravity Falloff 0. "
            "VRChat's solver differs from VRM's, so the forces are a starting point.",
        ),
        _table((*headings, "Colliders"), rows),
    ]
    if used:
        headings_of_colliders = ("Collider", "Root Transform", "Shape Type", "Radius", "Height", "Position", "Rotation")
        collider_rows = [(numbers[index], *_collider_settings(avatar, springs.colliders[index])) for index in used]
        parts += [
            _tag("p", "Add a VRC Phys Bone Collider for each row."),
            _table((*headings_of_colliders, "Inside Bounds"), collider_rows),
        ]
    totals = (len(chains), transforms, len(used), checks)
    ranks = [(rank, *most, "Yes" if np.less_equal(totals, most).all() else "No") for rank, most in _RANKS.items()]
    return [
        *parts,
        _tag("p", "These count towards the rank, so leave out rows to keep one. Past Poor, Quest removes them all."),
        _table(
            ("", "Components", "Transforms", "Colliders", "Collision checks", "All rows fit"),
            [("This avatar", *totals, ""), *ranks],
        ),
    ]


def _chain_settings(avatar: Avatar, chain: Chain) -> tuple[str, ...]:
    """In each step, VRM adds stiffness and gravity to a bone as speeds, and keeps `1 - drag` of its motion."""
    skeleton = avatar.skeleton
    bones = [skeleton.names.index(joint.bone) for joint in chain.joints]
    end = chain.end(skeleton)
    last = skeleton.names.index(chain.tail) if chain.tail else bones[-1]
    members = {last, *(bone for bone in skeleton.ancestors(last) if bone in skeleton.subtree(bones[0]))}
    ignored = [
        name for bone, name in enumerate(skeleton.names) if skeleton.parents[bone] in members and bone not in members
    ]
    endpoint = np.zeros(3) if chain.tail else _in_bone(avatar, chain.joints[-1].bone, end)

    bone_length = length(np.diff(np.vstack([skeleton.heads[bones], end]), axis=0)).mean()
    settings = [
        (each.stiffness, each.drag, -each.gravity * each.gravity_direction[2], each.radius) for each in chain.joints
    ]
    stiffness, drag, gravity, radius = np.mean(settings, axis=0)
    step = (stiffness + abs(gravity)) * _STEP_SECONDS
    pull = step / (bone_length + step + TINY)
    sag = gravity / (stiffness + abs(gravity) + TINY)
    forces = (f"{value + 0.0:.2f}" for value in (pull, np.clip(1 - drag, 0, 1), sag))
    return chain.joints[0].bone, ", ".join(ignored) or "None", _numbers(endpoint), *forces, f"{radius:.3f}"


def _collider_settings(avatar: Avatar, collider: Collider) -> tuple[str, ...]:
    """A capsule lies along its own Y, and a plane faces along it."""
    start = _in_bone(avatar, collider.bone, np.array(collider.start))
    end = _in_bone(avatar, collider.bone, np.array(collider.end))
    is_capsule = collider.shape == "capsule"
    degrees = np.zeros(3)
    if collider.shape != "sphere" and length(end - start) > 0:
        x, y, z = unit(end - start)
        degrees[:2] = np.degrees([np.arccos(np.clip(y, -1, 1)), np.arctan2(x, z)])  # Unity turns about X, and then Y
    return (
        collider.bone or "The top object",
        collider.shape.capitalize(),
        f"{collider.radius:.3f}",
        f"{length(end - start) + 2 * collider.radius:.3f}" if is_capsule else "",
        _numbers((start + end) / 2 if is_capsule else start),
        _numbers(degrees, 1),
        "On" if collider.inside else "Off",
    )
