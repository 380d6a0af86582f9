"""What a glTF or VRM file says beyond what Blender's importer keeps: credits and the humanoid table."""

import json
import struct
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

_THUMBS_OF_VRM0 = {"ThumbProximal": "ThumbMetacarpal", "ThumbIntermediate": "ThumbProximal"}
_NOT_TERMS = {"texture", "thumbnailImage"}


@dataclass
class Extras:
    credits: dict[str, str] = field(default_factory=dict)
    roles: dict[str, str] = field(default_factory=dict)
    dropped: list[str] = field(default_factory=list)
    """In words, what the file has and Avaport does not carry."""


def read_extras(path: Path) -> Extras:
    """Call this after Blender has accepted the file. Tables that are malformed are passed over."""
    document, extras = _document(path), Extras()
    if notice := _table(document, "asset").get("copyright"):
        extras.credits["copyright"] = str(notice)
    extensions = _table(document, "extensions")
    vrm = _table(extensions, "VRMC_vrm") or _table(extensions, "VRM")
    for name, value in _table(vrm, "meta").items():
        if name not in _NOT_TERMS and value not in ("", None, []):
            words = "; ".join(map(str, value)) if isinstance(value, list) else value
            extras.credits[name] = words if isinstance(words, str) else json.dumps(words)
    nodes = document.get("nodes", [])
    for role, node in _human_bones(_table(vrm, "humanoid").get("humanBones")).items():
        if isinstance(node, int) and 0 <= node < len(nodes):
            extras.roles[role] = nodes[node].get("name") or f"Node_{node}"
    used = document.get("extensionsUsed", [])
    features = {
        "spring bones": "VRMC_springBone" in extensions or _table(vrm, "secondaryAnimation").get("boneGroups"),
        "expression presets": vrm.get("expressions") or _table(vrm, "blendShapeMaster").get("blendShapeGroups"),
        "look-at and first-person settings": vrm.get("lookAt") or vrm.get("firstPerson"),
        "MToon shading": "VRMC_materials_mtoon" in used or "MToon" in json.dumps(vrm.get("materialProperties")),
        "node constraints": "VRMC_node_constraint" in used,
        "material variants": "KHR_materials_variants" in used,
        "the tangents of cubic clips (Blender's importer puts its own)": any(
            sampler.get("interpolation") == "CUBICSPLINE"
            for animation in document.get("animations", [])
            for sampler in animation.get("samplers", [])
        ),
    }
    extras.dropped = [name for name, present in features.items() if present]
    return extras


def _table(parent: dict[str, Any], name: str) -> dict[str, Any]:
    value = parent.get(name)
    return value if isinstance(value, dict) else {}


def _human_bones(table: Any) -> dict[str, Any]:
    if isinstance(table, dict):
        bones = {role: _table(table, role).get("node") for role in table}
    else:
        entries = table if isinstance(table, list) else []
        bones = {str(entry.get("bone")): entry.get("node") for entry in entries if isinstance(entry, dict)}
    if not any(role.endswith("ThumbIntermediate") for role in bones):
        return bones
    renamed = {side + old: side + new for side in ("left", "right") for old, new in _THUMBS_OF_VRM0.items()}
    return {renamed.get(role, role): node for role, node in bones.items()}


def _document(path: Path) -> Any:
    with path.open("rb") as file:
        head = file.read(20)
        return json.loads(
            file.read(struct.unpack_from("<I", head, 12)[0]) if head.startswith(b"glTF") else head + file.read()
        )


CREDITS = "avaportCredits"


def notice_of(credits: Mapping[str, str]) -> str:
    return "; ".join(text if term == "copyright" else f"{term}: {text}" for term, text in credits.items() if text)
