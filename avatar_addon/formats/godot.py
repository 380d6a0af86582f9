"""The resource that tells Godot's importer which bone is which in its humanoid profile."""

from collections.abc import Iterable

_BONE_MAP_HEAD = """[gd_resource type="BoneMap" load_steps=2 format=3]

[sub_resource type="SkeletonProfileHumanoid" id="profile"]

[resource]
profile = SubResource("profile")
"""


def encode_bone_map(names: Iterable[str]) -> bytes:
    """For bones that have the profile's own names."""
    return (_BONE_MAP_HEAD + "".join(f'bone_map/{name} = &"{name}"\n' for name in names)).encode()
