"""Which of a COLLADA scene's nodes become bones, and where all of them rest.

The rest pose is the one in which the skins were bound, which need not be the one that the nodes store.
"""

from dataclasses import dataclass

import numpy as np

from ...core import limits
from ...core.errors import DamagedFileError
from ...core.names import distinct
from ...geometry import rotations
from ...geometry.arrays import Array
from ...model.skeleton import Skeleton, lengths_between
from ..xml_text import Element
from .animations import Channel
from .document import SHOWN_LETTERS, Document, Node

_SAME_VOLUME = 0.05
"""A bind pose whose volume differs from the scene's by a larger fraction was made at another scale."""


@dataclass(frozen=True, eq=False)
class Instance:
    """One use of a geometry, directly or through controllers."""

    node: int
    element: Element
    geometry: Element
    skin: Element | None
    inverse_binds: list[tuple[int, Array]]
    """For each of the skin's joints: its node, and (4, 4) from the bind pose to that node. Empty without a skin."""


def read_instance(document: Document, nodes: list[Node], node: int, element: Element) -> Instance:
    """`element` is an instance_geometry or an instance_controller."""
    target = document.target(element.get("url"))
    skin = None
    for _ in range(2):  # a skin may stand on a morph
        controller = next((child for child in target if child.tag in {"skin", "morph"}), None)
        if controller is None:
            break
        target = document.target(controller.get("source"))
        if controller.tag == "skin":
            skin = controller
    inverse_binds = [] if skin is None else _inverse_binds(document, nodes, element, skin)
    return Instance(node, element, target, skin, inverse_binds)


def _inverse_binds(document: Document, nodes: list[Node], instance: Element, skin: Element) -> list[tuple[int, Array]]:
    sources = document.inputs(skin.find("joints"))
    nodes_by_name = _nodes_by_name(document, nodes, instance)
    joints = []
    for name in document.names(sources["JOINT"]):
        if name not in nodes_by_name:
            raise DamagedFileError(f'its skin names the joint "{name[:SHOWN_LETTERS]}", which is not in its scene')
        joints.append(nodes_by_name[name])
    matrices = document.rows(sources["INV_BIND_MATRIX"]).reshape(-1, 4, 4)
    return list(zip(joints, matrices, strict=True))


def _nodes_by_name(document: Document, nodes: list[Node], instance: Element) -> dict[str, int]:
    """A skin may name a joint by its sid, id or name, in that order. Nodes in the instance's own skeletons go first."""
    in_skeleton: set[Element] = set()
    for skeleton in instance.findall("skeleton"):
        root = document.by_id.get((skeleton.text or "").strip().removeprefix("#"))
        if root is not None:
            in_skeleton.update(root.iter("node"))
    preferred = sorted(range(len(nodes)), key=lambda index: nodes[index].element not in in_skeleton)
    found: dict[str, int] = {}
    for attribute in ("sid", "id", "name"):
        for index in preferred:
            found.setdefault(nodes[index].element.get(attribute, ""), index)
    return found


def world_matrices(document: Document, nodes: list[Node], animated: dict[Element, Array], frame_count: int) -> Array:
    """(F, N, 4, 4) from each node to the world. `animated` has (F, W) values for the transforms that move."""
    limits.POSES.check(frame_count * len(nodes), f'"{document.path}"')
    # One more than the nodes, so that the parent -1 is the scene.
    world = np.tile(document.to_world, (frame_count, len(nodes) + 1, 1, 1))
    for index, node in enumerate(nodes):
        world[:, index] = world[:, node.parent] @ node.local(animated, frame_count)
    return world[:, :-1]


@dataclass(frozen=True, eq=False)
class Rig:
    bones: list[int]
    """The node of each bone."""
    bone_of_node: Array
    """(N + 1,) the bone that each node is or hangs from, or -1. The last is for the parent -1."""
    rest: Array
    """(N, 4, 4) from each node to the world."""
    skeleton: Skeleton


