"""The face keys that MikuMikuDance motions call by name, mixed from whichever keys an avatar has."""

from dataclasses import dataclass

from ...model.avatar import Avatar
from ...model.components.expressions import KeyBind
from ..key_movement import moves
from ..mixes import Mix, mixes_of
from ..recognition.recognise import require_humanoid
from .making import MadeFace, with_shapes_for


@dataclass(frozen=True)
class _DanceKey:
    vroid: str
    """The ending of VRoid Studio's key for it, which its artist has drawn; empty where there is none."""
    recipe: dict[str, float]
    """Of shared terms and the stems of ARKit's shapes. The first is needed, and the others count where they exist."""


_KEYS = {
    # The mouth: five vowels, a laugh, a grin, two small shapes, and its corners up, down and apart.
    "あ": _DanceKey("MTH_A", {"aa": 1}),
    "い": _DanceKey("MTH_I", {"ih": 1}),
    "う": _DanceKey("MTH_U", {"ou": 1}),
    "え": _DanceKey("MTH_E", {"E": 1}),
    "お": _DanceKey("MTH_O", {"oh": 1}),
    "ワ": _DanceKey("MTH_Joy", {"aa": 0.7, "mouthsmile": 0.7}),
    "にやり": _DanceKey("MTH_Fun", {"mouthsmile": 0.7}),
    "▲": _DanceKey("", {"oh": 0.5, "mouthfrown": 0.6}),
    "∧": _DanceKey("MTH_Angry", {"mouthfrown": 0.8, "mouthpucker": 0.3}),
    "口角上げ": _DanceKey("", {"mouthsmile": 0.5}),
    "口角下げ": _DanceKey("", {"mouthfrown": 0.7}),
    "口横広げ": _DanceKey("MTH_Large", {"mouthstretch": 0.6}),
    # The eyes: shut, shut in a smile, each alone in both ways, calm, wide, and half shut.
    "まばたき": _DanceKey("EYE_Close", {"blink": 1}),
    "笑い": _DanceKey("EYE_Joy", {"blink": 1, "cheeksquint": 0.5}),
    "ウィンク": _DanceKey("EYE_Joy_L", {"blinkLeft": 1, "cheeksquintleft": 0.5}),
    "ウィンク右": _DanceKey("EYE_Joy_R", {"blinkRight": 1, "cheeksquintright": 0.5}),
    "ウィンク２": _DanceKey("EYE_Close_L", {"blinkLeft": 1}),
    "ｳｨﾝｸ２右": _DanceKey("EYE_Close_R", {"blinkRight": 1}),
    "なごみ": _DanceKey("", {"blink": 0.9}),
    "びっくり": _DanceKey("EYE_Surprised", {"eyewide": 1}),
    "じと目": _DanceKey("", {"blink": 0.4}),
    # The brows: earnest, troubled, cheerful, angry, up and down.
    "真面目": _DanceKey("", {"browdown": 0.4}),
    "困る": _DanceKey("BRW_Sorrow", {"browinnerup": 1}),
    "にこり": _DanceKey("BRW_Fun", {"browouterup": 0.4, "browinnerup": 0.4}),
    "怒り": _DanceKey("BRW_Angry", {"browdown": 1}),
    "上": _DanceKey("BRW_Surprised", {"browouterup": 1, "browinnerup": 1}),
    "下": _DanceKey("", {"browdown": 0.7}),
}  # fmt: skip
DANCE_KEYS = tuple(_KEYS)
_SHAPES_FOR_TERMS = {"blinkLeft": "eyeblinkleft", "blinkRight": "eyeblinkright"}


def with_dance_shapes(avatar: Avatar) -> tuple[MadeFace, dict[str, Mix]]:
    """The face with the ARKit shapes that it lacked for the dance keys, and each key's mix. Its mesh stays as it is."""
    made = MadeFace(avatar)
    mixes = _dance_mixes(avatar)
    lacking = [key for name, key in _KEYS.items() if name not in mixes]
    if mixes and lacking:  # one with no mixes has no face to build on
        stems = {_SHAPES_FOR_TERMS.get(part, part) for key in lacking for part in key.recipe}
        made = with_shapes_for(require_humanoid(avatar), stems, may_cut=False)
        mixes = _dance_mixes(made.avatar) | mixes
    return made, {name: mixes[name] for name in _KEYS if name in mixes}


def _dance_mixes(avatar: Avatar) -> dict[str, Mix]:
    """By name: the avatar's own key of that name, or else VRoid's, or else the recipe."""
    moving = [KeyBind(mesh.name, key.name) for mesh in avatar.meshes for key in mesh.shape_keys if moves(avatar, key)]
    mixed = mixes_of(avatar, {name: key.recipe for name, key in _KEYS.items()})
    mixes = {}
    for name, key in _KEYS.items():
        own = tuple(bind for bind in moving if bind.key == name)
        drawn = tuple(bind for bind in moving if key.vroid and bind.key.endswith(f"Fcl_{key.vroid}"))
        if mix := own or drawn or mixed.get(name):
            mixes[name] = mix
    return mixes
