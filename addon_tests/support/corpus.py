"""The real files beside the checkout, where they exist."""

from pathlib import Path

from .glb import edited, parts_of

SHARED = Path(__file__).parents[3] / "shared"
AVATAR_FOLDER, MOTION_FOLDER, HANIM_FOLDER = (SHARED / "corpus" / name for name in ("avatars", "motion", "hanim"))
AVATARS = sorted(p for p in AVATAR_FOLDER.glob("*") if p.suffix in {".glb", ".gltf", ".vrm", ".fbx", ".dae", ".blend"})
MOTIONS = sorted(MOTION_FOLDER.glob("*.bvh"))
SCENES = sorted((SHARED / "scenes").glob("*.blend"))


def stem(path):
    return path.stem


def as_blender_should_see(source, folder):
    """Blender's importer knows no VRM 0.x, which faces the other way and may name its keys on the primitives."""
    if source.suffix != ".vrm" or "VRM" not in parts_of(source.read_bytes())[0]["extensions"]:
        return source

    def change(root):
        root["nodes"].append({"rotation": [0, 1, 0, 0], "children": root["scenes"][0]["nodes"]})
        root["scenes"][0]["nodes"] = [len(root["nodes"]) - 1]
        for mesh in root["meshes"]:
            mesh["extras"] = mesh.get("extras") or mesh["primitives"][0].get("extras", {})

    (folder / "turned.glb").write_bytes(edited(source.read_bytes(), change))
    return folder / "turned.glb"
