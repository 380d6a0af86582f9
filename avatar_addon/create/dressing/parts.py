"""Take what is to be worn out of a file: one mesh or material that the user names, or all that is not a body."""

import re
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ...core.errors import AvaportError
from ...core.report import listed
from ...geometry.surface import Surface
from ...humanoid.measuring import extent
from ...humanoid.recognition.recognise import Humanoid
from ...model import edits
from ...model.avatar import Avatar
from ...model.joining import concatenate
from ...model.mesh import Mesh
from ..springs.naming import kind_of, words_of

_BODY = re.compile(
    r"\b(body|skin|head|face|eyes?|eyeballs?|cornea|iris|gland|(eye)?lash(es)?|(eye)?brows?|teeth|tongue|mouth|nails?)\b"
    r"|体|肌|顔"
)
_CLOTH = re.compile(r"\b(cloth(es|ing)?|outfit|tops?|bottoms?|shirt|jacket|pants|trousers|shoes|boots|suit)\b")
_MOST_NAMES_LISTED = 20
_WHOLE_HEIGHT = 0.8
_FACE_LEVELS = np.linspace(0.05, 0.45, 5)  # from the head's joint to the crown
_LEAST_FACE_HITS = 4


def part_names(garment: Avatar) -> list[str]:
    """Its meshes, and the materials of those that have several."""
    names = []
    for mesh in garment.meshes:
        used = np.unique(mesh.face_materials[mesh.face_materials >= 0])
        names.append(mesh.name)
        if len(used) > 1:
            names += [garment.materials[index].name for index in used]
    return list(dict.fromkeys(names))


def part_called(garment: Avatar, name: str) -> Avatar:
    """The mesh of that name, or else the faces with that material. Case counts only where it tells two apart."""
    names = [mesh.name for mesh in garment.meshes] + [material.name for material in garment.materials]
    alike = {each for each in names if each.strip().casefold() == name.strip().casefold()}
    if len(alike) == 1:
        name = alike.pop()
    is_mesh = any(mesh.name == name for mesh in garment.meshes)
    part = _with_parts(garment, lambda mesh, material: name == (mesh if is_mesh else material))
    if not part.meshes:
        choices = listed(part_names(garment), _MOST_NAMES_LISTED) or "nothing"
        raise AvaportError(f'"{garment.name}" has no mesh or material named "{name}"; choose from {choices}.')
    return part


def without_body(garment: Avatar) -> Avatar:
    """Without the meshes and materials whose names are those of a body."""

    def is_worn(mesh: str, material: str) -> bool:
        if kind_of(material) in {"hair", "skirt", "ribbon"} or _CLOTH.search(words_of(material)):
            return True
        return not _BODY.search(words_of(f"{mesh} {material}"))

    return _with_parts(garment, is_worn)


def is_whole_body(meshes: list[Mesh], wearer: Humanoid) -> bool:
    """Whether meshes that lie on the wearer reach from its head to its feet, and have a face."""
    mesh = concatenate(meshes)
    _, back, up = wearer.axes.T
    soles, crown = extent(wearer)
    points = mesh.shaped()
    if np.ptp(points @ up) < _WHOLE_HEIGHT * (crown - soles):
        return False
    corners, _ = mesh.polygons.triangles(mesh.positions)
    origins = wearer.at("head") + np.outer(_FACE_LEVELS * (crown - wearer.at("head") @ up), up)
    rows, _, _ = Surface(points, mesh.corners[corners]).cast(
        origins, np.tile((soles - crown) * back, (len(origins), 1))
    )
    return len(np.unique(rows)) >= _LEAST_FACE_HITS


def body_refusal(garment: Avatar) -> AvaportError:
    names = part_names(garment)
    return AvaportError(
        f'"{garment.name}" holds a whole body. Name each part to wear after a colon, as in '
        f'"{garment.name}:{names[-1]}"; it has {listed(names, _MOST_NAMES_LISTED)}.'
    )


def _with_parts(garment: Avatar, is_kept: Callable[[str, str], bool]) -> Avatar:
    """Only the faces whose mesh's and material's names pass, and only their materials and images."""
    material_names = [*(material.name for material in garment.materials), ""]
    meshes = []
    for mesh in garment.meshes:
        is_face_kept = np.array([is_kept(mesh.name, name) for name in material_names])[mesh.face_materials]
        if is_face_kept.any():
            meshes.append(mesh.with_faces(np.flatnonzero(is_face_kept)).without_loose_vertices())
    return _with_only(garment, meshes)


def _with_only(avatar: Avatar, meshes: list[Mesh]) -> Avatar:
    """With these of its meshes, which may have lost faces, and without the materials and images that none shows."""
    used = sorted({index for mesh in meshes for index in np.unique(mesh.face_materials).tolist()} - {-1})
    numbers = np.full(len(avatar.materials) + 1, -1)
    numbers[used] = np.arange(len(used))
    fewer = edits.remap_meshes(
        avatar, [_without_empty_slots(mesh) for mesh in meshes], {each.name: each.name for each in meshes}
    )
    return edits.remap_materials(fewer, [avatar.materials[index] for index in used], numbers).without_unused_images()


def _without_empty_slots(mesh: Mesh) -> Mesh:
    used, face_slots = np.unique(mesh.face_slots, return_inverse=True)
    return replace(mesh, slots=tuple(mesh.slots[slot] for slot in used) or mesh.slots[:1], face_slots=face_slots)
