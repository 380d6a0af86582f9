"""Open a source for `verify` with Blender's own importer, so that a fault in Avaport's reader shows.

Where Blender has no importer, or is known to show a file otherwise than its format says, the reason is told instead.
"""

import json
import tempfile
from pathlib import Path
from typing import Any

from ...core import files
from ...core.errors import AvaportError
from ...core.options import Settings
from ...core.report import Report
from ...core.steps import Steps
from ...formats.gltf import glb
from ..pipeline import registry
from ..pipeline.sources import load_source

_HALF_TURN_ABOUT_Y = [0, 1, 0, 0]
_EXTENSIONS_THAT_BLENDER_IGNORES = {"KHR_node_visibility", "KHR_animation_pointer", "VRMC_vrm_animation"}


def load_in_stock_blender(source: Path, settings: Settings, report: Report) -> Steps[str]:
    """Make the source Blender's open scene. Returns why that cannot be done, or nothing if it was."""
    found = registry.source_format(source)
    if not found.load:
        return f"Blender has no importer for {found.title}"
    if not found.read:
        yield from load_source(source, settings, report)
        return ""
    try:
        if found.is_read_as_gltf:
            return (yield from _load_gltf(source, settings, report))
        yield from load_source(source, settings, report)
    except AvaportError as error:
        return f"This Blender cannot import it ({str(error).rstrip('.')})"
    return ""


def _load_gltf(source: Path, settings: Settings, report: Report) -> Steps[str]:
    data = files.read_bytes(source)
    root = glb.root_of(data)
    if blind_spot := _blind_spot(root):
        return f"Blender's importer {blind_spot}"
    if "VRM" not in (root.get("extensions") or {}):
        yield from load_source(source, settings, report)
        return ""
    _restate_old_vrm(root)
    _, binary = glb.decode(data)
    with tempfile.TemporaryDirectory() as folder:
        restated = Path(folder, "restated.glb")
        restated.write_bytes(glb.encode(json.dumps(root).encode(), bytes(binary)))
        yield from load_source(restated, settings, report)
    return ""


def _blind_spot(root: dict[str, Any]) -> str:
    """What the importer would get wrong, as the words that follow its name. The file has been read, so it is sound."""
    if ignored := _EXTENSIONS_THAT_BLENDER_IGNORES.intersection(root.get("extensionsUsed") or ()):
        return f"does not follow {min(ignored)}"
    for animation in root.get("animations") or ():
        if any(sampler.get("interpolation") == "CUBICSPLINE" for sampler in animation.get("samplers") or ()):
            return "does not follow the tangents of its splines"
    return ""


def _restate_old_vrm(root: dict[str, Any]) -> None:
    """VRM 0.x faces the other way than glTF, and may name its keys on the primitives."""
    nodes = root["nodes"]
    children = {child for node in nodes for child in node.get("children") or ()}
    tops = [index for index in range(len(nodes)) if index not in children]
    nodes.append({"rotation": _HALF_TURN_ABOUT_Y, "children": tops})
    root |= {"scene": 0, "scenes": [{"nodes": [len(nodes) - 1]}]}
    for mesh in root.get("meshes") or ():
        mesh["extras"] = mesh.get("extras") or mesh["primitives"][0].get("extras", {})
