"""The expressions and the mouth cues that a message states."""

import numpy as np

from ...animation.speech import face
from ...core.report import listed
from ...core.tables import Table
from ...formats.message import Message, Part
from ...humanoid.labels import key_labels
from ...model.avatar import Avatar

_USUAL_BLEND_SECONDS = 0.4
_MOST_NAMES_LISTED = 16


def with_stated_face(actor: Avatar, message: Message, parts: list[tuple[float, float, Part]]) -> Avatar:
    """`parts` are the actor's own, each after its start and its end in seconds."""
    expressions = [(start, end, _key_values(actor, part)) for start, end, part in parts]
    blend_seconds = _USUAL_BLEND_SECONDS if message.blend is None else message.blend
    return _with_cues(face.expressing(actor, expressions, blend_seconds), message)


def _key_values(actor: Avatar, part: Part) -> dict[str, float]:
    return {_shape_key(actor, name, part.table, "expression"): value for name, value in part.expression.items()}


def _with_cues(actor: Avatar, message: Message) -> Avatar:
    table = message.table
    mouths = face.mouth_keys(actor)
    for shape, name in message.mouth.items():
        mouths[shape] = (_shape_key(actor, name, table.table("mouth"), shape), 1.0)
    if not message.cues:
        return actor
    if not mouths:
        raise table.fault("cues", f'needs visemes, and "{actor.name}" has none; name its shape keys under [mouth]')
    starts = np.array([cue.start for cue in message.cues])
    return face.speaking(actor, starts, [mouths.get(cue.shape) for cue in message.cues])


def _shape_key(avatar: Avatar, wanted: str, table: Table, table_key: str) -> str:
    """By its name or label. If there is none, the error blames `table_key`."""
    if found := face.key_called(avatar, wanted):
        return found
    terms = [label.term for label in key_labels(avatar) if label.group != "Visemes"]
    names = dict.fromkeys([*terms, *avatar.shape_key_names])
    known = listed(names, _MOST_NAMES_LISTED) or "none"
    raise table.fault(table_key, f'names "{wanted}", which is no shape key or label of the avatar; it has {known}')
