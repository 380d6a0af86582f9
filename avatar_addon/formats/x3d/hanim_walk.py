"""Find a humanoid's bones and shapes, in one pass from the scene's root, down to the humanoid and through it."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ...core import limits
from ...core.errors import require
from ...geometry.arrays import Array
from ..xml_text import Element
from .document import TRANSFORMS, Document, centre_of, definitions
from .fields import Y_UP, Notes, flag, integers
from .hanim_nodes import Bone, PlacedShape

_NODES = limits.Limit("nodes, counting each USE", 100_000)
_MOST_DEPTH = 2048
_GROUPS = (*TRANSFORMS, "Group", "StaticGroup", "HAnimSegment", "Anchor", "Collision", "Billboard", "Switch", "LOD")
_MESH_OWNERS = ("HAnimJoint", "HAnimSegment", "HAnimHumanoid")
_UNREAD = ("Inline", "ProtoInstance")
_NOT_CHILDREN = ("Metadata", "ROUTE", "IS", "ProtoDeclare", "ExternProtoDeclare", "IMPORT", "EXPORT")
"""How the tags begin that may stand inside a Switch without being one of its choices."""
_UNDRAWN_FIELDS = ("joints", "segments", "sites", "viewpoints", "motions", "proxy")


class _Visit(NamedTuple):
    """A node, with what it inherits from those above it."""

    node: Element
    above: Array
    """(4, 4) from the node's parent to the world, at rest."""
    bone: int
    owner: Element
    in_skin: bool
    depth: int


class Walk:
    def __init__(self, document: Document, humanoid: Element) -> None:
        self.bones: list[Bone] = []
        self.joints: dict[Element, int] = {}
        """Each joint's bone; -1 for a placeholder."""
        self.shapes: list[PlacedShape] = []
        self.unread_kinds: dict[str, None] = {}
        metres = document.metres_per_unit
        to_world = Y_UP.T @ np.diag([metres, metres, metres, 1.0])
        self.humanoid_to_world = to_world
        """(4, 4)"""

        self._document = document
        self._humanoid = humanoid
        line = [*reversed(list(humanoid.iterancestors())), humanoid]
        self._towards_humanoid = dict(pairwise(line))
        self._routed = {document.named.get(route.get("toNode", "").strip()) for route in document.root.iter("ROUTE")}
        # Converters from glTF give no joint a centre, and bind the skin in the pose that the joints store.
        self._is_bound_in_pose = not any(centre_of(joint).any() for joint in definitions(humanoid, "HAnimJoint"))

        waiting = [_Visit(document.root, to_world, bone=-1, owner=document.root, in_skin=False, depth=0)]
        visit_count = 0
        while waiting:
            visit = waiting.pop()
            require(visit.depth < _MOST_DEPTH, "its nodes nest too deeply, or one contains itself")
            visit_count = _NODES.check(visit_count + 1, f'"{document.path}"')
            waiting += self._enter(visit)

    def _enter(self, visit: _Visit) -> list[_Visit]:
        """Record a node. Returns its children, the last first."""
        node, above, bone, owner, in_skin, depth = visit
        if node.tag == "Shape":
            self.shapes.append(PlacedShape(node, above, bone, owner, in_skin))
            return []
        is_joint = node.tag == "HAnimJoint"
        if is_joint and node in self.joints:
            return []
        local = np.eye(4) if is_joint and not self._is_bound_in_pose else self._document.matrix(node)
        if self._is_bone(node):
            self.bones.append(Bone(node, bone, above, local))
            limits.BONES.check(len(self.bones), f'"{self._document.path}"')
            bone = len(self.bones) - 1
        if is_joint:
            self.joints[node] = bone
        if node is self._humanoid:
            self.humanoid_to_world = above @ local
        if node.tag in _MESH_OWNERS or "points" in Notes(node):
            owner = node
        below = []
        for child in reversed(self._children(node)):
            child_in_skin = in_skin or child.get("containerField") == "skin"
            below.append(_Visit(self._document.resolved(child), above @ local, bone, owner, child_in_skin, depth + 1))
        return below

    def _is_bone(self, node: Element) -> bool:
        is_real_joint = node.tag == "HAnimJoint" and "placeholder" not in Notes(node)
        is_animated = node in self._routed and node.tag in TRANSFORMS
        return is_real_joint or is_animated

    def _children(self, node: Element) -> list[Element]:
        """Those that are shown. Above the humanoid, only the one that leads to it."""
        if node in self._towards_humanoid:
            return [self._towards_humanoid[node]]
        self.unread_kinds |= dict.fromkeys(child.tag for child in node if child.tag in _UNREAD)
        children = [child for child in node if _is_drawn(child)]
        if node is self._humanoid:
            children = [child for child in children if not _is_only_listed(child)]
        if node.tag == "Switch":
            chosen = _choice_of(node)
            children = [child for child in children if child is chosen]
        if node.tag == "LOD":
            children = children[:1]
        return [child for child in children if child.tag == "HAnimJoint" or self._is_visible(child)]

    def _is_visible(self, node: Element) -> bool:
        return flag(self._document.resolved(node), "visible", True)


def _is_drawn(node: Element) -> bool:
    is_group_or_shape = node.tag in _GROUPS or node.tag == "Shape"
    return is_group_or_shape and node.get("containerField") not in _UNDRAWN_FIELDS


def _is_only_listed(child: Element) -> bool:
    """A humanoid lists its joints and segments by USE, and not every file names the field that it does so in."""
    return bool(child.get("USE")) and child.get("containerField") not in {"skeleton", "skin"}


def _choice_of(switch: Element) -> Element | None:
    """All its children count, also those of kinds that are not read."""
    stated = integers(switch, "whichChoice")
    index = int(stated[0]) if len(stated) else -1
    choices = [child for child in switch if _is_choice(child)]
    return choices[index] if 0 <= index < len(choices) else None


def _is_choice(child: Element) -> bool:
    return not child.tag.startswith(_NOT_CHILDREN) and child.get("containerField") != "metadata"
