"""How a world wants its files, beyond what the avatar itself says."""

from dataclasses import dataclass

from .component import Component


@dataclass(frozen=True)
class Conventions(Component):
    """docs/teleport.md explains each field."""

    fbx_centimetres: bool = False
    fbx_z_up: bool = False
    bvh_for_second_life: bool = False
    second_life_skin: bool = False
    godot_hints: bool = False
    meshes_in_armature: bool = False
    power_of_two: bool = False
    unity_maps: bool = False
    vrchat_page: bool = False
    reader: str = ""
