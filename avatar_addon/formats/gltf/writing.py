"""Write an avatar straight to glTF. VRM's extensions are added by `formats/vrm`."""

import math

import numpy as np

from ...core.names import free_name
from ...geometry import rotations
from ...geometry.arrays import Array
from ...model import edits
from ...model.avatar import Avatar
from ...model.clip import Clip, moved_parts
from ...model.components.component import Vector
from ...model.components.conventions import Conventions
from ...model.components.root_unit import RootUnit
from ...model.components.stance import Stance
from ...model.mesh import Mesh
from .builder import Builder, Json, json_object
from .clip_writing import add_clips
from .extras import CREDITS, notice_of
from .fitting import PLAIN, Coding
from .material_writing import MaterialWriter
from .mesh_writing import mesh_entry
from .node_spaces import TO_Y_UP, bone_nodes_at_rest, carrier_of, holder_matrix, space_of
from .quantising import on_grid, power_of_two_below
from .terms import WIDTHS

_SHORT_STEP_MM = 0.03
_SHORT_TURN_DECIMALS = 5
_SHORT_LINEAR_STEP = 2**-13
"""Of the largest number in a bind matrix. A vertex is seldom further than a third of a metre from its joint."""
_TURN_NOISE = 1e-9
_SCALE_NOISE = 1e-6
"""A node states no rotation or scale that is so near to none."""


def encode(avatar: Avatar, coding: Coding) -> bytes:
    """As a GLB. `coding` is what `fitting.fit` has found for this avatar."""
    is_rounded = coding.meshes.position_step or any(coding.tracks)  # its grids are in the avatar's own units
    root_unit = RootUnit() if is_rounded else edits.root_unit_of(avatar)
    avatar = edits.under_root_unit(avatar, root_unit)
    scene = SceneWriter(avatar, coding)
    bone_nodes = list(scene.bones.values())
    if bone_nodes:
        scene.add_skin()  # even if no mesh uses it, since importers know bones only by their skin
    stance = _stance_of(avatar)
    _pose_nodes(scene, stance)
    if root_unit.scale != 1:
        root = scene.node(bone_nodes[0])
        root["scale"] = [root_unit.scale] * 3
        root["translation"] = rotations.transform(scene.local[0], edits.root_shift(avatar, root_unit)).tolist()
    add_clips(scene.builder, avatar, coding, scene.local, bone_nodes, scene.meshes, stance)
    return scene.builder.finish()


def _stance_of(avatar: Avatar) -> Clip:
    """One frame. Without motion, readers would take it for the rest pose; and a world or a look has its own axes."""
    has_motion = moved_parts(avatar.clips, len(avatar.skeleton)).any()
    is_own = all(change.kind not in {"teleport", "look"} for change in avatar.changes)
    stance = avatar.component(Stance) if has_motion and is_own else Stance()
    return stance.as_clip(avatar.skeleton)


def _pose_nodes(scene: "SceneWriter", stance: Clip) -> None:
    """The skin's inverse bind matrices still state the rest pose."""
    is_posed = moved_parts([stance], len(scene.bones)).any(axis=1)
    for bone, node in enumerate(scene.bones.values()):
        if is_posed[bone]:
            local = scene.local[bone]
            turn = rotations.multiply(rotations.from_matrix(local[:3, :3]), stance.rotations[0, bone])
            scene.node(node).update(
                json_object(
                    translation=rotations.transform(local, stance.translations[0, bone]),
                    rotation=np.roll(turn, -1),
                    scale=stance.scales[0, bone],
                )
            )


