"""Give any humanoid expressions and a gaze: from its face keys or its jaw, and from its eye bones."""

from dataclasses import replace

import numpy as np

from ..core.names import free_name
from ..geometry import rotations
from ..model.avatar import Avatar
from ..model.components.component import vector
from ..model.components.expressions import PRESETS, Expression, Expressions, KeyBind
from ..model.components.gaze import Gaze, GazeRange
from ..model.components.vrm_origin import VrmOrigin
from ..model.mesh import ShapeKey
from ..model.posing import pose
from .labels import key_labels, key_stem
from .recognition.recognise import Humanoid

_TERMS = {"ee": "E"}
_ARKIT = {
    "aa": {"jawopen": 0.8},
    "ih": {"jawopen": 0.15, "mouthstretchleft": 0.6, "mouthstretchright": 0.6},
    "ou": {"jawopen": 0.15, "mouthpucker": 1.0},
    "ee": {"jawopen": 0.35, "mouthstretchleft": 0.8, "mouthstretchright": 0.8},
    "oh": {"jawopen": 0.5, "mouthfunnel": 0.8},
    "happy": {"mouthsmileleft": 1.0, "mouthsmileright": 1.0},
    "sad": {"mouthfrownleft": 1.0, "mouthfrownright": 1.0, "browinnerup": 0.8},
    "angry": {"browdownleft": 1.0, "browdownright": 1.0},
    "surprised": {"eyewideleft": 1.0, "eyewideright": 1.0, "browinnerup": 1.0},
    "lookUp": {"eyelookupleft": 1.0, "eyelookupright": 1.0},
    "lookDown": {"eyelookdownleft": 1.0, "eyelookdownright": 1.0},
    "lookLeft": {"eyelookoutleft": 1.0, "eyelookinright": 1.0},
    "lookRight": {"eyelookinleft": 1.0, "eyelookoutright": 1.0},
}
"""Mixes of ARKit's shapes, for a preset that has no key of its own."""
_JAW_DEGREES = 14
_EYE_RANGES = {"inner": 10.0, "outer": 12.0, "down": 10.0, "up": 8.0}


def expressions_of(avatar: Avatar) -> Expressions:
    """Its own. Unless it came as a VRM, also the presets that its keys can make, and each other key under its name."""
    own = avatar.component(Expressions)
    if avatar.has(VrmOrigin):
        return own
    terms, stems = (
        {each.term: each.name for each in key_labels(avatar)},
        {key_stem(k): k for k in avatar.shape_key_names},
    )
    mixes = {name: {terms[term]: 1.0} for name in PRESETS if (term := _TERMS.get(name, name)) in terms}
    for name, mix in _ARKIT.items():
        if name not in mixes and mix.keys() <= stems.keys():
            mixes[name] = {stems[stem]: weight for stem, weight in mix.items()}
    for name, parts in {"aa": ("jawOpen",), "blink": ("blinkLeft", "blinkRight")}.items():
        if name not in mixes and all(part in terms for part in parts):
            mixes[name] = {terms[part]: 1.0 for part in parts}
    shown = {terms[term] for name in mixes if (term := _TERMS.get(name, name)) in terms}
    others = (key for key in avatar.shape_key_names if key not in shown or key_stem(key).startswith("eyeblink"))
    mixes |= {key: {key: 1.0} for key in others if key not in PRESETS}

    def binds(mix: dict[str, float]) -> tuple[KeyBind, ...]:
        keys = ((mesh, key) for mesh in avatar.meshes for key in mesh.shape_keys if len(key.vertices) and not key.muted)
        return tuple(KeyBind(mesh.name, key.name, mix[key.name]) for mesh, key in keys if key.name in mix)

    made = {name: Expression(name, bound) for name, mix in mixes.items() if (bound := binds(mix))}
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


def with_jaw_key(humanoid: Humanoid) -> Avatar:
    """An avatar that has a jaw and no key for its mouth gets one, since expressions cannot turn bones."""
    avatar = humanoid.avatar
    if "jaw" not in humanoid.roles or any(each.name == "aa" for each in expressions_of(avatar).items):
        return avatar
    jaw, matrices = humanoid.roles["jaw"], np.tile(np.eye(4), (len(avatar.skeleton), 1, 1))
    turn, hinge = (
        rotations.to_matrix(rotations.from_vector(np.radians(_JAW_DEGREES) * humanoid.axes[:, 0])),
        avatar.skeleton.heads[jaw],
    )
    matrices[avatar.skeleton.subtree(jaw)] = rotations.affine(turn, hinge - turn @ hinge)
    blank = ShapeKey(free_name("jawOpen", avatar.shape_key_names), np.zeros(0, np.int64), np.zeros((0, 3)))
    keys = [blank.with_dense((pose(mesh, matrices) - mesh.shaped()).round(9)) for mesh in avatar.meshes]
    meshes = (
        replace(m, shape_keys=(*m.shape_keys, key)) if len(key.vertices) else m
        for m, key in zip(avatar.meshes, keys, strict=True)
    )
    return replace(avatar, meshes=tuple(meshes))
