"""Give any humanoid VRM's expressions and gaze: from its face keys, and from its eye bones."""

from ...model.avatar import Avatar
from ...model.components.component import vector
from ...model.components.expressions import PRESETS, Expression, Expressions, KeyBind
from ...model.components.gaze import Gaze, GazeRange
from ...model.components.vrm_origin import VrmOrigin
from ..key_movement import moves
from ..labels import RESTING, key_stem
from ..mixes import mixes_of, term_of
from ..recognition.recognise import Humanoid

_FULL_GAZE_DEGREES = 45.0  # a look so far aside takes the eyes to the end of their range
_EYE_DEGREES = {"inner": 10.0, "outer": 12.0, "down": 10.0, "up": 8.0}
_EYES_ABOVE_HEAD_MM = 60


def expressions_of(avatar: Avatar) -> Expressions:
    """Its own. Unless it came as a VRM, also the presets that its keys can make, and each other key under its name."""
    own = avatar.component(Expressions)
    if avatar.has(VrmOrigin):
        return own
    mixes = mixes_of(avatar)
    made = {name: Expression(name, mixes[term_of(name)]) for name in PRESETS if term_of(name) in mixes}
    preset_keys = {_whole_key(expression) for expression in made.values()}
    for name in avatar.shape_key_names:
        binds = _binds_of(avatar, name)
        is_arkit_blink = key_stem(name).startswith("eyeblink")  # face tracking asks for it under its own name
        if binds and name not in PRESETS and (name not in preset_keys or is_arkit_blink):
            made[name] = Expression(name, binds)
    made |= {expression.name: expression for expression in own.items}
    return Expressions(tuple(made.values()))


def with_expressions_for(avatar: Avatar, keys: list[str]) -> Avatar:
    """One that came as a VRM gets an expression for each of these new keys, and the presets that they now allow."""
    if not avatar.has(VrmOrigin):
        return avatar
    mixes = mixes_of(avatar)
    new = {name: mixes[term_of(name)] for name in PRESETS if term_of(name) in mixes}
    new |= {name: binds for name in keys if (binds := _binds_of(avatar, name))}
    own = [
        each for each in avatar.component(Expressions).items if each.name not in new or _does_something(avatar, each)
    ]
    added = [Expression(name, binds) for name, binds in new.items() if all(each.name != name for each in own)]
    return avatar.with_components(Expressions((*own, *added)))


def _does_something(avatar: Avatar, expression: Expression) -> bool:
    return bool(
        expression.colours or expression.textures or any(_binds_of(avatar, each.key) for each in expression.keys)
    )


def idle_keys(avatar: Avatar) -> list[str]:
    """Those that get no expression since they move nothing, apart from those for the face at rest."""
    return [name for name in avatar.shape_key_names if key_stem(name) not in RESTING and not _binds_of(avatar, name)]


def _whole_key(expression: Expression) -> str | None:
    """The name of its key, if it is just one key at full weight."""
    names = {bind.key for bind in expression.keys}
    return names.pop() if len(names) == 1 and all(bind.weight == 1 for bind in expression.keys) else None


def _binds_of(avatar: Avatar, name: str) -> tuple[KeyBind, ...]:
    """For each mesh on which the key does something."""
    binds = []
    for mesh in avatar.meshes:
        for key in mesh.shape_keys:
            if key.name == name and moves(avatar, key):
                binds.append(KeyBind(mesh.name, name))
    return tuple(binds)


def gaze_of(humanoid: Humanoid) -> Gaze:
    """Its own, or else by its eye bones, or by its expressions; empty if it has neither."""
    avatar = humanoid.avatar
    head = humanoid.names["head"]
    if avatar.has(Gaze) or avatar.has(VrmOrigin):
        return avatar.component(Gaze)
    eyes = [humanoid.roles[role] for role in ("leftEye", "rightEye") if role in humanoid.roles]
    if eyes:
        ranges = {name: GazeRange(_FULL_GAZE_DEGREES, degrees) for name, degrees in _EYE_DEGREES.items()}
        return Gaze(head, vector(avatar.skeleton.heads[eyes].mean(axis=0)), "bone", **ranges)
    if any(expression.name in {"lookLeft", "lookRight"} for expression in expressions_of(avatar).items):
        origin = avatar.skeleton.heads[humanoid.roles["head"]] + _EYES_ABOVE_HEAD_MM * avatar.mm * humanoid.axes[:, 2]
        ranges = dict.fromkeys(_EYE_DEGREES, GazeRange(_FULL_GAZE_DEGREES, 1.0))
        return Gaze(head, vector(origin), "expression", **ranges)
    return Gaze()
