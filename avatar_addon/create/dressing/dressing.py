"""Put a garment on a humanoid: place it, ease it out of the body, and give it the body's weights and shape keys."""

from dataclasses import replace

import numpy as np

from ...core.errors import AvaportError
from ...core.report import Report
from ...geometry import rotations
from ...geometry.arrays import Array, spread
from ...humanoid.body import Body
from ...humanoid.recognition.recognise import Humanoid, recognise
from ...humanoid.roles import SIDE_SIGNS
from ...model import edits
from ...model.avatar import Avatar
from ...model.clip import Clip
from ...model.components.constraints import Constraints
from ...model.components.expressions import Expression, Expressions, KeyBind
from ...model.components.springs import Springs
from ...model.merging import merged
from ...model.mesh import Mesh
from ...model.posing import skinning_matrices
from ...model.skeleton import Skeleton
from . import own_bones, placing
from .wearer import Cloth, Wearer

_MOST_MISFIT = 0.09  # in the wearer's heights
_TRIED_CLIPS = 3
_TRIED_FRAMES = 4  # of each

_HIP_DEGREES = 35  # one leg goes forward and the other back
_KNEE_DEGREES = 45
_SHOULDER_DEGREES = 40
_ELBOW_DEGREES = 50
_SECOND_KNEE = 0.3  # of those, in the second stride
_SECOND_SHOULDER = -0.5  # the arms go up


def dress(humanoid: Humanoid, garment: Avatar, report: Report) -> Avatar:
    meshes = [mesh for mesh in garment.meshes if len(mesh.sizes)]
    if not meshes:
        raise AvaportError(f'"{garment.name}" has no faces to wear; give the mesh of a garment.')
    garment = edits.remap_meshes(garment.with_clips(), meshes, {mesh.name: mesh.name for mesh in meshes})
    wearer = Wearer(humanoid)
    rigged = recognise(garment)
    if rigged and all(mesh.skin.weights[:, 0].all() for mesh in meshes):
        meshes = placing.by_bones(rigged, humanoid)
        how = "placed by its own bones"
    else:
        meshes, misfit = placing.by_shape(meshes, wearer)
        how = "placed by its shape"
        if misfit > _MOST_MISFIT:
            raise AvaportError(
                f'"{garment.name}" lies nowhere near the body; move it onto the avatar, or onto a person of 1.75 m '
                "who stands on the origin."
            )
    report.findings.setdefault("Garments", {})[garment.name] = how
    worn = [fitted(wearer, mesh) for mesh in meshes]
    is_own = own_bones.own_bones(garment, rigged)
    if is_own.any():
        return _wearing_with_own_bones(humanoid, garment, rigged, worn, is_own)
    return wearing(humanoid.avatar, garment, worn)


def fitted(wearer: Wearer, mesh: Mesh) -> Mesh:
    """For one that is in its place."""
    cloth = Cloth(mesh, wearer.height)
    moves = (wearer.outside(cloth) - cloth.points)[cloth.welded]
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
    return own_bones.without_stand_ins(replace(dressed, meshes=tuple(meshes)), is_own, counterparts)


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
    """(K, B, 4, 4) skinning matrices: two strides, and moments of its clips."""
    avatar = humanoid.avatar
    poses = [_strides(Body(humanoid))]
    for index in spread(len(avatar.clips), _TRIED_CLIPS):
        clip = avatar.clips[index]
        poses.append(skinning_matrices(avatar.skeleton, clip.take(spread(len(clip.frames), _TRIED_FRAMES))))
    return np.concatenate(poses)


def _strides(body: Body) -> Array:
    """(2, B, 4, 4) with each leg forward once."""

    def turned(role: str, axis: int, degrees: float, shares: tuple[float, float]) -> Array:
        """(2, 3, 3) about an axis of the role's frame, by a share of the angle in each stride."""
        vectors = np.zeros((2, 3))
        vectors[:, axis] = np.radians(degrees) * np.array(shares)
        return rotations.to_matrix(rotations.from_vector(vectors @ body.frames[role].T))

    turns = {}
    for side, sign in SIDE_SIGNS.items():
        thigh = turned(side + "UpperLeg", 0, _HIP_DEGREES, (sign, -sign))
        knee = turned(side + "LowerLeg", 0, _KNEE_DEGREES, (1, _SECOND_KNEE))
        upper_arm = turned(side + "UpperArm", 1, _SHOULDER_DEGREES, (sign, _SECOND_SHOULDER * sign))
        elbow = turned(side + "LowerArm", 2, _ELBOW_DEGREES, (-sign, -sign))
        turns[body.roles[side + "UpperLeg"]] = thigh
        turns[body.roles[side + "LowerLeg"]] = thigh @ knee
        turns[body.roles[side + "UpperArm"]] = upper_arm
        turns[body.roles[side + "LowerArm"]] = upper_arm @ elbow
    return body.skinning(turns, np.tile(body.between_hips, (2, 1)))
