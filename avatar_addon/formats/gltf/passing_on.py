"""Whether a GLB can be handed on byte for byte, as far as what it tells of its author goes."""

import json
import re

from ..image_metadata import stripped
from . import glb

_HOME_FOLDER = re.compile(r"[A-Za-z]:(\\\\|/)|/(home|Users)/")
"""In JSON, where a backslash is doubled."""


def may_be_passed_on(data: bytes) -> bool:
    """It must be whole in itself, name no folder, and have no metadata in its images. The file must be sound."""
    root = glb.root_of(data)
    _, binary = glb.decode(data)
    if any("uri" in entry for entry in (*root.get("buffers", ()), *root.get("images", ()))):
        return False
    if _HOME_FOLDER.search(re.sub(r"https?://", "", json.dumps(root))):
        return False
    for image in root.get("images", ()):
        view = root["bufferViews"][image["bufferView"]]
        start = view.get("byteOffset", 0)
        coded = bytes(binary[start : start + view["byteLength"]])
        if stripped(coded) != coded:
            return False
    return True
