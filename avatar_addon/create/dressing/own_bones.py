"""The bones that a garment keeps when it is put on: those that swing, could swing or are constrained, such as a wig's.

All its other bones stand for the body that it was made on. Each hands what it carries to a bone of the wearer.
"""

from dataclasses import replace

import numpy as np

from ...geometry import rotations
from ...geometry.arrays import Array, length
from ...humanoid.measuring import HEAD, belongs_to
from ...humanoid.recognition.recognise import Humanoid
from ...humanoid.recognition.tree import Tree
from ...model import edits
from ...model.avatar import Avatar
from ...model.components.constraints import Constraints
from ...model.components.springs import Springs
from ...model.joining import concatenate
from ...model.mesh import Mesh, Skin
from ..springs import naming
from ..springs.finding import find_strands

_NEIGHBOURS = 12
"""So many of the nearest vertices say where a bone has gone."""


def own_bones(garment: Avatar, body: Humanoid | None, wearer: Humanoid, worn: list[Mesh]) -> Array:
    """(B,) which bones stay. `body` is the humanoid that the garment's rig is, if it is one."""
    skeleton = garment.skeleton
    if not len(skeleton):
        return np.zeros(0, bool)
    tops = [joint.bone for chain in garment.component(Springs).chains for joint in chain.joints]
    tops += [each.bone for each in garment.component(Constraints).items]
    tops += [strand.bones[0] for strand in find_strands(garment, body)]
    tops += [name for name in skeleton.names if naming.kind_of(name)]
    cloth = concatenate(worn)
    highest = (cloth.positions @ wearer.axes[:, 2]).argmax()
    if not body and belongs_to(cloth, wearer.region(*HEAD))[highest]:  # no bone of headwear stands for a limb
        tops += [name for name in skeleton.names if not naming.is_of_the_body(name)]

    if body:
        is_body = np.isin(np.arange(len(skeleton)), list(body.roles.values()))
    else:
        is_body = np.array([naming.is_of_the_body(name) for name in skeleton.names])
    has_skin = Tree(garment).mass > 0
    is_own = np.zeros(len(skeleton), bool)
    for name in tops:
        below = skeleton.subtree(skeleton.names.index(name))
        if has_skin[below].any() and not is_body[below].any():  # the file may have had more than this garment
            is_own[below] = True
    return is_own


def with_bones_moved(garment: Avatar, before: list[Mesh], after: list[Mesh]) -> Avatar:
    """With no meshes, and its bones moved as their vertices were from `before` to `after`."""
    old_points = np.concatenate([mesh.shaped() for mesh in before])
    new_points = np.concatenate([mesh.shaped() for mesh in after])
    turn, scale = _turn_and_scale(old_points, new_points)
    heads = garment.skeleton.heads
    near = _nearest_vertices(old_points, heads)
    shifts = (new_points[near] - old_points[near] @ (scale * turn).T).mean(axis=1)
    moves = rotations.affine(np.broadcast_to(scale * turn, (len(heads), 3, 3)), shifts)
    skeleton = replace(
        garment.skeleton,
        rest=rotations.affine(turn @ garment.skeleton.rigid_rest[:, :3, :3], rotations.transform(moves, heads)),
        lengths=garment.skeleton.lengths * scale,
        stretch=np.eye(3),
    )
    return edits.reshape(replace(garment, meshes=()), moves, skeleton)


def counterparts(garment: Avatar, body: Humanoid | None, wearer: Humanoid, worn: list[Mesh]) -> Array:
    """(B,) the wearer's bone for each of the moved garment's: that of its role, or else that of the cloth there."""
    cloth = concatenate(worn)
    nearest = _nearest_vertices(cloth.shaped(), garment.skeleton.heads)[:, 0]
    bones = cloth.skin.bones[nearest, 0]
    if body:
        roles = {bone: role for role, bone in body.roles.items() if role in wearer.roles}
    else:
        names = garment.skeleton.names
        roles = {bone: "head" for bone, name in enumerate(names) if naming.kind_of(name) == "hair"}
        roles |= {bone: "head" for bone, name in enumerate(names) if "head" in naming.words_of(name).split()}
    for bone in range(len(bones)):
        with_roles = [each for each in (bone, *garment.skeleton.ancestors(bone)) if each in roles]
        if with_roles:
            bones[bone] = wearer.roles[roles[with_roles[0]]]
    return bones


def skin_with_own_bones(worn: Skin, original: Skin, is_own: Array, first_bone: int) -> Skin:
    """The weights of the garment's own bones stay, and the wearer's share the rest. Its bones begin at `first_bone`."""
    own_weights = original.weights * is_own[original.bones]
    left = 1 - own_weights.sum(axis=1, keepdims=True)
    bones = np.hstack([worn.bones, original.bones + first_bone])
    return Skin.from_rows(bones, np.hstack([worn.weights * left.clip(0), own_weights]))


def without_stand_ins(dressed: Avatar, is_own: Array, wearers_bones: Array) -> Avatar:
    """The garment's bones are the last. Those that are not its own go, and their counterparts take their place."""
    skeleton = dressed.skeleton
    first_bone = len(skeleton) - len(is_own)
    parents = skeleton.parents.copy()
    hangs_from_wearer = ~is_own | (parents[first_bone:] < 0)
    parents[first_bone:][hangs_from_wearer] = wearers_bones[hangs_from_wearer]
    arrangement = edits.arrange_bones(replace(skeleton, parents=parents), np.append(np.ones(first_bone, bool), is_own))
    return edits.remap_bones(dressed, arrangement, (clip.of_bones(arrangement.sources) for clip in dressed.clips))


def _turn_and_scale(old_points: Array, new_points: Array) -> tuple[Array, float]:
    """The (3, 3) rotation and the even scale that best take one set of points to the other."""
    old_spokes = old_points - old_points.mean(axis=0)
    new_spokes = new_points - new_points.mean(axis=0)
    scale = float(np.linalg.norm(new_spokes) / (np.linalg.norm(old_spokes) or 1))
    return rotations.nearest_rotation(new_spokes.T @ old_spokes), scale


def _nearest_vertices(points: Array, heads: Array) -> Array:
    """(B, N) indices, the nearest first."""
    return np.array([np.argsort(length(points - head))[:_NEIGHBOURS] for head in heads])
