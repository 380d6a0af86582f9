"""Give any humanoid VRM's expressions and gaze: from its face keys, and from its eye bones."""

from ...model.avatar import Avatar
from ...model.components.component import vector
from ...model.components.expressions import PRESETS, Expression, Expressions, KeyBind
from ...model.components.gaze import Gaze, GazeRange
from ...model.components.vrm_origin import VrmOrigin
from ..labels import key_stem
from ..recognition.recognise import Humanoid
from .mixes import mixes_of

_EYE_RANGES = {"inner": 10.0, "outer": 12.0, "down": 10.0, "up": 8.0}


def expressions_of(avatar: Avatar) -> Expressions:
    """Its own. Unless it came as a VRM, also the presets that its keys can make, and each other key under its name."""
    own = avatar.component(Expressions)
    if avatar.has(VrmOrigin):
        return own
    mixes = mixes_of(avatar)
    made = {name: Expression(name, mixes[term]) for name in PRESETS if (term := {"ee": "E"}.get(name, name)) in mixes}
    shown = {used.pop() for each in made.values() if len(used := {(b.key, b.weight) for b in each.keys}) == 1}
    for name in avatar.shape_key_names:
        keys = ((mesh, key) for mesh in avatar.meshes for key in mesh.shape_keys if len(key.vertices) and not key.muted)
        binds = tuple(KeyBind(mesh.name, name) for mesh, key in keys if key.name == name)
        if binds and name not in PRESETS and ((name, 1) not in shown or key_stem(name).startswith("eyeblink")):
            made[name] = Expression(name, binds)
    return Expressions(tuple((made | {each.name: each for each in own.items}).values()))


def gaze_of(humanoid: Humanoid) -> Gaze:
    """Its own, or else by its eye bones, or by its expressions; empty if it has neither."""
    avatar, head = humanoid.avatar, humanoid.names["head"]
    if avatar.has(Gaze) or avatar.has(VrmOrigin):
        return avatar.component(Gaze)
    if eyes := [humanoid.roles[role] for role in ("leftEye", "rightEye") if role in humanoid.roles]:
        ranges = {name: GazeRange(45.0, degrees) for name, degrees in _EYE_RANGES.items()}
        return Gaze(head, vector(avatar.skeleton.heads[eyes].mean(axis=0)), "bone", **ranges)
    if any(each.name in {"lookLeft", "lookRight"} for each in expressions_of(avatar).items):
        origin = avatar.skeleton.heads[humanoid.roles["head"]] + 60 * avatar.mm * humanoid.axes[:, 2]
        return Gaze(head, vector(origin), "expression", **dict.fromkeys(_EYE_RANGES, GazeRange(45.0, 1.0)))
    return Gaze()
