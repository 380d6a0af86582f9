"""Hand a GLB on in its own coding, without what it tells of its author.

Its buffer views stay as they are coded. What goes is what Avaport's own files lack too: extras, the extensions of
single programs, folders in names, the metadata of images, and any bytes that no view holds.
"""

import json
import re
from typing import Any

from ..image_metadata import stripped
from . import glb
from .extras import CREDITS
from .reader_profiles import MESHOPT_NAMES

_KEPT_EXTRAS = {"targetNames", CREDITS}
_STANDARD_EXTENSION = re.compile(r"(KHR_(?!xmp)|EXT_|VRM)")
_FOLDERS = re.compile(r"^([A-Za-z]:|~|\.\.?|file:)?[\\/].*[\\/]")
"""The part of a name up to its last slash, if the name begins as a path does."""


def cleaned(data: bytes) -> bytes:
    """Empty for a file that refers to others, or whose unused parts are damaged."""
    if not data.startswith(glb.MAGIC):
        return b""
    try:
        root = _without_private_parts(glb.root_of(data))
        if any("uri" in entry for entry in (*root.get("buffers", ()), *root.get("images", ()))):
            return b""
        binary = _gather_views(root, bytes(glb.decode(data)[1]))
        root["asset"] = root["asset"] | {"generator": "Avaport"}
        if used := [name for name in root.pop("extensionsUsed", ()) if _STANDARD_EXTENSION.match(name)]:
            root["extensionsUsed"] = used
        return glb.encode(json.dumps(root, separators=(",", ":"), ensure_ascii=False, allow_nan=False).encode(), binary)
    except (LookupError, TypeError, AttributeError, ValueError):
        return b""


def _without_private_parts(value: Any) -> Any:
    if isinstance(value, list):
        return [_without_private_parts(each) for each in value]
    if not isinstance(value, dict):
        return value
    kept = {}
    for key, each in value.items():
        if key == "extras":
            each = {name: each[name] for name in _KEPT_EXTRAS if isinstance(each, dict) and name in each}
        elif key == "extensions":
            each = {name: body for name, body in each.items() if _STANDARD_EXTENSION.match(name)}
        elif key == "name" and isinstance(each, str):
            each = _FOLDERS.sub("", each)
        if each or key not in {"extras", "extensions"}:
            kept[key] = _without_private_parts(each)
    return kept


def _gather_views(root: dict[str, Any], binary: bytes) -> bytes:
    """Returns the new buffer, and enters the views' places in it."""
    image_views = {image["bufferView"] for image in root.get("images", ())}
    gathered = bytearray()
    for index, view in enumerate(root.get("bufferViews", ())):
        extensions = view.get("extensions", {})
        stored = next((extensions[name] for name in MESHOPT_NAMES if name in extensions), view)
        start = stored.pop("byteOffset", 0)
        data = binary[start : start + stored["byteLength"]]
        if index in image_views:
            data = stripped(data)
        stored |= {"byteOffset": len(gathered), "byteLength": len(data)}
        gathered += glb.padded(data)
    if gathered:
        root["buffers"][0]["byteLength"] = len(gathered)
    return bytes(gathered)
