"""Read an H-Anim humanoid from X3D or VRML97, skinned or segmented.

The rest pose is the one that H-Anim models in, with no joint turned. A pose that the joints store becomes a clip.
"""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from ...core import limits
from ...core.errors import AvaportError, DamagedFileError, require
from ...core.names import distinct
from ...core.report import Report, listed
from ...geometry import rotations
from ...geometry.arrays import Array, length, unit
from ...model import edits
from ...model.avatar import Avatar
from ...model.components.credits import Credits
from ...model.components.humanoid_map import HumanoidMap
from ...model.skeleton import Skeleton
from ..units import with_unit_by_size
from ..xml_text import Element
from . import hanim_clips
from .document import TRANSFORMS, Document
from .fields import Y_UP, Notes, flag, integers, strings, vector
from .hanim_meshes import MeshBuilder, Placed
from .hanim_nodes import Bone

_NODES = limits.Limit("nodes, counting each USE", 100_000)
_GROUPS = (*TRANSFORMS, "Group", "StaticGroup", "HAnimSegment", "Anchor", "Collision", "Billboard", "Switch", "LOD")
_NO_CHILDREN = ("Metadata", "ROUTE", "IS", "ProtoDeclare", "ExternProtoDeclare", "IMPORT", "EXPORT")
_REFERENCES = ("joints", "segments", "sites", "viewpoints", "motions", "proxy")
_CREDITS = ("creator", "author", "rights", "license", "copyright", "authorName", "usageRestrictions")
_DEFAULT_FPS = 30.0
_DEEPEST = 2048


def read(path: Path, report: Report) -> Avatar:
    try:
        with np.errstate(over="raise", invalid="raise"):
            document = Document(path)
            avatar = _read(document, report)
            return avatar if document.metre != 1 else with_unit_by_size(avatar)
    except (DamagedFileError, FloatingPointError, np.linalg.LinAlgError) as error:
        fault = error if isinstance(error, DamagedFileError) else "its transforms are too large or too small"
        raise AvaportError(f'"{path}" cannot be read as X3D: {fault}. Correct it, or export it again.') from error


def stated_version(path: Path) -> str:
    """What the file's first humanoid says its H-Anim version is."""
    return next(Document(path).root.iter("HAnimHumanoid")).get("version", "").strip()


def bones_in(document: Document) -> list[Bone]:
    """Those of the avatar that `read` gives."""
    return _Walk(document, next(node for node in document.root.iter("HAnimHumanoid") if not node.get("USE"))).bones


def _read(document: Document, report: Report) -> Avatar:
    humanoids = [node for node in document.root.iter("HAnimHumanoid") if not node.get("USE")]
    if not humanoids:
        raise AvaportError(f'"{document.path}" has no HAnimHumanoid; import other X3D with Blender\'s own extension.')
    humanoid, notes = humanoids[0], Notes(humanoids[0])
    name = notes.text("name", humanoid.get("name", "").strip() or document.path.stem)
    if len(humanoids) > 1:
        report.warn(f'"{document.path.name}" has {len(humanoids)} humanoids; only the first, "{name}", was read.')
    if humanoid.get("jointBindingPositions") or humanoid.get("jointBindingRotations"):
        report.warn(f'The binding pose of "{name}" is not read; its skin is bound in the pose that its joints store.')
    walk = _Walk(document, humanoid)
    if walk.unread:
        report.warn(f'"{name}" has {listed(walk.unread)} nodes, which are not read.')
    skeleton = replace(_skeleton(document, walk), name=notes.text("rig", name))
    roles = {role: bone for role, bone in notes.pairs("roles").items() if bone in skeleton.names}
    builder = MeshBuilder(document, humanoid, walk.joints, len(skeleton), report)
    meshes = builder.build(walk.shapes)
    require(meshes or len(skeleton), "its humanoid has neither joints nor shapes")
    fps = notes.number("fps", _DEFAULT_FPS)
    require(0.01 <= fps <= 30_000, "its frame rate is impossible")
    avatar = Avatar(
        name=name,
        skeleton=skeleton,
        meshes=meshes,
        materials=tuple(builder.appearances.materials),
        images=tuple(builder.appearances.images),
        clips=hanim_clips.read(document, humanoid, walk.bones, skeleton, builder.keys, fps, report),
        fps=fps,
    ).with_components(HumanoidMap(roles), Credits(notes.pairs("credits") if notes else _credits(document, humanoid)))
    if builder.needs_anchor:
        avatar = edits.add_bones(avatar, ["Anchor"], np.array([-1]), np.eye(4)[None], skeleton.lengths[:1])
    avatar.check_limits()
    return avatar


def _credits(document: Document, humanoid: Element) -> dict[str, str]:
    stated = [(meta.get("name", ""), meta.get("content", "")) for meta in document.root.iterfind("head/meta")]
    stated += [text.partition("=")[::2] for text in strings(humanoid, "info")]
    return {name: text for name, text in stated if name in _CREDITS and text}


