"""VRM animation: a T-posed skeleton with one clip.

An expression's weight is how far a spare node moves along X, and the gaze is where another one's Z points.
"""

from dataclasses import replace

import numpy as np

from ...animation.keys import Keys
from ...geometry import rotations
from ...geometry.arrays import Array
from ...model.avatar import Avatar
from ...model.clip import ROTATION, TRANSLATION, moved_parts, without_noise
from ...model.components.acting import Act, Acting, Curve
from ...model.components.gaze import Gaze
from ...model.components.humanoid_map import HumanoidMap
from ..gltf.builder import Json, json_object
from ..gltf.channels import Channel
from ..gltf.clip_reading import sample_times
from ..gltf.clip_writing import Animation
from ..gltf.entries import Entry
from ..gltf.reading import Scene
from ..gltf.writing import SceneWriter
from .new_reading import point_on_head
from .new_writing import VERSION, by_kind, human_bones
from .terms import AXES

_EYES = ("leftEye", "rightEye")
"""A clip leaves them to the gaze."""
_BODY_EXTENT_METRES = 1.0


def with_acting(scene: Scene, vrm: Entry, name: str) -> Avatar:
    """A lone clip gets the file's name, since its own seldom says anything."""
    avatar = scene.avatar
    expression_nodes = {}
    for kind in ("preset", "custom"):
        table = vrm.table("expressions", kind)
        for expression in table:
            expression_nodes[table.table(expression).required_index("node", "nodes")] = expression
    gaze_node = vrm.table("lookAt").index("node", "nodes")
    clips = (replace(avatar.clips[0], name=name),) if len(avatar.clips) == 1 else avatar.clips
    acts = {}
    for clip, channels in zip(clips, scene.animations.values(), strict=True):
        act = _read_act(channels, expression_nodes, gaze_node, avatar.fps)
        if act != Act():
            acts[clip.name] = act
    if "offsetFromHeadBone" in vrm.table("lookAt") and "head" in avatar.roles:
        origin = point_on_head(scene, vrm.table("lookAt").numbers("offsetFromHeadBone", 0, 0, 0))
        avatar = avatar.with_components(Gaze(avatar.roles["head"], origin))
    return replace(avatar, name=name, clips=clips).with_components(Acting(acts))


def encode(avatar: Avatar, keys: Keys, act: Act) -> bytes:
    """The avatar has one clip, no meshes, and only the humanoid's bones, which are unturned in their T-pose."""
    roles = {role: bone for role, bone in avatar.roles.items() if role not in _EYES}
    scene = SceneWriter(avatar.with_components(HumanoidMap(roles)))
    clip = avatar.clips[0]
    animation = Animation(scene.builder, clip.name)
    seconds = (clip.frames - clip.frames[0]) / avatar.fps
    _add_body(scene, animation, roles, keys, seconds, needs_a_channel=not (act.expressions or act.gaze))
    expressions = _add_expressions(scene, animation, act.expressions)
    extension = VERSION | json_object(humanoid=human_bones(scene), expressions=by_kind(expressions))
    if act.gaze:
        extension["lookAt"] = _add_gaze(scene, animation, act.gaze, seconds)
    scene.builder.add("animations", animation.entry)
    scene.builder.root["extensions"] = {"VRMC_vrm_animation": extension}
    return scene.builder.finish()


def _read_act(channels: list[Channel], expression_nodes: dict[int, str], gaze_node: int | None, fps: float) -> Act:
    _, seconds = sample_times(channels, fps)
    since_start = seconds - seconds[0]
    expressions = {}
    gaze = None
    for channel in channels:
        if channel.node in expression_nodes and channel.path == "translation":
            expressions[expression_nodes[channel.node]] = Curve.of(since_start, channel.at(seconds)[:, 0])
        elif channel.node == gaze_node and channel.path == "rotation":
            left, down = _gaze_degrees(channel.at(seconds))
            gaze = Curve.of(since_start, left), Curve.of(since_start, down)
    return Act(expressions, gaze)


def _gaze_degrees(turns: Array) -> tuple[Array, Array]:
    """(F,) to the avatar's left and (F,) down, from the gaze node's (F, 4) quaternions in the file's space."""
    x, y, z = rotations.to_matrix(turns)[:, :, 2].T
    left = np.unwrap(np.arctan2(x, z))
    down = np.arcsin(-y.clip(-1, 1))
    return np.degrees(left), np.degrees(down)


def _add_body(
    scene: SceneWriter,
    animation: Animation,
    roles: dict[str, str],
    keys: Keys,
    seconds: Array,
    *,
    needs_a_channel: bool,
) -> None:
    """Only what moves gets a channel, since apps layer a partial clip over another. `seconds` (F,) are the clip's."""
    skeleton = scene.avatar.skeleton
    clip = scene.avatar.clips[0]
    moved = moved_parts([without_noise(clip, _BODY_EXTENT_METRES)], len(skeleton))
    if needs_a_channel and not moved.any():
        moved[skeleton.names.index(roles["hips"]), ROTATION] = True
    for role, name in roles.items():
        bone = skeleton.names.index(name)
        node = scene.bones[name]
        stepped = clip.stepped[bone].tolist()
        if moved[bone, ROTATION]:
            is_key = keys.bones[:, bone, ROTATION]
            turns = clip.rotations[is_key, bone]
            animation.add_channel(node, "rotation", seconds[is_key], turns, stepped=stepped[ROTATION])
        if role == "hips" and moved[bone, TRANSLATION]:
            is_key = keys.bones[:, bone, TRANSLATION]
            places = scene.local[bone, :3, 3] + clip.translations[is_key, bone]
            animation.add_channel(node, "translation", seconds[is_key], places, stepped=stepped[TRANSLATION])


def _add_expressions(scene: SceneWriter, animation: Animation, curves: dict[str, Curve]) -> Json:
    """Returns the entry of each, by its name."""
    entries = {}
    for name, curve in curves.items():
        node = scene.add_node(name, None, np.eye(4))
        animation.add_channel(node, "translation", np.array(curve.seconds), np.outer(curve.values, AXES["PositiveX"]))
        entries[name] = {"node": node}
    return entries


def _add_gaze(scene: SceneWriter, animation: Animation, gaze: tuple[Curve, Curve], seconds: Array) -> Json:
    """Sampled at (F,) times. Returns its entry."""
    left, down = (np.radians(curve.at(seconds)) for curve in gaze)
    yaw = rotations.from_vector(np.outer(left, AXES["PositiveY"]))
    pitch = rotations.from_vector(np.outer(down, AXES["PositiveX"]))
    node = scene.add_node("lookAt", None, np.eye(4))
    animation.add_channel(node, "rotation", seconds, rotations.multiply(yaw, pitch))
    eyes = scene.avatar.component(Gaze)
    offset = scene.local_point(scene.avatar.roles["head"], eyes.origin) if eyes.head else None
    return json_object(node=node, offsetFromHeadBone=offset)
