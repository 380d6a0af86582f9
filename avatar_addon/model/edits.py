"""Every change to an avatar's bones, meshes, keys, materials, clips and rest pose, so that its components follow."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..core.names import distinct, free_name
from ..geometry import rotations
from ..geometry.arrays import Array, length, unit
from .avatar import Avatar
from .clip import Clip
from .components.component import BoneEdit, ClipEdit, MaterialEdit, MeshEdit, Move, ShapeKeyName
from .components.root_unit import RootUnit
from .components.stance import Stance
from .material import Material
from .mesh import Mesh, Skin
from .posing import bases_for, blended, skinning_matrices
from .skeleton import Skeleton, parents_first


@dataclass(frozen=True)
class Arrangement:
    """A skeleton, and how it comes from a draft."""

    skeleton: Skeleton
    sources: Array
    """(B,) each bone's place in the draft."""
    replacements: Array
    """For each bone of the draft: the nearest one at or above it that was kept, or -1."""


def arrange_bones(draft: Skeleton, kept: Array | None = None) -> Arrangement:
    """Keep the bones of a (B,) mask, and put parents first. The draft's bones may be in any order."""
    if kept is None:
        kept = np.ones(len(draft), bool)
    # These two tables have one more entry, which answers for the -1 of "no parent".
    nearest_kept = np.full(len(draft) + 1, -1)
    new_numbers = np.full(len(draft) + 1, -1)
    for bone in parents_first(draft.parents.tolist()):
        nearest_kept[bone] = bone if kept[bone] else nearest_kept[draft.parents[bone]]
    parents = nearest_kept[draft.parents]
    sources = np.array([bone for bone in parents_first(parents.tolist()) if kept[bone]], np.int64)
    new_numbers[sources] = np.arange(len(sources))
    skeleton = replace(
        draft,
        names=tuple(draft.names[bone] for bone in sources),
        parents=new_numbers[parents[sources]],
        rest=draft.rest[sources],
        lengths=draft.lengths[sources],
    )
    return Arrangement(skeleton, sources, new_numbers[nearest_kept[:-1]])


def reweighted(mesh: Mesh, arrangement: Arrangement) -> Mesh:
    """Each weight of a draft's bone goes to its replacement."""
    bones = np.append(arrangement.replacements, 0)[mesh.skin.bones].clip(0)
    has_fewer_bones = len(arrangement.sources) < len(arrangement.replacements)
    if has_fewer_bones:  # a vertex may then name one bone twice
        return replace(mesh, skin=Skin.from_rows(bones, mesh.skin.weights))
    return replace(mesh, skin=Skin(np.where(mesh.skin.weights > 0, bones, 0), mesh.skin.weights))


def remap_bones(avatar: Avatar, arrangement: Arrangement, clips: Iterable[Clip]) -> Avatar:
    """The draft began with the avatar's bones in their order, under any names. `clips` are for the new skeleton."""
    kept: dict[str, str] = {}
    merged: dict[str, str] = {}
    for bone, (name, new) in enumerate(zip(avatar.skeleton.names, arrangement.replacements.tolist(), strict=False)):
        if new < 0:
            continue
        if arrangement.sources[new] == bone:
            kept[name] = arrangement.skeleton.names[new]
        else:
            merged[name] = arrangement.skeleton.names[new]
    meshes = tuple(reweighted(mesh, arrangement) for mesh in avatar.meshes)
    result = replace(avatar, skeleton=arrangement.skeleton, meshes=meshes, clips=tuple(clips))
    edit = BoneEdit(kept, merged)
    return result.with_components(*(each.follow_bones(edit) for each in avatar.components))


def add_bones(avatar: Avatar, names: Sequence[str], parents: Array, rest: Array, lengths: Array) -> Avatar:
    """Add N bones, with (N,) parents, (N, 4, 4) bone-to-world matrices and (N,) lengths.

    They stay still in all clips, and get free names. Skins and `parents` may already count them after the others.
    """
    old = avatar.skeleton
    draft = replace(
        old,
        names=(*old.names, *distinct(names, old.names)),
        parents=np.append(old.parents, parents).astype(np.int64),
        rest=np.concatenate([old.rest, rest]),
        lengths=np.append(old.lengths, lengths),
    )
    arrangement = arrange_bones(draft)
    sources = np.where(arrangement.sources < len(old), arrangement.sources, -1)
    return remap_bones(avatar, arrangement, (clip.of_bones(sources) for clip in avatar.clips))


