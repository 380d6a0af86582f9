"""Restate an avatar in the forms that survive Blender's glTF and FBX add-ons."""

from dataclasses import replace

import numpy as np

from ..core.names import distinct
from ..geometry import rotations
from ..model import edits
from ..model.avatar import Avatar
from ..model.clip import ROTATION, SCALE, Clip, ShapeTrack
from ..model.mesh import Mesh

_ASIDE_MM = 0.02


def for_gltf(avatar: Avatar) -> Avatar:
    clips = (_with_resting_keys_held(_with_even_signs(clip), avatar) for clip in avatar.clips)
    return _with_shown_colours_first(avatar.with_clips(*clips))


def _with_resting_keys_held(clip: Clip, avatar: Avatar) -> Clip:
    """A glTF clip sets all of a mesh's keys or none, and the exporter writes 0 for those that have no curve."""
    keyed = {(track.mesh, track.key) for track in clip.shapes}
    meshes = {mesh for mesh, _ in keyed}
    held = (
        ShapeTrack(mesh.name, key.name, np.full(len(clip.frames), key.value))
        for mesh in avatar.meshes
        for key in mesh.shape_keys
        if key.value and mesh.name in meshes and (mesh.name, key.name) not in keyed
    )
    return replace(clip, shapes=(*clip.shapes, *held))


def _with_shown_colours_first(avatar: Avatar) -> Avatar:
    """The exporter tints a whole mesh by one layer, whichever of its materials asks for that."""
    tints = [(material.vertex_colour, material.vertex_alpha) for material in avatar.materials] + [(None, None)]
    if all(len({tints[slot] for slot in mesh.slots}) == 1 for mesh in avatar.meshes):
        return avatar

    def tinted(mesh: Mesh) -> Mesh:
        if not mesh.colours or all(tints[slot] == (None, None) for slot in mesh.slots):
            return mesh
        shown, owners = np.ones((len(mesh.corners), 4)), mesh.face_materials[mesh.polygons.faces]
        for slot in set(mesh.slots) - {-1}:
            corners = np.flatnonzero(owners == slot)
            shown[corners] = mesh.tints(avatar.materials[slot], corners)
        return replace(mesh, colours=mesh.colours | {next(iter(mesh.colours)): shown})

    materials = (
        replace(material, vertex_colour=colour and "", vertex_alpha=alpha and "")
        for material, (colour, alpha) in zip(avatar.materials, tints, strict=False)
    )
    return replace(avatar, meshes=tuple(map(tinted, avatar.meshes)), materials=tuple(materials))


def _with_even_signs(clip: Clip) -> Clip:
    """Each scale all positive or all negative. The exporter makes them so, and drops the half turn of that."""
    signs = np.where(clip.scales < 0, -1.0, 1.0)
    flips = signs * signs.prod(axis=2, keepdims=True)  # the diagonal of no turn, or of a half turn about one axis
    if (flips > 0).all():
        return clip
    whole = (flips > 0).all(axis=2, keepdims=True)
    half_turns = np.concatenate([whole, (flips > 0) & ~whole], axis=2).astype(float)
    stepped, unturned = clip.stepped.copy(), np.ptp(clip.rotations, axis=0).max(axis=1) == 0
    stepped[unturned, ROTATION] = stepped[unturned, SCALE]
    turns = rotations.without_flips(rotations.multiply(clip.rotations, half_turns))
    return replace(clip, rotations=turns, scales=clip.scales * flips, stepped=stepped)


def with_sliding_bones_aside(avatar: Avatar) -> Avatar:
    """The FBX importer connects a bone that lies on its parent's axis, and a connected bone ignores its location."""
    skeleton = avatar.skeleton
    slides = np.zeros(len(skeleton), bool)
    for clip in avatar.clips:
        slides |= np.abs(clip.translations).max(axis=(0, 2)) > _ASIDE_MM * avatar.mm
    aside = np.linalg.norm(skeleton.local_rest[:, [0, 2], 3], axis=1)
    bones = np.flatnonzero(slides & (skeleton.parents >= 0) & (aside < _ASIDE_MM * avatar.mm / 2))
    rest = skeleton.rest.copy()
    rest[bones, :3, 3] += (
        _ASIDE_MM * avatar.mm * (rest[skeleton.parents[bones], :3, 0] + rest[skeleton.parents[bones], :3, 2])
    )
    return replace(avatar, skeleton=replace(skeleton, rest=rest))


def with_meshes_named_apart(avatar: Avatar) -> Avatar:
    """Engines find what a clip moves by its name."""
    old = [mesh.name for mesh in avatar.meshes]
    names = dict(zip(old, distinct(old, avatar.skeleton.names), strict=True))
    return edits.remap_meshes(avatar, [replace(mesh, name=names[mesh.name]) for mesh in avatar.meshes], names)
