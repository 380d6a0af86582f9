"""The real files beside the checkout, where they exist."""

from pathlib import Path

SHARED = Path(__file__).parents[3] / "shared"
AVATAR_FOLDER, MOTION_FOLDER, HANIM_FOLDER = (SHARED / "corpus" / name for name in ("avatars", "motion", "hanim"))
AVATARS = sorted(p for p in AVATAR_FOLDER.glob("*") if p.suffix in {".glb", ".gltf", ".vrm", ".fbx", ".dae", ".blend"})
MOTIONS = sorted(MOTION_FOLDER.glob("*.bvh"))
SCENES = sorted((SHARED / "scenes").glob("*.blend"))


def stem(path):
    return path.stem