def rename_shape_keys(avatar: Avatar, names: Mapping[ShapeKeyName, str | None]) -> Avatar:
    """None drops a key. Those that are not listed stay."""
    successors: dict[ShapeKeyName, ShapeKeyName] = {}
    meshes = []
    for mesh in avatar.meshes:
        keys = []
        for key in mesh.shape_keys:
            new_name = names.get((mesh.name, key.name), key.name)
            if new_name is not None:
                successors[mesh.name, key.name] = (mesh.name, new_name)
                keys.append(replace(key, name=new_name))
        meshes.append(replace(mesh, shape_keys=tuple(keys)))
    return _with_meshes(avatar, meshes, MeshEdit({mesh.name: mesh.name for mesh in avatar.meshes}, successors))


def freeze_shape_keys(avatar: Avatar, values: Mapping[ShapeKeyName, float]) -> Avatar:
    """Each of these keys becomes part of its mesh at its value, even if it is muted, and is dropped."""
    meshes = []
    for mesh in avatar.meshes:
        offsets = np.zeros(mesh.positions.shape)
        for key in mesh.shape_keys:
            offsets[key.vertices] += values.get((mesh.name, key.name), 0) * key.offsets
        meshes.append(mesh.moved_to(mesh.positions + offsets) if offsets.any() else mesh)
    return rename_shape_keys(replace(avatar, meshes=tuple(meshes)), dict.fromkeys(values))


def with_resting_keys_applied(avatar: Avatar) -> Avatar:
    """For programs that start every key at zero. A key's resting value goes into its mesh, and the key keeps the rest.

    Keys that a clip moves are left alone.
    """
    animated = {(track.mesh, track.key) for clip in avatar.clips for track in clip.shapes}
    meshes = []
    for mesh in avatar.meshes:
        offsets = np.zeros(mesh.positions.shape)
        keys = []
        for key in mesh.shape_keys:
            if key.value and (mesh.name, key.name) not in animated:
                applied = 0.0 if key.muted else key.value
                offsets[key.vertices] += applied * key.offsets
                key = replace(key, value=0.0, offsets=key.offsets * (1 - applied))
            keys.append(key)
        moved = mesh.moved_to(mesh.positions + offsets) if offsets.any() else mesh
        meshes.append(replace(moved, shape_keys=tuple(keys)))
    return replace(avatar, meshes=tuple(meshes))


def rename_bones(avatar: Avatar, names: Sequence[str]) -> Avatar:
    """`names` has one for each bone."""
    edit = BoneEdit(dict(zip(avatar.skeleton.names, names, strict=True)))
    result = replace(avatar, skeleton=replace(avatar.skeleton, names=tuple(names)))
    return result.with_components(*(each.follow_bones(edit) for each in avatar.components))


def remap_clips(avatar: Avatar, clips: Iterable[Clip], edit: ClipEdit) -> Avatar:
    return avatar.with_clips(*clips).with_components(*(each.follow_clips(edit) for each in avatar.components))


def rename_clips(avatar: Avatar, names: Mapping[str, str]) -> Avatar:
    """Those that are not listed are dropped."""
    clips = (replace(clip, name=names[clip.name]) for clip in avatar.clips if clip.name in names)
    return remap_clips(avatar, clips, ClipEdit(names))


def keep_clips(avatar: Avatar, clips: Sequence[Clip]) -> Avatar:
    """Only these of its clips, in this order."""
    return remap_clips(avatar, clips, ClipEdit({clip.name: clip.name for clip in clips}))


def remap_meshes(avatar: Avatar, meshes: Sequence[Mesh], names: Mapping[str, str]) -> Avatar:
    """`names` says which of the new meshes each old one went into. Shape keys keep their names."""
    present = {(mesh.name, key.name) for mesh in meshes for key in mesh.shape_keys}
    successors: dict[ShapeKeyName, ShapeKeyName] = {}
    for mesh in avatar.meshes:
        for key in mesh.shape_keys:
            if (names.get(mesh.name), key.name) in present:
                successors[mesh.name, key.name] = (names[mesh.name], key.name)
    return _with_meshes(avatar, meshes, MeshEdit(names, successors))


