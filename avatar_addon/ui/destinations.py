"""Where an avatar is going. Its world, its device and its format follow from that."""

from dataclasses import dataclass
from pathlib import Path

from bpy import types
from bpy.props import EnumProperty


@dataclass(frozen=True)
class Destination:
    number: int
    """A .blend saves the choice as this, so it never changes."""
    title: str
    ending: str
    world: str = ""
    profile: str = ""


DESTINATIONS = {
    "anywhere": Destination(0, "Anywhere", ".mp4"),
    "web": Destination(1, "A Web Page", ".mp4", profile="web"),
    "phone": Destination(2, "A Low-End Phone", ".mp4", profile="low-end-phone"),
    "vrm": Destination(5, "A VRM App", ".vrm"),
    "vrchat-pc": Destination(3, "VRChat on PC", ".fbx", "vrchat", "vrchat-pc-good"),
    "vrchat-quest": Destination(4, "VRChat on Quest", ".fbx", "vrchat", "vrchat-mobile-good"),
    "second-life": Destination(10, "Second Life", ".dae", "second-life", "second-life"),
    "decentraland": Destination(11, "Decentraland", ".glb", profile="decentraland"),
    "godot": Destination(8, "Godot", ".glb", "godot"),
    "unreal-5": Destination(6, "Unreal 5", ".fbx", "unreal-5"),
    "unreal": Destination(7, "Unreal 4", ".fbx", "unreal"),
    "mixamo": Destination(9, "Mixamo", ".fbx", "mixamo"),
}


def _follow(saved: types.PropertyGroup, _context: types.Context) -> None:
    chosen = DESTINATIONS[saved.destination]
    saved.world = chosen.world or "none"
    saved.profile = chosen.profile or "none"
    path = Path(saved.filepath)
    if path.stem:
        saved.filepath = saved.filepath.removesuffix(path.suffix) + chosen.ending


def chooser() -> object:
    return EnumProperty(
        name="For",
        description="Where the avatar is going. This sets its world, its device and its format",
        items=[(name, each.title, f"Written as {each.ending}", each.number) for name, each in DESTINATIONS.items()],
        update=_follow,
        options=set(),
    )
