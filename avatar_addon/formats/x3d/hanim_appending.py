"""Add clips to someone's own H-Anim document, and leave the rest of it as it is.

A `Document` has lost its comments, prototypes and namespaces, so the file is parsed a second time to be written back.
"""

from collections.abc import Sequence
from io import BytesIO
from pathlib import Path

import numpy as np
from lxml import etree

from ...geometry import rotations
from ...geometry.arrays import Array
from ...model.avatar import Avatar
from ...model.clip import Clip
from ...model.posing import skinning_matrices
from ..xml_text import Element, local_name
from .document import Document, centre_of, contents_of
from .fields import axis_angles, token
from .hanim_nodes import Bone
from .hanim_reading import bones_in
from .timelines import Timeline

_SAME_TRANSLATION = 1e-6
"""In the document's unit. A joint that stays this near to its own translation needs no interpolator for it."""


def appended(path: Path, avatar: Avatar, clips: Sequence[Clip]) -> bytes | None:
    """`avatar` was read from `path`. None if the document cannot take these clips as it stands."""
    document = Document(path)
    bones = bones_in(document)
    if not document.is_xml or len(bones) > len(avatar.skeleton) or any(clip.shapes for clip in clips):
        return None
    parser = etree.XMLParser(resolve_entities=False, no_network=True, strip_cdata=False, huge_tree=True)
    tree = etree.parse(BytesIO(contents_of(path)), parser)
    elements = list(tree.getroot().iter("{*}*"))
    scene = next(node for node in elements if local_name(node.tag) == "Scene")
    names = _Names(elements)
    if not _define_joints(bones, elements, names):
        return None

    has_animation = any(local_name(node.tag) in {"TimeSensor", "HAnimMotion"} for node in elements)
    for number, clip in enumerate(clips):
        plays = number == 0 and not has_animation
        timeline = Timeline(scene, clip, names.claim("clip_" + clip.name), avatar.fps, plays=plays)
        skinning = skinning_matrices(avatar.skeleton, clip)
        for index, bone in enumerate(bones):
            matrices = _node_matrices(bone, index, skinning)
            for field, values in _field_values(document, bone.node, matrices).items():
                name = names.claim(f"{timeline.name}_{bone.name}_{field}")
                timeline.add_interpolator(name, bone.node.get("DEF", ""), field, timeline.keys, values)
        timeline.add_routes()
        etree.indent(timeline.group, " ", level=2)
        timeline.group.tail = "\n"
    return etree.tostring(tree, xml_declaration=True, encoding="UTF-8") + b"\n"


class _Names:
    """The DEF names that are taken."""

    def __init__(self, elements: list[Element]) -> None:
        self._taken = {node.get("DEF", "") for node in elements}

    def claim(self, wanted: str) -> str:
        """Take the first free one of name, name_1, name_2, ..."""
        stem = token(wanted)
        name = stem
        number = 0
        while name in self._taken:
            number += 1
            name = f"{stem}_{number}"
        self._taken.add(name)
        return name


def _define_joints(bones: list[Bone], elements: list[Element], names: _Names) -> bool:
    """Give each bone's node a DEF for routes to end at, in both trees. False if one is not found by its name."""
    joints = {}
    for node in elements:
        if local_name(node.tag) == "HAnimJoint" and not node.get("USE"):
            joints[node.get("name", "")] = node
    for bone in bones:
        if bone.node.get("DEF"):
            continue
        joint_name = bone.node.get("name")
        if not joint_name or joint_name not in joints:
            return False
        name = names.claim("hanim_" + joint_name)
        bone.node.set("DEF", name)
        joints[joint_name].set("DEF", name)
    return True


def _node_matrices(bone: Bone, index: int, skinning: Array) -> Array:
    """(F, 4, 4) from a bone's node to its parent, for (F, B, 4, 4) skinning matrices, which act in the world."""
    undo_parent = rotations.invert(skinning[:, bone.parent]) if bone.parent >= 0 else np.eye(4)
    return np.linalg.inv(bone.above) @ undo_parent @ skinning[:, index] @ bone.above @ bone.local


def _field_values(document: Document, node: Element, matrices: Array) -> dict[str, Array]:
    """The rotations (F, 4), and if need be translations (F, 3), that give a node (F, 4, 4) matrices.

    They are in the document's units.
    """
    centre = centre_of(node)
    stored = document.pose(node)
    quaternions = rotations.from_matrix(rotations.nearest_rotation(matrices[:, :3, :3]))
    values = {"rotation": axis_angles(quaternions) / (1, 1, 1, document.radians_per_unit)}
    translations = rotations.transform(matrices, centre) - centre
    if not np.allclose(translations, stored.translation, atol=_SAME_TRANSLATION):
        values["translation"] = translations
    return values