def _with_meshes(avatar: Avatar, meshes: Iterable[Mesh], edit: MeshEdit) -> Avatar:
    def followed(clip: Clip) -> Clip:
        tracks = {}  # by their new names, so that keys that were joined have one track
        for track in clip.shapes:
            if (track.mesh, track.key) in edit.keys:
                mesh, key = edit.keys[track.mesh, track.key]
                tracks[mesh, key] = replace(track, mesh=mesh, key=key)
        return replace(clip, shapes=tuple(tracks.values()))

    result = replace(avatar, meshes=tuple(meshes), clips=tuple(map(followed, avatar.clips)))
    return result.with_components(*(each.follow_meshes(edit) for each in avatar.components))


def remap_materials(avatar: Avatar, materials: Sequence[Material], numbers: Array) -> Avatar:
    """(M + 1,) `numbers` give each old material's place among the new ones, or -1; last that for faces with none."""
    meshes = tuple(replace(mesh, slots=tuple(numbers[list(mesh.slots)].tolist())) for mesh in avatar.meshes)
    successors = {
        old.name: (materials[new].name,)
        for old, new in zip(avatar.materials, numbers.tolist(), strict=False)
        if new >= 0
    }
    return _with_materials(avatar, meshes, materials, MaterialEdit(successors))


def split_material(avatar: Avatar, index: int, faces: Sequence[Array]) -> Avatar:
    """The faces of a (F,) mask for each mesh get a copy of the material, which becomes the last."""
    original = avatar.materials[index]
    copy = replace(original, name=free_name(original.name, (material.name for material in avatar.materials)))
    meshes = []
    for mesh, chosen in zip(avatar.meshes, faces, strict=True):
        if chosen.any():
            face_slots = np.where(chosen, len(mesh.slots), mesh.face_slots)
            mesh = replace(mesh, slots=(*mesh.slots, len(avatar.materials)), face_slots=face_slots)
        meshes.append(mesh)
    successors: dict[str, tuple[str, ...]] = {material.name: (material.name,) for material in avatar.materials}
    successors[original.name] = (original.name, copy.name)
    return _with_materials(avatar, meshes, (*avatar.materials, copy), MaterialEdit(successors))


def _with_materials(
    avatar: Avatar, meshes: Iterable[Mesh], materials: Iterable[Material], edit: MaterialEdit
) -> Avatar:
    result = replace(avatar, meshes=tuple(meshes), materials=tuple(materials))
    return result.with_components(*(each.follow_materials(edit) for each in avatar.components))


def without_dangling_names(avatar: Avatar) -> Avatar:
    """For components that come from a file: without what they say of things that the avatar does not have."""
    bones = BoneEdit({name: name for name in avatar.skeleton.names})
    materials = MaterialEdit({material.name: (material.name,) for material in avatar.materials})
    avatar = rename_shape_keys(avatar, {})
    return avatar.with_components(*(each.follow_bones(bones).follow_materials(materials) for each in avatar.components))


def transform(avatar: Avatar, turn: Array, scale: float, shift: Array, *, metre: float | None = None) -> Avatar:
    """The whole avatar with its clips: turned by a (3, 3) rotation, scaled, and then shifted.

    Where the scale changes the unit and not the size, `metre` is the length of a metre afterwards.
    """
    matrix = rotations.affine(scale * turn, shift)
    skeleton = avatar.skeleton
    rest = rotations.affine(turn @ skeleton.rest[:, :3, :3], rotations.transform(matrix, skeleton.heads))
    is_even = np.allclose(skeleton.stretch, np.eye(3))
    stretch = skeleton.stretch if is_even else turn @ skeleton.stretch @ turn.T
    meshes = (moved_mesh(mesh, np.broadcast_to(matrix[:3], (len(mesh.positions), 3, 4))) for mesh in avatar.meshes)
    result = replace(
        avatar,
        skeleton=replace(skeleton, rest=rest, lengths=skeleton.lengths * scale, stretch=stretch),
        meshes=tuple(meshes),
        clips=tuple(replace(clip, translations=clip.translations * scale) for clip in avatar.clips),
        source_size=None,
        metre=metre or avatar.metre,
    )
    move = Move(matrix, dict.fromkeys(skeleton.names, matrix))
    return result.with_components(*(each.follow_move(move) for each in avatar.components))


