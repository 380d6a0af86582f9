"""What a glTF or VRM file says beyond what Blender's importer keeps: credits and the humanoid table."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from . import glb

CREDITS = "avaportCredits"
"""The key in the asset's extras under which Avaport writes the credits, term by term."""
_THUMBS_OF_VRM0 = {
    "leftThumbProximal": "leftThumbMetacarpal",
    "leftThumbIntermediate": "leftThumbProximal",
    "rightThumbProximal": "rightThumbMetacarpal",
    "rightThumbIntermediate": "rightThumbProximal",
}
"""With their names in VRM 1.0."""
_NOT_TERMS = {"texture", "thumbnailImage"}


@dataclass
class Extras:
    credits: dict[str, str] = field(default_factory=dict)
    roles: dict[str, str] = field(default_factory=dict)
    dropped: list[str] = field(default_factory=list)
    """In words, what the file has and Avaport does not carry."""


def read_extras(path: Path) -> Extras:
    """Call this after Blender has accepted the file. Tables that are malformed are passed over."""
    root = _read_json(path)
    extensions = _table(root, "extensions")
    vrm = _table(extensions, "VRMC_vrm") or _table(extensions, "VRM")
    return Extras(_credits(root, vrm), _roles(root, vrm), _dropped_features(root, vrm))


def notice_of(credits: Mapping[str, str]) -> str:
    """All credits in one line, for the asset's "copyright"."""
    parts = []
    for term, text in credits.items():
        if text:
            parts.append(text if term == "copyright" else f"{term}: {text}")
    return "; ".join(parts)


def _read_json(path: Path) -> Any:
    """Of a GLB, the binary chunk is not read."""
    with path.open("rb") as file:
        head = file.read(glb.HEADER.size + glb.CHUNK_HEADER.size)
        if not head.startswith(glb.MAGIC):
            return json.loads(head + file.read())
        json_bytes, _ = glb.CHUNK_HEADER.unpack_from(head, glb.HEADER.size)
        return json.loads(file.read(json_bytes))


def _credits(root: dict[str, Any], vrm: dict[str, Any]) -> dict[str, str]:
    credits = {}
    notice = _table(root, "asset").get("copyright")
    if notice:
        credits["copyright"] = str(notice)
    for name, value in _table(vrm, "meta").items():
        if name not in _NOT_TERMS and value not in ("", None, []):
            credits[name] = term_as_text(value)
    return credits


def term_as_text(value: Any) -> str:
    """A JSON value of a VRM's meta."""
    if isinstance(value, list):
        return "; ".join(map(str, value))
    return value if isinstance(value, str) else json.dumps(value)


def _roles(root: dict[str, Any], vrm: dict[str, Any]) -> dict[str, str]:
    """The name of each role's node."""
    nodes = root.get("nodes", [])
    roles = {}
    for role, node in _human_bones(_table(vrm, "humanoid").get("humanBones")).items():
        if isinstance(node, int) and 0 <= node < len(nodes):
            roles[role] = nodes[node].get("name") or f"Node_{node}"
    return roles


def _human_bones(table: Any) -> dict[str, Any]:
    """The node of each role, from VRM 1.0's object or from VRM 0.x's list."""
    if isinstance(table, dict):
        bones = {role: _table(table, role).get("node") for role in table}
    elif isinstance(table, list):
        bones = {str(entry.get("bone")): entry.get("node") for entry in table if isinstance(entry, dict)}
    else:
        return {}
    if any(role.endswith("ThumbIntermediate") for role in bones):
        return {_THUMBS_OF_VRM0.get(role, role): node for role, node in bones.items()}
    return bones


def _dropped_features(root: dict[str, Any], vrm: dict[str, Any]) -> list[str]:
    extensions = _table(root, "extensions")
    used = root.get("extensionsUsed", [])
    features = {
        "spring bones": "VRMC_springBone" in extensions or _table(vrm, "secondaryAnimation").get("boneGroups"),
        "expression presets": vrm.get("expressions") or _table(vrm, "blendShapeMaster").get("blendShapeGroups"),
        "look-at and first-person settings": vrm.get("lookAt") or vrm.get("firstPerson"),
        "MToon shading": "VRMC_materials_mtoon" in used or "MToon" in json.dumps(vrm.get("materialProperties")),
        "node constraints": "VRMC_node_constraint" in used,
        "material variants": "KHR_materials_variants" in used,
        "the tangents of cubic clips (Blender's importer puts its own)": any(
            map(_is_cubic, root.get("animations", []))
        ),
    }
    return [name for name, present in features.items() if present]


def _is_cubic(animation: dict[str, Any]) -> bool:
    return any(sampler.get("interpolation") == "CUBICSPLINE" for sampler in animation.get("samplers", []))


def _table(parent: dict[str, Any], name: str) -> dict[str, Any]:
    value = parent.get(name)
    return value if isinstance(value, dict) else {}
