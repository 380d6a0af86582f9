"""The other files that a text format refers to."""

import json
import re
from pathlib import Path
from urllib.parse import unquote

from ..core.text import decode_text

_X3D_PICTURE = re.compile(r"[^\"'<>;]{1,255}\.(?:png|jpe?g|webp)(?=[\"'&])", re.IGNORECASE)


def of(path: Path) -> list[Path]:
    """For a .gltf or .x3d file that has been read without fault."""
    if path.suffix.lower() == ".gltf":
        document = json.loads(decode_text(path.read_bytes()))
        names = [part.get("uri", "") for kind in ("buffers", "images") for part in document.get(kind, [])]
    elif path.suffix.lower() == ".x3d":
        lines = re.findall(r"<ImageTexture[^>]*>", decode_text(path.read_bytes()))
        names = [name for line in lines for name in _X3D_PICTURE.findall(line)]
    else:
        return []
    return [path.parent / unquote(name) for name in names if name and ":" not in name[:8]]
