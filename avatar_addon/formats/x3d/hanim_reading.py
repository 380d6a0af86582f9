"""Read an H-Anim humanoid from X3D or VRML97, skinned or segmented.

The rest pose is the one that H-Anim models in, with no joint turned. A pose that the joints store becomes a clip.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np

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
from .document import Document, centre_of, definitions
from .fields import Notes, strings
from .hanim_meshes import MeshBuilder
from .hanim_nodes import Bone
from .hanim_walk import Walk

_CREDIT_TERMS = ("creator", "author", "rights", "license", "copyright", "authorName", "usageRestrictions")
_DEFAULT_FPS = 30.0
_LEAST_FPS = 0.01
_MOST_FPS = 30_000

_LEAST_SCALE_RATIO = 1e-4
"""A humanoid's least scale over its largest. A flatter one cannot be inverted reliably."""
_LEAST_SCALE = 1e-13

_SAME_PLACE = 1e-3
"""Of the skeleton's size. A child that is this near gives its parent no direction."""
_UPWARD_PREFERENCE = 0.1
"""What a child's height is worth against its distance from the middle line, so that the hips point to the spine."""
_LEAF_LENGTH = 0.06
"""Of the skeleton's size, for a bone that has no child to point at."""


def read(path: Path, report: Report) -> Avatar:
    try:
        with np.errstate(over="raise", invalid="raise"):
            document = Document(path)
            avatar = _read(document, report)
            return avatar if document.metres_per_unit != 1 else with_unit_by_size(avatar)
    except (DamagedFileError, FloatingPointError, np.linalg.LinAlgError) as error:
        fault = error if isinstance(error, DamagedFileError) else "its transforms are too large or too small"
        raise AvaportError(f'"{path}" cannot be read as X3D: {fault}. Correct it, or export it again.') from error


def stated_version(path: Path) -> str:
    """What the file's first humanoid says its H-Anim version is."""
    humanoid = next(Document(path).root.iter("HAnimHumanoid"))
    return humanoid.get("version", "").strip()


def bones_in(document: Document) -> list[Bone]:
    """Those of the avatar that `read` gives."""
    return Walk(document, definitions(document.root, "HAnimHumanoid")[0]).bones


def _read(document: Document, report: Report) -> Avatar:
    humanoid, name = _first_humanoid(document, report)
    notes = Notes(humanoid)
    if humanoid.get("jointBindingPositions") or humanoid.get("jointBindingRotations"):
        report.warn(f'The binding pose of "{name}" is not read; its skin is bound in the pose that its joints store.')
    walk = Walk(document, humanoid)
    if walk.unread_kinds:
        report.warn(f'"{name}" has {listed(walk.unread_kinds)} nodes, which are not read.')
    skeleton = replace(_skeleton(document, walk), name=notes.text("rig", name))
    roles = {role: bone for role, bone in notes.pairs("roles").items() if bone in skeleton.names}

    builder = MeshBuilder(document, humanoid, walk.joints, anchor=len(skeleton), report=report)
    meshes = builder.build(walk.shapes)
    require(meshes or len(skeleton), "its humanoid has neither joints nor shapes")
    fps = notes.number("fps", _DEFAULT_FPS)
    require(_LEAST_FPS <= fps <= _MOST_FPS, "its frame rate is impossible")
    avatar = Avatar(
        name=name,
        skeleton=skeleton,
        meshes=meshes,
        materials=tuple(builder.appearances.materials),
        images=tuple(builder.appearances.images),
        clips=hanim_clips.read(document, humanoid, walk.bones, skeleton, builder.shape_keys, fps, report),
        fps=fps,
    )
    credits = notes.pairs("credits") if notes else _stated_credits(document, humanoid)
    avatar = avatar.with_components(HumanoidMap(roles), Credits(credits))
    if builder.needs_anchor:
        avatar = edits.add_bones(avatar, ["Anchor"], np.array([-1]), np.eye(4)[None], skeleton.lengths[:1])
    avatar.check_limits()
    return avatar


