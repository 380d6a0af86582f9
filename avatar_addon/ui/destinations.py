"""Where an avatar is going. Its world, its device and its format follow from that."""

from dataclasses import dataclass
from pathlib import Path

from bpy import types
from bpy.props import EnumProperty


@dataclass(frozen=True)
class Destination:
    title: str
    ending: str
    world: str = ""
    profile: str = ""


# A .blend saves these by their place, so new ones go last.
DESTINATIONS = {
    "anywhere": Destination("Anywhere", ".mp4"),
    "web": Destination("A Web Page", ".mp4", profile="web"),
    "phone": Destination("A Low-End Phone", ".mp4", profile="low-end-phone"),
    "vrchat-pc": Destination("VRChat on PC", ".fbx", "vrchat", "vrchat-pc-good"),
    "vrchat-quest": Destination("VRChat on Quest", ".fbx", "vrchat", "vrchat-mobile-good"),
    "vrm": Destination("A VRM App", ".vrm"),
    "unreal-5": Destination("Unreal 5", ".fbx", "unreal-5"),
    "unreal": Destination("Unreal 4", ".fbx", "unreal"),
    "godot": Destination("Godot", ".glb", "godot"),
    "mixamo": Destination("Mixamo", ".fbx", "mixamo"),
    "second-life": Destination("Second Life", ".dae", "second-life", "second-life"),
    "decentraland": Destination("Decentraland", ".glb", profile="decentraland"),
}


def _follow(saved: types.PropertyGroup, _context: types.Context) -> None:
    chosen = DESTINATIONS[saved.destination]
    saved.world, saved.profile = chosen.world or "none", chosen.profile or "none"
    if Path(saved.filepath).stem:
        saved.filepath = saved.filepath.removesuffix(Path(saved.filepath).suffix) + chosen.ending


def chooser() -> object:
    return EnumProperty(
        name="For",
        description="Where the avatar is going. This sets its world, its device and its format",
        items=[(name, each.title, f"Written as {each.ending}") for name, each in DESTINATIONS.items()],
        update=_follow,
        options=set(),
    )
