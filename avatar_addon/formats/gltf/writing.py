"""Write an avatar straight to glTF. VRM's extensions are added by `formats/vrm`."""

import numpy as np

from ...animation.keys import Keys
from ...core.names import free_name
from ...geometry import rotations
from ...geometry.arrays import Array
from ...model import edits
from ...model.avatar import Avatar
from ...model.components.component import Vector
from ...model.mesh import Mesh
from .builder import Builder, Json, stated
from .clip_writing import add_clips
from .extras import CREDITS, notice_of
from .material_writing import MaterialWriter
from .mesh_writing import carrier_of, mesh_entry
from .nodes import FROM_Y_UP

TO_Y_UP = FROM_Y_UP.T


def encode(avatar: Avatar, keys: list[Keys]) -> bytes:
    scene = SceneWriter(avatar := edits.under_root_unit(avatar, root := edits.root_unit_of(avatar)))
    if root.scale != 1:
        place = rotations.transform(scene.local[0], edits.root_shift(avatar, root))
        scene.node(scene.bones[avatar.skeleton.names[0]]).update(scale=[root.scale] * 3, translation=place.tolist())
    add_clips(scene.builder, avatar, keys, scene.local, list(scene.bones.values()), scene.meshes)
    return scene.builder.finish()


class SceneWriter:
    """Everything but the clips. The skeleton hangs from a node with its name, which holds its stretch."""

    def __init__(self, avatar: Avatar, *, for_vrm: bool = False) -> None:
        self.avatar, self.builder, skeleton = avatar, Builder(), avatar.skeleton
        if not for_vrm and (notice := notice_of(avatar.credits)):
            self.builder.root["asset"] |= {"copyright": notice, "extras": {CREDITS: dict(avatar.credits)}}
        self.materials = MaterialWriter(self.builder, avatar)
        self.builder.root |= {"scene": 0, "scenes": [{"name": avatar.name, "nodes": []}]}
        self.world, holder = TO_Y_UP @ skeleton.rest, np.eye(4)
        """(B, 4, 4) the bones' nodes."""
        if not np.array_equal(skeleton.stretch, np.eye(3)):
            axes, scales, _ = np.linalg.svd(TO_Y_UP[:3, :3] @ skeleton.stretch)
            holder = rotations.affine(axes * scales * [np.linalg.det(axes), 1, 1], np.zeros(3))
        self.local = np.where(
            (skeleton.parents >= 0)[:, None, None], skeleton.local_rest, np.linalg.inv(holder) @ self.world
        )
        self._names = {*skeleton.names, *(mesh.name for mesh in avatar.meshes)}
        self._holder = self.add_node(skeleton.name, None, holder) if len(skeleton) else None
        self.bones: dict[str, int] = {}
        """The node of each, by its name; likewise the meshes."""
        for name, parent, local in zip(skeleton.names, skeleton.parents.tolist(), self.local, strict=True):
            self.bones[name] = self._node(
                name, self.bones[skeleton.names[parent]] if parent >= 0 else self._holder, local
            )
        self._joints = list(self.bones.values())
        shown = [mesh for mesh in avatar.meshes if len(mesh.corners if for_vrm else mesh.positions)]
        if any(carrier_of(mesh) is None and not mesh.skin.weights[:, 0].all() for mesh in shown):
            self._joints.append(self.add_node("neutral_bone", self._holder, np.eye(4)))
            self.world = np.concatenate([self.world, holder[None]])
        self.meshes = {mesh.name: self._add_mesh(mesh, for_vrm) for mesh in shown}

    def node(self, index: int) -> Json:
        entry: Json = self.builder.root["nodes"][index]
        return entry

    def add_node(self, name: str, parent: int | None, local: Array) -> int:
        """Engines find what a clip moves by its name, so it gets one that is free."""
        self._names.add(name := free_name(name, self._names))
        return self._node(name, parent, local)

    def local_point(self, bone: str, point: Array | Vector) -> Array:
        """In the space of a bone's node; with no bone, of the file."""
        skeleton = self.avatar.skeleton
        return rotations.transform(skeleton.unbind[skeleton.names.index(bone)] if bone else TO_Y_UP, np.asarray(point))

    def _node(self, name: str, parent: int | None, local: Array) -> int:
        shift, turn, scale = rotations.decompose(local)
        entry = stated(
            name=name,
            translation=shift if shift.any() else None,
            rotation=np.roll(turn, -1) if np.abs(turn[1:]).max() > 1e-9 else None,
            scale=scale if np.abs(scale - 1).max() > 1e-6 else None,
        )
        siblings = (
            self.builder.root["scenes"][0]["nodes"] if parent is None else self.node(parent).setdefault("children", [])
        )
        siblings.append(index := self.builder.add("nodes", entry))
        return index

    def _add_mesh(self, mesh: Mesh, for_vrm: bool) -> int:
        """One that a single bone carries becomes that bone's child."""
        skeleton, bone = self.avatar.skeleton, carrier_of(mesh)
        is_prop = bone is not None and bone >= 0
        space = skeleton.unbind[bone] if is_prop else TO_Y_UP
        placed = edits.moved_mesh(mesh, np.broadcast_to(space[:3], (len(mesh.positions), 3, 4)))
        entry = mesh_entry(self.builder, self.avatar, placed, len(self._joints) if bone is None else 0, for_vrm=for_vrm)
        parent = self._joints[bone] if bone is not None and is_prop else None
        node = (self.add_node if mesh.name in self.bones else self._node)(mesh.name, parent, np.eye(4))
        self.node(node)["mesh"] = self.builder.add("meshes", entry)
        if bone is None:
            unbind = rotations.invert(self.world).swapaxes(1, 2).reshape(-1, 16)
            skin = {"name": skeleton.name, "joints": self._joints, "inverseBindMatrices": self.builder.accessor(unbind)}
            self.node(node)["skin"] = self.builder.add_once("skins", skin)
        return node
