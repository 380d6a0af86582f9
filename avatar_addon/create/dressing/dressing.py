"""Put a garment on a humanoid: place it, ease it out of the body, give it weights and keys, and hide what it covers."""

from dataclasses import replace

import numpy as np

from ...core.errors import AvaportError
from ...core.names import free_name
from ...core.report import Report, listed
from ...geometry.arrays import Array, spread
from ...humanoid.body import Body
from ...humanoid.recognition.recognise import Humanoid, recognise
from ...model import edits
from ...model.avatar import Avatar
from ...model.clip import Clip
from ...model.components.constraints import Constraints
from ...model.components.expressions import Expression, Expressions, KeyBind
from ...model.components.springs import Springs
from ...model.joining import concatenate
from ...model.merging import merged
from ...model.mesh import Mesh
from ...model.posing import skinning_matrices
from ...model.skeleton import Skeleton
from ..exercises import Angles, posed
from ..springs.naming import hair_faces
from ..springs.springing import same_humanoid, with_refitted_colliders
from . import covering, own_bones, parts, placing
from .layering import over_all_layers, without_linings
from .opacity import shown_part
from .wearer import Cloth, Wearer

_MOST_MISFIT = 0.09  # in the wearer's heights
_HEADWEAR_ABOVE = 0.05  # the head's joint, as a share of the wearer's size
_TRIED_CLIPS = 3
_TRIED_FRAMES = 4  # of each

_EXERCISES = Angles(
    stride=np.array([35, -35, 0, 0, 0, 0]),
    crouch=np.array([0, 0, 50, 95, 0, 0]),
    arms=np.array([-72, -72, -45, -20, 15, 70]),
)
"""Two strides, two depths of a squat, and the arms out and up."""


def dress(humanoid: Humanoid, garment: Avatar, report: Report, *, is_chosen: bool = False) -> Avatar:
    """`is_chosen` says that the user has named this part of a file, so that it is worn even if it is a whole body."""
    meshes = [mesh for mesh in garment.meshes if len(mesh.sizes)]
    if not meshes:
        raise AvaportError(f'"{garment.name}" has no faces to wear; give the mesh of a garment.')
    garment = edits.remap_meshes(garment.with_clips(), meshes, {mesh.name: mesh.name for mesh in meshes})
    rigged = recognise(garment)
    placed, how = _placed(humanoid, garment, rigged)
    if parts.is_whole_body(placed, humanoid):
        clothes = parts.without_body(replace(garment, meshes=tuple(placed)))
        if clothes.meshes and not parts.is_whole_body(list(clothes.meshes), humanoid):
            garment = parts.without_body(garment)
            placed = list(clothes.meshes)
            names = listed(parts.part_names(garment))
            report.warn(f'"{garment.name}" holds a body, which was left out. Only {names} were put on.')
        elif not is_chosen:
            raise parts.body_refusal(garment)
    up = humanoid.axes[:, 2]
    above_head = max((mesh.positions @ up).max() for mesh in placed) - humanoid.at("head") @ up
    wearer = _wearer(humanoid, has_hair=above_head > _HEADWEAR_ABOVE * humanoid.avatar.size)
    worn = [fitted(wearer, mesh) for mesh in placed]
    is_own = own_bones.own_bones(garment, rigged, humanoid, worn)
    if is_own.any():
        dressed = _wearing_with_own_bones(humanoid, garment, rigged, worn, is_own)
    else:
        dressed = wearing(humanoid.avatar, garment, worn)
    dressed_humanoid = same_humanoid(humanoid, dressed)
    result = covering.covered(dressed_humanoid, len(worn), trial_poses(dressed_humanoid))
    hidden = dressed.triangle_count - result.triangle_count
    rows = report.findings.setdefault("Garments", {})
    rows[free_name(garment.name, rows)] = f"{how}; {hidden:,} triangles under it were removed" if hidden else how
    return result


def _placed(humanoid: Humanoid, garment: Avatar, rigged: Humanoid | None) -> tuple[list[Mesh], str]:
    """Its meshes on the wearer, and how they got there."""
    if rigged and all(mesh.skin.weights[:, 0].all() for mesh in garment.meshes):
        return placing.by_bones(rigged, humanoid, garment.meshes), "placed by its own bones"
    meshes, misfit = placing.by_shape(garment, _wearer(humanoid, has_hair=False))
    if misfit > _MOST_MISFIT:
        raise AvaportError(
            f'"{garment.name}" lies nowhere near the body; move it onto the avatar, or onto a person of 1.75 m '
            "who stands on the origin."
        )
    return meshes, "placed by its shape"