def with_bone_axes(avatar: Avatar, axes: Array) -> Avatar:
    """The same joints and motion for bones with other (B, 3, 3) axes, and no stretch. Uneven scale may differ."""
    old = avatar.skeleton
    skeleton = replace(old, rest=rotations.affine(axes, old.heads), stretch=np.eye(3))
    clips = []
    for clip in avatar.clips:
        world = skinning_matrices(old, clip) @ skeleton.rest
        clips.append(clip.with_bases(bases_for(skeleton, world)))
    return replace(avatar, skeleton=skeleton, clips=tuple(clips)).with_components(Stance())  # it was in the old axes


def reshape(avatar: Avatar, matrices: Array, skeleton: Skeleton) -> Avatar:
    """A new rest pose for the same bones: what each carries moves by its (4, 4) matrix. Clips are left alone."""
    meshes = tuple(moved_mesh(mesh, blended(mesh.skin, matrices)) for mesh in avatar.meshes)
    move = Move(np.eye(4), dict(zip(avatar.skeleton.names, matrices, strict=True)))
    result = replace(avatar, skeleton=skeleton, meshes=meshes)
    return result.with_components(*(each.follow_move(move) for each in avatar.components))


def move_joints(avatar: Avatar, matrices: Array) -> Avatar:
    """Each joint moves by its (4, 4) matrix, for meshes that have been changed to match. The bones keep their axes."""
    old = avatar.skeleton
    skeleton = replace(old, rest=rotations.affine(old.rest[:, :3, :3], rotations.transform(matrices, old.heads)))
    move = Move(np.eye(4), dict(zip(old.names, matrices, strict=True)))
    return replace(avatar, skeleton=skeleton).with_components(*(each.follow_move(move) for each in avatar.components))


def moved_mesh(mesh: Mesh, matrices: Array) -> Mesh:
    """With its normals and shape keys. `matrices` are (V, 3, 4), one for each vertex."""
    linear = matrices[:, :, :3]
    # The cofactors carry normals as the inverse transpose does, and exist even where a matrix has no inverse.
    cofactors = np.cross(np.roll(linear, -1, axis=1), np.roll(linear, -2, axis=1))
    normals = np.einsum("cij,cj->ci", cofactors[mesh.corners], mesh.normals)
    keys = (replace(key, offsets=np.einsum("vij,vj->vi", linear[key.vertices], key.offsets)) for key in mesh.shape_keys)
    return replace(
        mesh,
        positions=rotations.transform(matrices, mesh.positions),
        normals=np.where(length(normals)[:, None] > 0, unit(normals), mesh.normals),
        shape_keys=tuple(keys),
    )


def root_unit_of(avatar: Avatar) -> RootUnit:
    """The one that its root may have in a file. All must hang from that root, and a world has its own units."""
    has_one_root = (avatar.skeleton.parents < 0).sum() == 1
    is_all_skinned = all(mesh.skin.weights[:, 0].all() for mesh in avatar.meshes)
    is_teleported = any(change.kind in {"teleport", "look"} for change in avatar.changes)
    if has_one_root and is_all_skinned and not is_teleported:
        return avatar.component(RootUnit)
    return RootUnit()


def under_root_unit(avatar: Avatar, root: RootUnit) -> Avatar:
    """It looks and moves as before when its one root is posed with that scale and `root_shift`, as its clips now do."""
    if root.scale == 1:
        return avatar
    about_root = avatar.skeleton.heads[0] * (1 - 1 / root.scale)
    result = transform(avatar, np.eye(3), 1 / root.scale, about_root + root.shift)
    is_root = (avatar.skeleton.parents < 0)[:, None]
    factors = np.where(is_root, root.scale, 1)
    shifts = root_shift(result, root) * is_root
    clips = (
        replace(clip, translations=clip.translations * factors + shifts, scales=clip.scales * factors)
        for clip in result.clips
    )
    return replace(result, clips=tuple(clips))


def root_shift(avatar: Avatar, root: RootUnit) -> Array:
    """(3,) the translation that undoes `root.shift`, in the root bone's own axes."""
    return np.asarray(-avatar.skeleton.unbind[0, :3, :3] @ root.shift)
