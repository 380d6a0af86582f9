"""What a phone sends: ids, words and poses. It becomes a plan, and a message as `render` reads it."""

import base64
import json
import math
from dataclasses import asdict, replace
from io import BytesIO
from pathlib import Path
from typing import Any

from PIL import Image

from ..core.errors import AvaportError
from ..core.tables import Table
from ..formats.message import poses_in
from ..formats.plan import PartPlan, Plan
from ..jobs.service.chore import LONGEST_SECONDS
from ..jobs.video import planning
from ..jobs.video.lettering import Lettering
from ..jobs.video.planning import ComposedPart
from .store import Entry, Store

LIMITS = {"parts": 12, "letters": 160, "avatars": 3, "poseSeconds": 10, "seconds": LONGEST_SECONDS}
"""The composer is sent these too."""
_MOST_CAPTION_LETTERS = 170
"""A part's letters, with line breaks and marks of direction."""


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
    """With the plan that the preview has followed."""
    table = _table_of(draft)
    parts = _parts(table, store, can_speak)
    plan = planning.plan_of(parts)
    if overrun := _overrun(plan):
        raise AvaportError(overrun)
    sections = [_section(part, own) for part, own in zip(parts, plan.parts, strict=True)]
    side = planning.SIDE_PIXELS
    message = {"avatar": sections[0]["avatar"], "width": side, "height": side, "clip": sections, "plan": asdict(plan)}
    if table.get("background", str, ""):
        background = _item(table, "background", store)
        message["background"] = str(store.folder_of(background.id) / "full.webp")
    return message


def preview_of(draft: dict[str, Any], store: Store, *, can_speak: bool) -> dict[str, Any]:
    """The plan as the composer gets it. A draft that is too long to send can still be previewed."""
    plan = planning.plan_of(_parts(_table_of(draft), store, can_speak))
    values = asdict(plan)
    if overrun := _overrun(plan):
        values["notices"].append(overrun)
    for part in values["parts"]:
        if part["speech"]:
            del part["speech"]["voice"]  # a path on this machine
    return values


def caption_picture(request: dict[str, Any]) -> str:
    """The bottom of the video's picture with one of a plan's captions and nothing else, as a data URL."""
    side = planning.SIDE_PIXELS
    text = Table(request, Path("caption")).get("text", str)
    if len(text) > _MOST_CAPTION_LETTERS:
        raise AvaportError(f"A caption has at most {_MOST_CAPTION_LETTERS} letters.")
    plate, (left, top) = Lettering((side, side)).typeset(text)
    strip = Image.new("RGBA", (side, side - max(0, top)))
    strip.paste(plate, (left, min(0, top)))
    data = BytesIO()
    strip.save(data, "WEBP", lossless=True, method=0)
    return f"data:image/webp;base64,{base64.b64encode(data.getvalue()).decode()}"


def _table_of(draft: dict[str, Any]) -> Table:
    table = Table(draft, Path("message"))
    table.allow(["parts", "background"])
    return table


def _parts(table: Table, store: Store, can_speak: bool) -> list[ComposedPart]:
    parts = [_part(part, store, can_speak) for part in table.tables("parts")]
    if not 0 < len(parts) <= LIMITS["parts"]:
        raise AvaportError(f"A message has from 1 to {LIMITS['parts']} parts.")
    if len({part.avatar for part in parts}) > LIMITS["avatars"]:
        raise AvaportError(f"A message has at most {LIMITS['avatars']} avatars.")
    return parts


def _overrun(plan: Plan) -> str:
    """What to say of a message that is too long; empty for another."""
    seconds = sum(part.seconds for part in plan.parts)
    if seconds <= LIMITS["seconds"]:
        return ""
    return f"The message lasts {math.ceil(seconds)} s, and the limit is {LIMITS['seconds']} s; shorten it."


def _section(part: ComposedPart, plan: PartPlan) -> dict[str, Any]:
    """As a message's [[clip]]. The plan was made from the light files, and the video is made from the full ones."""
    section: dict[str, Any] = {"avatar": str(part.avatar.with_name("full.mp4"))}
    if part.poses is not None:
        section["poses"] = part.poses.tolist()
    elif part.clip:
        section["file"] = str(part.clip.with_name("full.mp4"))
    else:
        section["name"] = part.gesture
    if plan.speech:
        section["say"] = part.text
    if plan.speech and plan.speech.voice:
        section["voice"] = plan.speech.voice
    return section


def _item(table: Table, kind: str, store: Store) -> Entry:
    entry = store.get(table.get(kind, str))
    if not entry or entry.kind != kind or entry.state != "ready":
        raise AvaportError(f"A chosen {kind} is no longer in the library; choose another.")
    return entry


def _part(table: Table, store: Store, can_speak: bool) -> ComposedPart:
    """It moves by recorded poses, or else by an uploaded clip's file, or else by a starter clip's name."""
    table.allow(["avatar", "clip", "text", "speak", "poses"])
    avatar = store.folder_of(_item(table, "avatar", store).id) / "light.mp4"
    part = ComposedPart(avatar, _text(table), speaks=table.get("speak", bool, False) and can_speak)
    if table.get("poses", list, []):
        poses = poses_in(table)
        if poses[-1, 0] > LIMITS["poseSeconds"]:
            raise AvaportError(f"A recording lasts at most {LIMITS['poseSeconds']} s.")
        return replace(part, poses=poses)
    if not table.get("clip", str, ""):
        return part
    clip = _item(table, "clip", store)
    if clip.is_upload:
        return replace(part, clip=store.folder_of(clip.id) / "light.mp4")
    return replace(part, gesture=clip.source)


def _text(table: Table) -> str:
    text: str = table.get("text", str, "").replace("\0", "").strip()
    if len(text) > LIMITS["letters"]:
        raise AvaportError(f"A part has at most {LIMITS['letters']} letters; share the words among several.")
    return text
