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
_SIDE = 720


def parse(data: bytes | str) -> Any:
    try:
        values = json.loads(data)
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
    message = {"avatar": parts[0]["avatar"], "width": _SIDE, "height": _SIDE, "clip": parts}
    if table.get("background", str, ""):
        message["background"] = str(store.folder_of(_item(table, "background", store).id) / "full.webp")
    return message


def _item(table: Table, kind: str, store: Store) -> Entry:
    entry = store.get(table.get(kind, str))
    if not entry or (entry.kind, entry.state) != (kind, "ready"):
        raise AvaportError(f"A chosen {kind} is no longer in the library; choose another.")
    return entry


def _part(table: Table, store: Store, can_speak: bool) -> dict[str, Any]:
    table.allow(["avatar", "clip", "text", "speak", "poses"])
    part: dict[str, Any] = {"avatar": str(store.folder_of(_item(table, "avatar", store).id) / "full.mp4")}
    if len(text := table.get("text", str, "").strip()) > LIMITS["letters"] or len(text.encode()) > 500:
        raise AvaportError(f"A part has at most {LIMITS['letters']} letters; share the words among several.")
    if table.get("poses", list, []):
        if (poses := poses_in(table))[-1, 0] > LIMITS["poseSeconds"]:
            raise AvaportError(f"A recording lasts at most {LIMITS['poseSeconds']} s.")
        part["poses"] = poses.tolist()
    elif table.get("clip", str, ""):
        clip = _item(table, "clip", store)
        part |= {"file": str(store.folder_of(clip.id) / "full.mp4")} if clip.is_upload else {"name": clip.source}
    else:
        part["name"] = "Idle"
    is_spoken = table.get("speak", bool, False) and can_speak and any(map(str.isalnum, script.parse(text).text))
    return part | ({"say": text} if is_spoken else {"subtitle": text})
