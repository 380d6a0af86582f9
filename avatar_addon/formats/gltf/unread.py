"""Name what a glTF holds and the avatar does not.

Each `Entry` notes the keys that are asked of it. Whatever is left over was not carried, so an extension that nobody
foresaw is named like any other.
"""

from collections.abc import Iterator
from typing import Any

from ...core.errors import AvaportError
from ...core.report import Report, listed
from .document import Document
from .entries import LONGEST_QUOTED_KEY, Entry, valid_text
from .reader_profiles import DRACO, MESHOPT_NAMES, QUANTISATION

_OPTIONAL_PREFIXES = ("VRM", "KHR_materials_", "KHR_texture_", "EXT_texture_", "KHR_lights_")
"""The shapes and the motion are right without these, even where a file requires them."""
_KNOWN_EXTENSIONS = {
    DRACO,
    QUANTISATION,
    *MESHOPT_NAMES,
    "EXT_mesh_gpu_instancing",
    "KHR_animation_pointer",
    "KHR_node_visibility",
}
_LABELS = {"name", "extras"}
"""Any object may have them, and no viewer shows them."""
_BOOKKEEPING = {
    "accessors",
    "bufferViews",
    "buffers",
    "extensionsUsed",
    "extensionsRequired",
    "asset.generator",
    "asset.version",
    "asset.minVersion",
    "asset.copyright",
    "images.mimeType",
    "samplers.minFilter",
    "skins.skeleton",
    # These follow from the positions and the UVs, and are computed again.
    "meshes.primitives.attributes.TANGENT",
    "meshes.primitives.targets.NORMAL",
    "meshes.primitives.targets.TANGENT",
}
_NAMED_BY_INDEX = {"materials", "textures", "images", "samplers", "meshes", "skins"}
"""Lists whose rows show only where something else names them."""
_MOST_NAMED = 20


def check_required(document: Document) -> None:
    """Call this first, since a required extension may change what anything else means."""
    for name in document.root.texts("extensionsRequired"):
        if name not in _KNOWN_EXTENSIONS and not name.startswith(_OPTIONAL_PREFIXES):
            raise AvaportError(
                f"{document.quoted_path} requires the extension {name[:LONGEST_QUOTED_KEY]}, which Avaport does not "
                "read. Export it without that extension."
            )


def warn_of_unread(document: Document, report: Report) -> None:
    """Call this last."""
    root = document.root
    places = dict.fromkeys(_unread_places(root.values, "", root))
    if places:
        names = listed((valid_text(place).replace("extensions.", "") for place in places), _MOST_NAMED)
        report.warn(f'These parts of "{document.path.name}" are not carried: {names}.')


def _unread_places(values: dict[str, Any], prefix: str, root: Entry) -> Iterator[str]:
    """Such as "nodes.camera", without the indices. Only what has been read is entered, which bounds the depth."""
    if id(values) in root.ignored:
        return
    asked = root.asked.get(id(values), set())
    for key, value in values.items():
        place = prefix + key[:LONGEST_QUOTED_KEY]
        is_unused_list = place in _NAMED_BY_INDEX and key not in asked
        if key in _LABELS or place in _BOOKKEEPING or is_unused_list or value in (None, []):
            continue
        if key not in asked and key != "extensions":
            yield place
        elif key.startswith("VRM"):  # `formats/vrm` answers for what is inside
            continue
        elif isinstance(value, dict) and not place.endswith("extensions.extensions"):
            yield from _unread_places(value, place + ".", root)
        elif isinstance(value, list):
            for row in value:
                if id(row) in root.asked:  # nothing that is shown uses the other rows
                    yield from _unread_places(row, place + ".", root)
