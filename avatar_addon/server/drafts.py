"""What a phone sends: ids, words and poses. It becomes a message as `render` reads it."""

import json
from pathlib import Path
from typing import Any

from ..animation.speech import script
from ..core.errors import AvaportError
from ..core.tables import Table
from ..formats.message import poses_in
from .store import Entry, Store

LIMITS = {"parts": 12, "letters": 160, "avatars": 3, "poseSeconds": 10}
"""The composer is sent these too."""
_VIDEO_SIDE_PIXELS = 720
_LONGEST_TEXT_BYTES = 500
"""What a message's subtitle may hold."""


def parse(data: bytes | str) -> Any:
    """A JSON object, without its null members."""
    try:
        values = json.loads(data)
        # Python reads NaN and lone surrogates, which cannot be written again.
        json.dumps(values, ensure_ascii=False, allow_nan=False).encode()
    except (ValueError, RecursionError) as error:
        raise AvaportError("The request is not valid JSON.") from error
    if not isinstance(values, dict):
        raise AvaportError("The request must be a JSON object.")
    return {key: value for key, value in values.items() if value is not None}


def message_of(draft: dict[str, Any], store: Store, *, can_speak: bool) -> dict[str, Any]:
    table = Table(draft, Path("message"))
    table.allow(["parts", "background"])
    parts = [_part(part, store, can_speak) for part in table.tables("parts")]
    if not 0 < len(parts) <= LIMITS["parts"]:
        raise AvaportError(f"A message has from 1 to {LIMITS['parts']} parts.")
    if len({part["avatar"] for part in parts}) > LIMITS["avatars"]:
        raise AvaportError(f"A message has at most {LIMITS['avatars']} avatars.")
    message = {"avatar": parts[0]["avatar"], "width": _VIDEO_SIDE_PIXELS, "height": _VIDEO_SIDE_PIXELS, "clip": parts}
    if table.get("background", str, ""):
        background = _item(table, "background", store)
        message["background"] = str(store.folder_of(background.id) / "full.webp")
    return message


def _item(table: Table, kind: str, store: Store) -> Entry:
    entry = store.get(table.get(kind, str))
    if not entry or entry.kind != kind or entry.state != "ready":
        raise AvaportError(f"A chosen {kind} is no longer in the library; choose another.")
    return entry


def _part(table: Table, store: Store, can_speak: bool) -> dict[str, Any]:
    table.allow(["avatar", "clip", "text", "speak", "poses"])
    avatar = _item(table, "avatar", store)
    text = _text(table)
    part = {"avatar": str(store.folder_of(avatar.id) / "full.mp4"), **_motion(table, store)}
    is_spoken = table.get("speak", bool, False) and can_speak and _has_words(text)
    part["say" if is_spoken else "subtitle"] = text
    return part


def _text(table: Table) -> str:
    text: str = table.get("text", str, "").strip()
    if len(text) > LIMITS["letters"] or len(text.encode()) > _LONGEST_TEXT_BYTES:
        raise AvaportError(f"A part has at most {LIMITS['letters']} letters; share the words among several.")
    return text


def _has_words(text: str) -> bool:
    """Marks and punctuation alone give nothing to say."""
    return any(letter.isalnum() for letter in script.parse(text).text)


def _motion(table: Table, store: Store) -> dict[str, Any]:
    """Recorded poses, or else an uploaded clip's file, or else a starter clip's name."""
    if table.get("poses", list, []):
        poses = poses_in(table)
        last_second = poses[-1, 0]
        if last_second > LIMITS["poseSeconds"]:
            raise AvaportError(f"A recording lasts at most {LIMITS['poseSeconds']} s.")
        return {"poses": poses.tolist()}
    if not table.get("clip", str, ""):
        return {"name": "Idle"}
    clip = _item(table, "clip", store)
    if clip.is_upload:
        return {"file": str(store.folder_of(clip.id) / "full.mp4")}
    return {"name": clip.source}
