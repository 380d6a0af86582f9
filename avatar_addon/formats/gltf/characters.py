"""Choose one character from a glTF that shows several.

Skins that share no joint, and do not hang from one another, are different characters. The one with the most vertices
is the avatar. Nodes that belong to no character stay.
"""

from collections import Counter

import numpy as np

from ...core.report import Report, listed
from ...geometry.arrays import Array, components
from .entries import Entry
from .nodes import Nodes


def keep_one_character(nodes: Nodes, wanted: str | None, report: Report) -> None:
    """Take the other characters' nodes out of `nodes.order`. `wanted` is the name of a node that chooses."""
    skin_of_node = {}
    hidden = set(nodes.below(nodes.invisible))
    for node in nodes.order:
        skin = nodes.skin_of(node)
        if skin is not None and node in nodes.in_scene and node not in hidden:
            skin_of_node[node] = skin
    skins = set(skin_of_node.values())
    joints = {joint for skin in skins for joint in nodes.joints[skin]}
    labels = _label_characters(nodes, skins, joints)

    vertex_counts = Counter[int]()
    names = {}
    for node, skin in skin_of_node.items():
        if not nodes.joints[skin] or "mesh" not in nodes.entries[node]:
            continue
        first_joint = nodes.joints[skin][0]
        character = labels[first_joint]
        labels[node] = character
        vertex_counts[character] += _vertex_count(nodes.entries[node].target("mesh", "meshes"))
        names[character] = _character_name(nodes, first_joint, joints)
    if len(vertex_counts) < 2:
        return

    chosen, *others = (character for character, _ in vertex_counts.most_common())
    called = [character for character in vertex_counts if names[character] == wanted]
    called += [labels[node] for node in nodes.order if nodes.name(node) == wanted and labels[node] in vertex_counts]
    if called:
        chosen = called[0]
    else:
        other_names = listed(names[character] for character in others)
        report.warn(f'"{names[chosen]}" was taken as the avatar, and not {other_names}; choose with --object.')
    nodes.order = [node for node in nodes.order if labels[node] == chosen or labels[node] not in vertex_counts]


def _label_characters(nodes: Nodes, skins: set[int], joints: set[int]) -> Array:
    """(N,) a label for each node, shared by all that hangs from one joint and by the joints of one skin."""
    top_joints = np.arange(len(nodes.entries))  # a node below no joint stands for itself
    for node in nodes.order:
        parent = nodes.parents[node]
        if parent >= 0 and top_joints[parent] in joints:
            top_joints[node] = top_joints[parent]
    links = []
    for skin in skins:
        tops = top_joints[nodes.joints[skin]]
        links += [(tops[0], top) for top in tops]
    first, second = np.array(links, np.int64).reshape(-1, 2).T
    return components(len(top_joints), first, second)[top_joints]


def _vertex_count(mesh: Entry) -> int:
    count = 0
    for primitive in mesh.rows("primitives"):
        attributes = primitive.table("attributes")
        if "POSITION" in attributes:
            count += attributes.target("POSITION", "accessors").size("count")
    return count


def _character_name(nodes: Nodes, first_joint: int, joints: set[int]) -> str:
    """That of the node that holds its skeleton, or else of its first joint."""
    holders = (node for node in nodes.order if node not in joints and first_joint in nodes.children[node])
    return nodes.name(next(holders, first_joint))