def rig_of(
    document: Document, nodes: list[Node], stored: Array, instances: list[Instance], channels: list[Channel]
) -> Rig:
    """`stored` (N, 4, 4) goes from each node to the world, in the pose that the nodes store."""
    bone_nodes = _bone_nodes(nodes, instances, channels)
    bones: list[int] = []
    bone_of_node = np.full(len(nodes) + 1, -1)
    for index, node in enumerate(nodes):
        if index in bone_nodes:
            bone_of_node[index] = len(bones)
            bones.append(index)
        else:
            bone_of_node[index] = bone_of_node[node.parent]
    limits.BONES.check(len(bones), f'"{document.path}"')
    rest = _bind_pose(document, nodes, stored, instances)
    return Rig(bones, bone_of_node, rest, _skeleton(nodes, bones, bone_of_node, rest))


def _bone_nodes(nodes: list[Node], instances: list[Instance], channels: list[Channel]) -> set[int]:
    """The joints, and each other node that moves and carries a joint or an unskinned mesh."""
    moving = {channel.target.getparent() for channel in channels if np.ptp(channel.values, axis=0).any()}
    joints = {index for index, node in enumerate(nodes) if node.element.get("type") == "JOINT"}
    for instance in instances:
        joints.update(node for node, _ in instance.inverse_binds)
    carrying = joints | {instance.node for instance in instances if not instance.inverse_binds}
    for index in reversed(range(len(nodes))):
        if index in carrying and nodes[index].parent >= 0:
            carrying.add(nodes[index].parent)
    return joints | {index for index in carrying if nodes[index].element in moving}


def _bind_pose(document: Document, nodes: list[Node], stored: Array, instances: list[Instance]) -> Array:
    """(N, 4, 4) from each node to the world. A node that no skin binds follows its parent as it is stored."""
    bound = {}
    for instance in reversed(instances):  # so that the first skin to bind a joint counts
        for joint, inverse_bind in instance.inverse_binds:
            bound[joint] = np.linalg.inv(inverse_bind)
    bind_to_world = _bind_to_world(document, stored, bound)
    rest = stored.copy()
    for index, node in enumerate(nodes):
        if index in bound:
            rest[index] = bind_to_world @ bound[index]
        elif node.parent >= 0:
            rest[index] = rest[node.parent] @ node.local({})[0]
    return rest


def _bind_to_world(document: Document, stored: Array, bound: dict[int, Array]) -> Array:
    """(4, 4). A bind pose that was made at another scale than the scene is fitted to that by its first joint.

    `bound` has (4, 4) from each joint to the bind pose's space, and `stored` is as for `rig_of`.
    """
    if not bound:
        return document.to_world
    first = min(bound)
    fitted = stored[first] @ np.linalg.inv(bound[first])
    volume_ratio = np.linalg.det(fitted) / np.linalg.det(document.to_world)
    return fitted if abs(volume_ratio - 1) > _SAME_VOLUME else document.to_world


def _skeleton(nodes: list[Node], bones: list[int], bone_of_node: Array, rest: Array) -> Skeleton:
    """The arguments are as in `Rig`. Bones lose their nodes' scales and mirrors."""
    if not bones:
        return Skeleton()
    bone_nodes = [nodes[index] for index in bones]
    world = rest[bones]
    linear = world[:, :3, :3]
    is_mirrored = np.linalg.det(linear) < 0
    axes = linear * np.where(is_mirrored[:, None, None], [-1, 1, 1], 1)
    heads = world[:, :3, 3]
    parents = bone_of_node[[node.parent for node in bone_nodes]]
    above_first = bone_nodes[0].parent
    return Skeleton(
        name=nodes[above_first].name if above_first >= 0 else "Armature",
        names=tuple(distinct([node.name for node in bone_nodes])),
        parents=parents,
        rest=rotations.affine(rotations.nearest_rotation(axes), heads),
        lengths=lengths_between(heads, parents),
    )