def _first_humanoid(document: Document, report: Report) -> tuple[Element, str]:
    """Its node and its name."""
    humanoids = definitions(document.root, "HAnimHumanoid")
    if not humanoids:
        raise AvaportError(f'"{document.path}" has no HAnimHumanoid; import other X3D with Blender\'s own extension.')
    first = humanoids[0]
    name = Notes(first).text("name", first.get("name", "").strip() or document.path.stem)
    if len(humanoids) > 1:
        report.warn(f'"{document.path.name}" has {len(humanoids)} humanoids; only the first, "{name}", was read.')
    return first, name


def _stated_credits(document: Document, humanoid: Element) -> dict[str, str]:
    """From the document's head, and from the humanoid's `info`, whose strings are term=text."""
    stated = [(meta.get("name", ""), meta.get("content", "")) for meta in document.root.iterfind("head/meta")]
    for line in strings(humanoid, "info"):
        term, _, text = line.partition("=")
        stated.append((term, text))
    return {term: text for term, text in stated if term in _CREDIT_TERMS and text}


def _skeleton(document: Document, walk: Walk) -> Skeleton:
    """H-Anim gives a joint a centre and no axes, so they are guessed, unless Avaport wrote the joint.

    The bones are laid out without the humanoid's uneven scale, which is put back at the end.
    """
    if not walk.bones:
        return Skeleton()
    stretch = _stretch_of(walk.humanoid_to_world[:3, :3])
    unstretch = rotations.affine(np.linalg.inv(stretch), np.zeros(3))
    node_to_world = np.array([unstretch @ bone.above @ bone.local for bone in walk.bones])
    heads = rotations.transform(node_to_world, np.array([centre_of(bone.node) for bone in walk.bones]))
    parents = np.array([bone.parent for bone in walk.bones], np.int64)

    to_tails = _guessed_tails(heads, parents)
    axes = rotations.to_matrix(rotations.between(np.array([0.0, 1.0, 0.0]), to_tails))
    lengths = length(to_tails)
    for index, bone in enumerate(walk.bones):
        noted_length = Notes(bone.node).number("length", 0)
        if noted_length > 0:
            linear = node_to_world[index, :3, :3]
            axes[index] = rotations.nearest_rotation(linear @ document.scale_axes(bone.node))
            lengths[index] = noted_length * np.cbrt(abs(np.linalg.det(linear)))

    names = distinct([Notes(bone.node).text("name", bone.name) for bone in walk.bones])
    rest = rotations.affine(stretch @ axes, heads @ stretch.T)
    return Skeleton(names=tuple(names), parents=parents, rest=rest, lengths=lengths, stretch=stretch)


def _stretch_of(linear: Array) -> Array:
    """(3, 3) the uneven part of the humanoid's (3, 3) transform to the world."""
    _, (largest, _, least), _ = np.linalg.svd(linear)
    require(least > _LEAST_SCALE_RATIO * largest > _LEAST_SCALE, "its humanoid is scaled to nothing")
    return rotations.uneven_part(linear)


def _guessed_tails(heads: Array, parents: Array) -> Array:
    """(B, 3) from head to tail, for (B, 3) heads in the world and their (B,) parents.

    A bone points to the child that is least far to its side, or else goes on as its parent does.
    """
    size = float(np.ptp(heads, axis=0).max()) or 1.0
    to_tails = np.zeros_like(heads)
    for bone, parent in enumerate(parents.tolist()):
        to_children = heads[parents == bone] - heads[bone]
        to_children = to_children[length(to_children) > _SAME_PLACE * size]
        if len(to_children):
            costs = np.abs(to_children[:, 0]) - _UPWARD_PREFERENCE * to_children[:, 2]
            to_tails[bone] = to_children[np.argmin(costs)]
        else:
            direction = unit(to_tails[parent]) if parent >= 0 else np.array([0.0, 0.0, 1.0])
            to_tails[bone] = _LEAF_LENGTH * size * direction
    return to_tails