@dataclass
class _Walk:
    """One pass from the scene's root, down to the humanoid and through it."""

    document: Document
    humanoid: Element
    bones: list[Bone] = field(default_factory=list)
    joints: dict[Element, int] = field(default_factory=dict)
    """Each joint's bone; -1 for a placeholder."""
    shapes: list[Placed] = field(default_factory=list)
    unread: dict[str, None] = field(default_factory=dict)

    def __post_init__(self) -> None:
        document, line = self.document, [*self.humanoid.iterancestors()][::-1] + [self.humanoid]  # noqa: RUF005
        routed = {document.named.get(route.get("toNode", "").strip()) for route in document.root.iter("ROUTE")}
        joints = [joint for joint in self.humanoid.iter("HAnimJoint") if not joint.get("USE")]
        bound_in_pose = not any(vector(joint, "center", 0, 0, 0).any() for joint in joints)  # as glTF converters write
        world = Y_UP.T @ np.diag([document.metre] * 3 + [1.0])
        waiting, visits, self.space = [(line[0], world, -1, line[0], False, 0)], 0, world
        while waiting:
            node, above, bone, owner, in_skin, depth = waiting.pop()
            require(depth < _DEEPEST, "its nodes nest too deeply, or one contains itself")
            visits = _NODES.check(visits + 1, f'"{document.path}"')
            if node.tag == "Shape":
                self.shapes.append(Placed(node, above, bone, owner, in_skin))
                continue
            is_joint = node.tag == "HAnimJoint"
            if is_joint and node in self.joints:
                continue
            local = np.eye(4) if is_joint and not bound_in_pose else document.matrix(node)
            if (is_joint and "placeholder" not in Notes(node)) or (node in routed and node.tag in TRANSFORMS):
                self.bones.append(Bone(node, bone, above, local))
                bone = limits.BONES.check(len(self.bones), f'"{document.path}"') - 1
            if is_joint:
                self.joints[node] = bone
            if node is self.humanoid:
                self.space = above @ local
            owner = (
                node if is_joint or node.tag in {"HAnimSegment", "HAnimHumanoid"} or "points" in Notes(node) else owner
            )
            below = [line[line.index(node) + 1]] if node in line[:-1] else self._children(node)
            for child in reversed(below):
                skin = in_skin or child.get("containerField") == "skin"
                waiting.append((document.resolved(child), above @ local, bone, owner, skin, depth + 1))

    def _children(self, node: Element) -> list[Element]:
        self.unread |= {child.tag: None for child in node if child.tag in {"Inline", "ProtoInstance"}}
        children = [child for child in node if child.tag in {*_GROUPS, "Shape"}]
        if node is self.humanoid:  # without a containerField, a USE of a joint or a segment is still only a reference
            children = [c for c in children if not c.get("USE") or c.get("containerField") in {"skeleton", "skin"}]
        children = [child for child in children if child.get("containerField") not in _REFERENCES]
        if node.tag == "Switch":
            choice = int(next(iter(integers(node, "whichChoice")), -1))
            every = [c for c in node if not c.tag.startswith(_NO_CHILDREN) and c.get("containerField") != "metadata"]
            children = [child for child in every[choice : choice + 1] if choice >= 0 and child in children]
        children = children[:1] if node.tag == "LOD" else children
        return [c for c in children if c.tag == "HAnimJoint" or flag(self.document.resolved(c), "visible", True)]


def _skeleton(document: Document, walk: _Walk) -> Skeleton:
    if not walk.bones:
        return Skeleton()
    axes, scales, _ = np.linalg.svd(walk.space[:3, :3])
    require(scales[2] > 1e-4 * scales[0] > 1e-13, "its humanoid is scaled to nothing")
    uneven = scales[0] - scales[2] > 1e-5 * scales[0]
    stretch = axes * (scales / np.cbrt(scales.prod())) @ axes.T if uneven else np.eye(3)
    spaces = np.array([rotations.affine(np.linalg.inv(stretch), np.zeros(3)) @ b.above @ b.local for b in walk.bones])
    heads = rotations.transform(spaces, np.array([vector(bone.node, "center", 0, 0, 0) for bone in walk.bones]))
    parents = np.array([bone.parent for bone in walk.bones], np.int64)
    ways = _ways(heads, parents)
    frames, lengths = rotations.to_matrix(rotations.between(np.array([0.0, 1.0, 0.0]), ways)), length(ways)
    for index, bone in enumerate(walk.bones):
        if (stated := Notes(bone.node).number("length", 0)) > 0:
            linear = spaces[index, :3, :3]
            frames[index] = rotations.nearest_rotation(linear @ document.scale_axes(bone.node))
            lengths[index] = stated * np.cbrt(abs(np.linalg.det(linear)))
    names = distinct([Notes(bone.node).text("name", bone.name) for bone in walk.bones])
    rest = rotations.affine(stretch @ frames, heads @ stretch.T)
    return Skeleton(names=tuple(names), parents=parents, rest=rest, lengths=lengths, stretch=stretch)


def _ways(heads: Array, parents: Array) -> Array:
    """(B, 3) from head to tail: to the child that is nearest the middle line, or on from the parent."""
    size = float(np.ptp(heads, axis=0).max()) or 1.0
    ways = np.zeros_like(heads)
    for bone, parent in enumerate(parents.tolist()):
        steps = heads[parents == bone] - heads[bone]
        steps = steps[length(steps) > 1e-3 * size]
        if len(steps):
            ways[bone] = steps[np.argmin(np.abs(steps[:, 0]) - 0.1 * steps[:, 2])]
        else:
            ways[bone] = 0.06 * size * (unit(ways[parent]) if parent >= 0 else np.array([0.0, 0.0, 1.0]))
    return ways