def _wearer(humanoid: Humanoid, *, has_hair: bool) -> Wearer:
    """Of the faces that show. A hat goes over the hair, and a shirt under it."""
    avatar = humanoid.avatar
    meshes = [shown_part(avatar, mesh) for mesh in avatar.meshes]
    if not has_hair:
        meshes = [mesh.with_faces(np.flatnonzero(~hair_faces(avatar, mesh))) for mesh in meshes]
    body = without_linings(concatenate(meshes), humanoid)
    return Wearer(humanoid, body if len(body.sizes) else None)


def fitted(wearer: Wearer, mesh: Mesh) -> Mesh:
    """For one that is in its place."""
    cloth = Cloth(mesh, wearer.height)
    eased = wearer.outside(cloth, over_all_layers(cloth, cloth.points, wearer))
    moves = (over_all_layers(cloth, eased, wearer) - cloth.points)[cloth.welded]  # easing may slip under a layer
    return wearer.worn(replace(mesh, positions=mesh.positions + moves), trial_poses(wearer.humanoid))


def wearing(avatar: Avatar, garment: Avatar, meshes: list[Mesh]) -> Avatar:
    """With the garment's `meshes` in place of its own. They are already skinned to the avatar's bones."""
    boneless = replace(garment, skeleton=Skeleton(), meshes=tuple(meshes), clips=())
    return _with_following_keys(merged(avatar, boneless.with_components(Springs(), Constraints())), len(meshes))


def _wearing_with_own_bones(
    humanoid: Humanoid, garment: Avatar, rigged: Humanoid | None, worn: list[Mesh], is_own: Array
) -> Avatar:
    """`wearing` for a garment that keeps the bones of a (B,) mask."""
    moved = own_bones.with_bones_moved(garment, list(garment.meshes), worn)
    dressed = _with_following_keys(merged(humanoid.avatar, replace(moved, meshes=tuple(worn))), len(worn))
    first_bone = len(humanoid.avatar.skeleton)
    meshes = list(humanoid.avatar.meshes)
    for added, fitting, original in zip(dressed.meshes[-len(worn) :], worn, garment.meshes, strict=True):
        skin = own_bones.skin_with_own_bones(fitting.skin, original.skin, is_own, first_bone)
        meshes.append(replace(added, skin=skin))
    counterparts = own_bones.counterparts(moved, rigged, humanoid, worn)
    dressed = own_bones.without_stand_ins(replace(dressed, meshes=tuple(meshes)), is_own, counterparts)
    return with_refitted_colliders(same_humanoid(humanoid, dressed), humanoid.avatar.component(Springs))


def _with_following_keys(dressed: Avatar, added: int) -> Avatar:
    """The keys of its last `added` meshes play as the wearer's of the same name do."""
    keys = [(mesh.name, key.name) for mesh in dressed.meshes[-added:] for key in mesh.shape_keys]
    clips = tuple(_clip_with_followers(clip, keys) for clip in dressed.clips)
    expressions = tuple(_expression_with_followers(each, keys) for each in dressed.component(Expressions).items)
    return replace(dressed, clips=clips).with_components(Expressions(expressions))


def _clip_with_followers(clip: Clip, keys: list[tuple[str, str]]) -> Clip:
    tracks = {track.key: track for track in clip.shapes}
    followers = (replace(tracks[key], mesh=mesh) for mesh, key in keys if key in tracks)
    return replace(clip, shapes=(*clip.shapes, *followers))


def _expression_with_followers(expression: Expression, keys: list[tuple[str, str]]) -> Expression:
    binds = {(bind.mesh, bind.key): bind for bind in expression.keys}
    for bind in expression.keys:
        for mesh, key in keys:
            if key == bind.key:
                binds.setdefault((mesh, key), KeyBind(mesh, key, bind.weight))
    return replace(expression, keys=tuple(binds.values()))


def trial_poses(humanoid: Humanoid) -> Array:
    """(K, B, 4, 4) skinning matrices: some exercises, and moments of its clips."""
    avatar = humanoid.avatar
    poses = [posed(Body(humanoid), _EXERCISES)]
    for index in spread(len(avatar.clips), _TRIED_CLIPS):
        clip = avatar.clips[index]
        poses.append(skinning_matrices(avatar.skeleton, clip.take(spread(len(clip.frames), _TRIED_FRAMES))))
    return np.concatenate(poses)
