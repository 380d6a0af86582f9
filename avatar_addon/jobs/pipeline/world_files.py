"""The files that a world's editor wants beside an avatar."""

from ...formats import godot
from ...model.avatar import Avatar
from ...model.components.conventions import Conventions
from ...teleport.worlds import definitions, vrchat_page
from .writers import Delivery


def write_world_files(avatar: Avatar, to: Delivery) -> None:
    """`avatar` is as the file has it."""
    if avatar.component(Conventions).godot_hints and to.path.suffix.lower() in {".glb", ".fbx"}:
        world = definitions.load("godot")
        names = [name for name in (world.root, *world.bones.values()) if name in avatar.skeleton.names]
        to.outputs.write_where_free(to.path.with_name(f"{to.path.stem}_bone_map.tres"), godot.encode_bone_map(names))
    if avatar.component(Conventions).vrchat_page and to.path.suffix.lower() == ".fbx" and avatar.meshes:
        to.outputs.write_where_free(to.path.with_name(f"{to.path.stem}_unity.html"), vrchat_page.encode_page(avatar))
