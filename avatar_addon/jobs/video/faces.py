"""The expressions and the mouth cues that a message states."""

import numpy as np

from ...animation.speech import face
from ...core.report import listed
from ...core.tables import Table
from ...formats.message import Message, Part
from ...humanoid.labels import key_labels
from ...model.avatar import Avatar

_FACE_SECONDS = 0.4


def with_stated_face(actor: Avatar, message: Message, parts: list[tuple[float, float, Part]]) -> Avatar:
    faces = [
        (start, end, {_key(actor, name, part.table, "expression"): value for name, value in part.expression.items()})
        for start, end, part in parts
    ]
    actor, table = (
        face.expressing(actor, faces, _FACE_SECONDS if message.blend is None else message.blend),
        message.table,
    )
    mouths = face.mouth_keys(actor)
    mouths |= {shape: (_key(actor, name, table.table("mouth"), shape), 1.0) for shape, name in message.mouth.items()}
    if not message.cues:
        return actor
    if not mouths:
        raise table.fault("cues", f'needs visemes, and "{actor.name}" has none; name its shape keys under [mouth]')
    starts = np.array([cue.start for cue in message.cues])
    return face.speaking(actor, starts, [mouths.get(cue.shape) for cue in message.cues])


def _key(avatar: Avatar, wanted: str, table: Table, key: str) -> str:
    if found := face.key_called(avatar, wanted):
        return found
    names = dict.fromkeys(
        [*(each.term for each in key_labels(avatar) if each.group != "Visemes"), *avatar.shape_key_names]
    )
    raise table.fault(
        key, f'names "{wanted}", which is no shape key or label of the avatar; it has {listed(names, 16) or "none"}'
    )
