"""Put a garment on a humanoid."""

from dataclasses import replace

import numpy as np

from ...core.errors import AvaportError
from ...core.report import Report
from ...geometry import rotations
from ...geometry.arrays import Array, spread
from ...humanoid.body import Body
from ...humanoid.recognition.recognise import Humanoid, recognise
from ...humanoid.roles import SIDES
from ...model import edits
from ...model.avatar import Avatar
from ...model.components.constraints import Constraints
from ...model.components.expressions import Expressions, KeyBind
from ...model.components.springs import Springs
from ...model.merging import merged
from ...model.mesh import Mesh
from ...model.posing import skinning_matrices
from ...model.skeleton import Skeleton
from . import own_bones, placing
from .wearer import Cloth, Wearer

_MOST_MISFIT = 0.09
_STRIDE = {"UpperLeg": (35, 0, 0), "LowerLeg": (45, 0, 0), "UpperArm": (0, 40, 0), "LowerArm": (0, 0, 50)}


def dress(humanoid: Humanoid, garment: Avatar, report: Report) -> Avatar:
    if not (meshes := [mesh for mesh in garment.meshes if len(mesh.sizes)]):
        raise AvaportError(f'"{garment.name}" has no faces to wear; give the mesh of a garment.')
    garment = edits.remap_meshes(garment.with_clips(), meshes, {mesh.name: mesh.name for mesh in meshes})
    wearer = Wearer(humanoid)
    rigged = recognise(garment)
    if rigged and all(mesh.skin.weights[:, 0].all() for mesh in meshes):
        meshes, how = placing.by_bones(rigged, humanoid), "placed by its own bones"
    else:
        (meshes, misfit), how = placing.by_shape(meshes, wearer), "placed by its shape"
        if misfit > _MOST_MISFIT:
            raise AvaportError(
                f'"{garment.name}" lies nowhere near the body; move it onto the avatar, or onto a person of 1.75 m '
                "who stands on the origin."
            )
    report.findings.setdefault("Garments", {})[garment.name] = how
    worn = [fitted(wearer, mesh) for mesh in meshes]
    is_own = own_bones.own_bones(garment, rigged)
    if not is_own.any():
        return wearing(humanoid.avatar, garment, worn)
    moved = own_bones.with_bones_moved(garment, list(garment.meshes), worn)
    dressed = _with_following_keys(merged(humanoid.avatar, replace(moved, meshes=tuple(worn))), len(worn))
    first_bone = len(humanoid.avatar.skeleton)
    skins = (
        own_bones.skin_with_own_bones(new.skin, old.skin, is_own, first_bone)
        for new, old in zip(worn, garment.meshes, strict=True)
    )
    added = (replace(mesh, skin=skin) for mesh, skin in zip(dressed.meshes[-len(worn) :], skins, strict=True))
    dressed = replace(dressed, meshes=(*humanoid.avatar.meshes, *added))
    return own_bones.without_stand_ins(dressed, is_own, own_bones.counterparts(moved, rigged, humanoid, worn))


def fitted(wearer: Wearer, mesh: Mesh) -> Mesh:
    """For one that is in its place."""
    cloth = Cloth(mesh, wearer.height)
    moves = (wearer.outside(cloth) - cloth.points)[cloth.places]
    return wearer.worn(replace(mesh, positions=mesh.positions + moves), trial_poses(wearer.humanoid))


def wearing(avatar: Avatar, garment: Avatar, meshes: list[Mesh]) -> Avatar:
    """With the garment's `meshes` in place of its own. They are already skinned to the avatar's bones."""
    boneless = replace(garment, skeleton=Skeleton(), meshes=tuple(meshes), clips=())
    return _with_following_keys(merged(avatar, boneless.with_components(Springs(), Constraints())), len(meshes))


def _with_following_keys(dressed: Avatar, added: int) -> Avatar:
    """The keys of its last `added` meshes play as the wearer's of the same name do."""
    keys = [(mesh.name, key.name) for mesh in dressed.meshes[-added:] for key in mesh.shape_keys]
    clips = []
    for clip in dressed.clips:
        tracks = {track.key: track for track in clip.shapes}
        followers = (replace(tracks[key], mesh=mesh) for mesh, key in keys if key in tracks)
        clips.append(replace(clip, shapes=(*clip.shapes, *followers)))
    expressions = []
    for expression in dressed.component(Expressions).items:
        binds = {(bind.mesh, bind.key): bind for bind in expression.keys}
        for bind in expression.keys:
            for mesh, key in keys:
                if key == bind.key:
                    binds.setdefault((mesh, key), KeyBind(mesh, key, bind.weight))
        expressions.append(replace(expression, keys=tuple(binds.values())))
    return replace(dressed, clips=tuple(clips)).with_components(Expressions(tuple(expressions)))


def trial_poses(humanoid: Humanoid) -> Array:
    """(K, B, 4, 4) two strides, and moments of its clips."""
    body, avatar, turns = Body(humanoid), humanoid.avatar, {}
    for side, sign in zip(SIDES, (1, -1), strict=True):
        turn = np.tile(np.eye(3), (2, 1, 1))
        for part, degrees in _STRIDE.items():
            vectors = np.radians(degrees) * np.array(
                [
                    [sign if part == "UpperLeg" else 1, sign, -sign],
                    [-sign if part == "UpperLeg" else 0.3, -0.5 * sign, -sign],
                ]
            )
            own = rotations.to_matrix(rotations.from_vector(vectors @ body.frames[side + part].T))
            turns[body.roles[side + part]] = turn = turn @ own if part.startswith("Lower") else own
    clips = [avatar.clips[index] for index in spread(len(avatar.clips), 3)]
    played = (skinning_matrices(avatar.skeleton, clip.take(spread(len(clip.frames), 4))) for clip in clips)
    return np.concatenate([body.skinning(turns, np.tile(body.between_hips, (2, 1))), *played])
