"""Put a garment on a humanoid."""

from dataclasses import replace

import numpy as np

from ...core.errors import AvaportError
from ...core.names import distinct
from ...core.report import Report
from ...geometry import rotations
from ...geometry.arrays import Array, spread
from ...humanoid.body import Body
from ...humanoid.recognition.recognise import Humanoid, recognise
from ...humanoid.roles import SIDES
from ...model.avatar import Avatar
from ...model.components.expressions import Expressions, KeyBind
from ...model.mesh import Mesh
from ...model.posing import skinning_matrices
from . import placing
from .wearer import Cloth, Wearer

_MOST_MISFIT = 0.09
_STRIDE = {"UpperLeg": (35, 0, 0), "LowerLeg": (45, 0, 0), "UpperArm": (0, 40, 0), "LowerArm": (0, 0, 50)}


def dress(humanoid: Humanoid, garment: Avatar, report: Report) -> Avatar:
    if not (meshes := [mesh for mesh in garment.meshes if len(mesh.sizes)]):
        raise AvaportError(f'"{garment.name}" has no faces to wear; give the mesh of a garment.')
    wearer, rigged = Wearer(humanoid), recognise(replace(garment, meshes=tuple(meshes)))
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
    return with_garment(humanoid.avatar, garment, [fitted(wearer, mesh) for mesh in meshes])


def fitted(wearer: Wearer, mesh: Mesh) -> Mesh:
    """For one that is in its place."""
    cloth = Cloth(mesh, wearer.height)
    moves = (wearer.outside(cloth) - cloth.points)[cloth.places]
    return wearer.worn(replace(mesh, positions=mesh.positions + moves), trial_poses(wearer.humanoid))


def with_garment(avatar: Avatar, garment: Avatar, meshes: list[Mesh]) -> Avatar:
    """The meshes use the garment's materials. Their keys play as the avatar's of the same name do."""

    def apart(kind: str, items: tuple) -> list:
        names = distinct([each.name for each in items], (each.name for each in getattr(avatar, kind)))
        return [replace(each, name=name) for each, name in zip(items, names, strict=True)]

    materials = (
        replace(m, maps={role: replace(t, image=t.image + len(avatar.images)) for role, t in m.maps.items()})
        for m in apart("materials", garment.materials)
    )
    meshes = [
        replace(m, slots=tuple(s + len(avatar.materials) * (s >= 0) for s in m.slots))
        for m in apart("meshes", tuple(meshes))
    ]
    keys = [(mesh.name, key.name) for mesh in meshes for key in mesh.shape_keys]
    clips = []
    for clip in avatar.clips:
        tracks = {track.key: track for track in clip.shapes}
        followers = (replace(tracks[key], mesh=mesh) for mesh, key in keys if key in tracks)
        clips.append(replace(clip, shapes=(*clip.shapes, *followers)))
    expressions = (
        replace(
            e, keys=(*e.keys, *{KeyBind(mesh, key, b.weight): 0 for b in e.keys for mesh, key in keys if key == b.key})
        )
        for e in avatar.component(Expressions).items
    )
    images = (*avatar.images, *apart("images", garment.images))
    dressed = replace(
        avatar, meshes=(*avatar.meshes, *meshes), materials=(*avatar.materials, *materials), images=images
    )
    return replace(dressed, clips=tuple(clips), source_size=None).with_components(Expressions(tuple(expressions)))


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