class SceneWriter:
    """Everything but the clips. The skeleton hangs from a node with its name, which holds its stretch."""

    def __init__(self, avatar: Avatar, coding: Coding = PLAIN, *, for_vrm: bool = False) -> None:
        skeleton = avatar.skeleton
        self.avatar = avatar
        self.builder = Builder(coding.reader)
        self._precision = coding.meshes
        self._short_step = power_of_two_below(_SHORT_STEP_MM * avatar.mm) if any(coding.tracks) else 0.0
        """For the translations of nodes and bind matrices, which are much of a small file. 0 leaves them long."""
        notice = notice_of(avatar.credits)
        if notice and not for_vrm:
            self.builder.root["asset"] |= {"copyright": notice, "extras": {CREDITS: dict(avatar.credits)}}
        self.materials = MaterialWriter(self.builder, avatar)
        self.builder.root |= {"scene": 0, "scenes": [{"name": avatar.name, "nodes": []}]}
        self._taken_names = {*skeleton.names, *(mesh.name for mesh in avatar.meshes)}

        holder = holder_matrix(skeleton)
        self._joint_matrices = TO_Y_UP @ skeleton.rest
        """(J, 4, 4) from each of the skin's joints to the file's space."""
        self.local = bone_nodes_at_rest(skeleton)
        """(B, 4, 4) from each bone's node to its parent."""
        holder_node = self.add_node(skeleton.name, None, holder) if len(skeleton) else None
        self._mesh_parent = None
        """The node from which the meshes hang that no single bone carries."""
        if holder_node is not None and avatar.component(Conventions).meshes_in_armature and not for_vrm:
            # Such a world finds nodes by name, and three.js leaves a name to the first that has it, scene or node.
            self._mesh_parent = holder_node
            self.node(holder_node)["name"] = skeleton.name
            self.builder.root["scenes"][0]["name"] = free_name(avatar.name, self._taken_names)
        self.bones = self._add_bones(holder_node)
        """The node of each, by its name."""
        self._joints = list(self.bones.values())

        meshes = [mesh for mesh in avatar.meshes if len(mesh.corners if for_vrm else mesh.positions)]
        if any(_needs_neutral_bone(mesh, avatar) for mesh in meshes):
            self._joints.append(self.add_node("neutral_bone", holder_node, np.eye(4)))
            self._joint_matrices = np.concatenate([self._joint_matrices, holder[None]])
        self.meshes = {mesh.name: self._add_mesh(mesh, for_vrm) for mesh in meshes}
        """The node of each, by its name."""

    def node(self, index: int) -> Json:
        entry: Json = self.builder.root["nodes"][index]
        return entry

    def add_node(self, name: str, parent: int | None, local: Array) -> int:
        """Returns its index. `local` (4, 4) is in its parent's space.

        Engines find what a clip moves by its name, so it gets one that is free.
        """
        name = free_name(name, self._taken_names)
        self._taken_names.add(name)
        return self._add_named_node(name, parent, local)

    def local_point(self, bone: str, point: Array | Vector) -> Array:
        """(3,) from the avatar's space to that of a bone's node; with no bone, to the file's."""
        skeleton = self.avatar.skeleton
        matrix = skeleton.unbind[skeleton.names.index(bone)] if bone else TO_Y_UP
        return rotations.transform(matrix, np.asarray(point))

    def _add_named_node(self, name: str, parent: int | None, local: Array) -> int:
        """Like `add_node`, with the name as it is."""
        translation, turn, scale = rotations.decompose(local)
        if self._short_step:
            translation = translation.round(-math.floor(math.log10(self._short_step)))
            turn = turn.round(_SHORT_TURN_DECIMALS)
        entry = json_object(
            name=name,
            translation=translation if translation.any() else None,
            rotation=np.roll(turn, -1) if np.abs(turn[1:]).max() > _TURN_NOISE else None,
            scale=scale if np.abs(scale - 1).max() > _SCALE_NOISE else None,
        )
        index = self.builder.add("nodes", entry)
        if parent is None:
            self.builder.root["scenes"][0]["nodes"].append(index)
        else:
            self.node(parent).setdefault("children", []).append(index)
        return index

    def _add_bones(self, holder: int | None) -> dict[str, int]:
        skeleton = self.avatar.skeleton
        nodes: dict[str, int] = {}
        for name, parent, local in zip(skeleton.names, skeleton.parents.tolist(), self.local, strict=True):
            parent_node = nodes[skeleton.names[parent]] if parent >= 0 else holder
            nodes[name] = self._add_named_node(name, parent_node, local)
        return nodes

    def _add_mesh(self, mesh: Mesh, for_vrm: bool) -> int:
        """Returns its node. One that a single bone carries becomes that bone's child."""
        is_skinned = carrier_of(mesh, self.avatar) is None
        carrier, to_node = space_of(mesh, self.avatar)
        parent = self._mesh_parent if carrier is None else self._joints[carrier]
        in_node = edits.moved_mesh(mesh, np.broadcast_to(to_node[:3], (len(mesh.positions), 3, 4)))
        joint_count = len(self._joints) if is_skinned else 0
        entry = mesh_entry(self.builder, self.avatar, in_node, joint_count, self._precision, for_vrm=for_vrm)
        if mesh.name in self.bones:
            node = self.add_node(mesh.name, parent, np.eye(4))
        else:
            node = self._add_named_node(mesh.name, parent, np.eye(4))
        self.node(node)["mesh"] = self.builder.add("meshes", entry)
        if is_skinned:
            self.node(node)["skin"] = self.add_skin()
        return node

    def add_skin(self) -> int:
        """Returns its index, which is the same for all meshes."""
        inverse_binds = rotations.invert(self._joint_matrices)
        if self._short_step:
            inverse_binds = _shortened(inverse_binds, self._joint_matrices[:, :3, 3], self._short_step)
        by_columns = inverse_binds.swapaxes(1, 2).reshape(-1, WIDTHS["MAT4"])
        skin = {
            "name": self.avatar.skeleton.name,
            "joints": self._joints,
            "inverseBindMatrices": self.builder.add_accessor(by_columns),
        }
        return self.builder.add_once("skins", skin)


def _shortened(inverse_binds: Array, heads: Array, step: float) -> Array:
    """(J, 4, 4) on grids, so that their floats end in zeros. The (J, 3) heads stay where they are, within the step."""
    linear = on_grid(
        inverse_binds[:, :3, :3], power_of_two_below(_SHORT_LINEAR_STEP * np.abs(inverse_binds[:, :3, :3]).max())
    )
    return rotations.affine(linear, on_grid(-np.einsum("jab,jb->ja", linear, heads), step))


def _needs_neutral_bone(mesh: Mesh, avatar: Avatar) -> bool:
    """In a skin of glTF, every vertex must have a joint, also one that stays at rest."""
    return carrier_of(mesh, avatar) is None and not mesh.skin.weights[:, 0].all()
