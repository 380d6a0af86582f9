"""Find what the add-on's entries point at, under the avatar's names, and note what is missing."""

import numpy as np
from bpy import types

from ....geometry.arrays import Array
from ....model.avatar import Avatar
from ....model.components.expressions import KeyBind
from ....model.mesh import Mesh
from ..bones import RigReading
from ..evaluator import Evaluator
from .groups import Group, extension_of


class Targets:
    """The evaluator must be at rest. An entry that was left blank is not missing."""

    def __init__(self, avatar: Avatar, evaluator: Evaluator, reading: RigReading) -> None:
        self.rig = evaluator.objects.lead
        self.skeleton = reading.skeleton
        self.missing: list[str] = []
        pairs = zip(reading.sources, self.skeleton.names, strict=True)
        self.bones = {name: ours for (owner, name), ours in pairs if owner == self.rig}
        """The avatar's name for each bone of the armature that it keeps."""
        self._placement = evaluator.placement(self.rig)
        # A duplicated bone has its original's uuid, and the first counts.
        self._by_uuid = {extension_of(bone).text("uuid"): bone.name for bone in reversed(self.rig.data.bones)}
        self._meshes = dict(zip(evaluator.objects.meshes, avatar.meshes, strict=True))
        self._materials = {material.name for material in avatar.materials}

    def bone(self, entry: Group) -> str:
        """Empty if there is none."""
        uuid = entry.text("bone_uuid")
        if not uuid:
            return ""
        name = self._by_uuid.get(uuid, "")
        if name not in self.bones:
            self.missing.append(f'the bone "{name}"' if name else "a deleted bone")
        return self.bones.get(name, "")

    def mesh(self, entry: Group) -> Mesh | None:
        obj = entry.block("bpy_object", types.Object)
        if not obj:
            return None
        if obj not in self._meshes:
            self.missing.append(f'the mesh "{obj.name}"')
        return self._meshes.get(obj)

    def keys(self, binds: list[Group], mesh_field: str) -> tuple[KeyBind, ...]:
        """Those of the binds whose shape key is there."""
        found = []
        for bind in binds:
            mesh_entry = bind.group(mesh_field)
            mesh = self.mesh(mesh_entry)
            name = bind.text("index")
            if mesh and any(key.name == name for key in mesh.shape_keys):
                weight = min(1.0, max(0.0, bind.number("weight", 1)))
                found.append(KeyBind(mesh.name, name, weight))
            elif name and (mesh or "bpy_object" not in mesh_entry):  # a missing mesh has been noted already
                self.missing.append(f'the shape key "{name}"')
        return tuple(found)

    def material(self, bind: Group) -> str:
        """Empty if there is none."""
        material = bind.block("material", types.Material)
        if not material:
            return ""
        if material.name not in self._materials:
            self.missing.append(f'the material "{material.name}"')
            return ""
        return material.name

    def bone_matrix(self, bone: str) -> Array:
        """(4, 4) in world space, with the armature's scale."""
        name = next(name for name, ours in self.bones.items() if ours == bone)
        return np.asarray(self._placement @ np.array(self.rig.data.bones[name].matrix_local))

    def object_matrix(self, obj: types.Object) -> Array:
        """(4, 4) in world space at rest. Colliders are often disabled, and then Blender does not evaluate them."""
        if obj == self.rig:
            return self._placement
        if not obj.parent:
            return np.array(obj.matrix_basis)
        above = self.object_matrix(obj.parent)
        if obj.parent_type == "BONE" and obj.parent.pose:
            bone = obj.parent.data.bones.get(obj.parent_bone)
            if bone and not bone.use_relative_parent:
                at_tail = np.array(bone.matrix_local)
                at_tail[:3, 3] = bone.tail_local
                above = above @ at_tail
        return np.asarray(above @ np.array(obj.matrix_parent_inverse @ obj.matrix_basis))
