"""VRM animation: a T-posed skeleton with one clip. An expression's weight is how far a spare node moves along X."""

from dataclasses import replace

import numpy as np

from ...animation.keys import Keys
from ...geometry import rotations
from ...geometry.arrays import Array
from ...model.avatar import Avatar
from ...model.clip import ROTATION, TRANSLATION, moved_parts, without_noise
from ...model.components.acting import Act, Acting, Curve
from ...model.components.humanoid_map import HumanoidMap
from ..gltf.builder import stated
from ..gltf.clip_reading import Channel, moments
from ..gltf.clip_writing import Animation
from ..gltf.entries import Entry
from ..gltf.reading import Scene
from ..gltf.writing import SceneWriter
from .new_writing import VERSION, by_kind, human_bones

_EYES = ("leftEye", "rightEye")


def with_acting(scene: Scene, vrm: Entry, name: str) -> Avatar:
    """A lone clip gets the file's name, since its own seldom says anything."""
    tables = [vrm.table("expressions", kind) for kind in ("preset", "custom")]
    faces = {table.table(each).need("node", "nodes"): each for table in tables for each in table}
    gaze, avatar, acts = vrm.table("lookAt").index("node", "nodes"), scene.avatar, dict[str, Act]()
    names = [name] if len(avatar.clips) == 1 else [clip.name for clip in avatar.clips]
    for clip_name, channels in zip(names, scene.animations.values(), strict=True):
        seconds = moments(channels, avatar.fps)[1]
        weights = {faces[c.node]: c.at(seconds)[:, 0] for c in channels if c.node in faces and c.path == "translation"}
        act = Act({each: Curve.of(seconds - seconds[0], values) for each, values in weights.items()})
        for channel in (c for c in channels if c.node == gaze and c.path == "rotation"):
            act = replace(act, gaze=_gaze_curves(channel, seconds))
        acts |= {clip_name: act} if act != Act() else {}
    clips = tuple(replace(clip, name=new) for clip, new in zip(avatar.clips, names, strict=True))
    return replace(avatar, name=name, clips=clips).with_components(Acting(acts))


def _gaze_curves(channel: Channel, seconds: Array) -> tuple[Curve, Curve]:
    x, y, z = rotations.to_matrix(channel.at(seconds))[:, :, 2].T
    left, down = np.degrees([np.unwrap(np.arctan2(x, z)), np.arcsin(-y.clip(-1, 1))])
    return Curve.of(seconds - seconds[0], left), Curve.of(seconds - seconds[0], down)


def encode(avatar: Avatar, keys: Keys, act: Act) -> bytes:
    """The avatar has one clip, no meshes, and only the humanoid's bones, which are unturned in their T-pose."""
    roles = {role: bone for role, bone in avatar.roles.items() if role not in _EYES}
    scene, clip = SceneWriter(avatar.with_components(HumanoidMap(roles))), avatar.clips[0]
    animation, seconds = Animation(scene.builder, clip.name), (clip.frames - clip.frames[0]) / avatar.fps
    moved = moved_parts([without_noise(clip, 1.0)], len(avatar.skeleton))  # apps layer a partial clip over another
    moved[avatar.skeleton.names.index(roles["hips"]), ROTATION] |= not (moved.any() or act.expressions or act.gaze)
    for role, name in roles.items():
        bone = avatar.skeleton.names.index(name)
        rows, held = keys.bones[:, bone], clip.stepped[bone].tolist()
        turns = clip.rotations[rows[:, ROTATION], bone]
        if moved[bone, ROTATION]:
            animation.add(scene.bones[name], "rotation", seconds[rows[:, ROTATION]], turns, stepped=held[ROTATION])
        if role == "hips" and moved[bone, TRANSLATION]:
            places = scene.local[bone, :3, 3] + clip.translations[rows[:, TRANSLATION], bone]
            animation.add(
                scene.bones[name], "translation", seconds[rows[:, TRANSLATION]], places, stepped=held[TRANSLATION]
            )
    faces = {name: {"node": scene.add_node(name, None, np.eye(4))} for name in act.expressions}
    for name, curve in act.expressions.items():
        animation.add(faces[name]["node"], "translation", np.array(curve.seconds), np.outer(curve.values, (1, 0, 0)))
    extension = VERSION | stated(humanoid=human_bones(scene), expressions=by_kind(faces))
    if act.gaze:
        extension["lookAt"] = {"node": scene.add_node("lookAt", None, np.eye(4))}
        left, down = (
            np.outer(np.radians(curve.at(seconds)), axis)
            for curve, axis in zip(act.gaze, np.eye(3)[1::-1], strict=True)
        )
        animation.add(
            extension["lookAt"]["node"],
            "rotation",
            seconds,
            rotations.multiply(*map(rotations.from_vector, (left, down))),
        )
    scene.builder.add("animations", animation.entry)
    scene.builder.root["extensions"] = {"VRMC_vrm_animation": extension}
    return scene.builder.finish()
