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
    """Keep the bones of a mask, and put parents first. The draft's bones may be in any order."""
    kept = np.ones(len(draft), bool) if kept is None else kept
    nearest = np.full(len(draft) + 1, -1)  # the last entry answers for "no parent"
    for bone in parents_first(draft.parents.tolist()):
        nearest[bone] = bone if kept[bone] else nearest[draft.parents[bone]]
    parents = nearest[draft.parents]
    sources = np.array([bone for bone in parents_first(parents.tolist()) if kept[bone]], np.int64)
    numbers = np.full(len(draft) + 1, -1)
    numbers[sources] = np.arange(len(sources))
    skeleton = replace(
        draft,
        names=tuple(draft.names[bone] for bone in sources),
        parents=numbers[parents[sources]],
        rest=draft.rest[sources],
        lengths=draft.lengths[sources],
    )
    return Arrangement(skeleton, sources, numbers[nearest[:-1]])


def reweighted(mesh: Mesh, arrangement: Arrangement) -> Mesh:
    """Each weight of a draft's bone goes to its replacement."""
    bones = np.append(arrangement.replacements, 0)[mesh.skin.bones].clip(0)
    if len(arrangement.sources) < len(arrangement.replacements):
        return replace(mesh, skin=Skin.from_rows(bones, mesh.skin.weights))
    return replace(mesh, skin=Skin(np.where(mesh.skin.weights > 0, bones, 0), mesh.skin.weights))


def remap_bones(avatar: Avatar, arrangement: Arrangement, clips: Iterable[Clip]) -> Avatar:
    """The draft began with the avatar's bones in their order, under any names. `clips` are for the new skeleton."""
    kept, merged = dict[str, str](), dict[str, str]()
    for bone, (name, new) in enumerate(zip(avatar.skeleton.names, arrangement.replacements.tolist(), strict=False)):
        if new >= 0:
            (kept if arrangement.sources[new] == bone else merged)[name] = arrangement.skeleton.names[new]
    meshes = tuple(reweighted(mesh, arrangement) for mesh in avatar.meshes)
    result = replace(avatar, skeleton=arrangement.skeleton, meshes=meshes, clips=tuple(clips))
    return result.with_components(*(each.follow_bones(BoneEdit(kept, merged)) for each in avatar.components))


def add_bones(avatar: Avatar, names: Sequence[str], parents: Array, rest: Array, lengths: Array) -> Avatar:
    """They stay still in all clips, and get free names. Skins and `parents` may already count them after the others."""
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
    keys = {
        (mesh.name, key.name): (mesh.name, new)
        for mesh in avatar.meshes
        for key in mesh.shape_keys
        if (new := names.get((mesh.name, key.name), key.name)) is not None
    }
    meshes = (
        replace(
            m,
            shape_keys=tuple(
                replace(k, name=keys[m.name, k.name][1]) for k in m.shape_keys if (m.name, k.name) in keys
            ),
        )
        for m in avatar.meshes
    )
    return _with_meshes(avatar, meshes, MeshEdit({mesh.name: mesh.name for mesh in avatar.meshes}, keys))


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
    keys = {
        (mesh.name, key.name): (names[mesh.name], key.name)
        for mesh in avatar.meshes
        for key in mesh.shape_keys
        if (names.get(mesh.name), key.name) in present
    }
    return _with_meshes(avatar, meshes, MeshEdit(names, keys))


def _with_meshes(avatar: Avatar, meshes: Iterable[Mesh], edit: MeshEdit) -> Avatar:
    def followed(clip: Clip) -> Clip:
        tracks = {edit.keys[t.mesh, t.key]: t for t in clip.shapes if (t.mesh, t.key) in edit.keys}
        return replace(clip, shapes=tuple(replace(t, mesh=mesh, key=key) for (mesh, key), t in tracks.items()))

    result = replace(avatar, meshes=tuple(meshes), clips=tuple(map(followed, avatar.clips)))
    return result.with_components(*(each.follow_meshes(edit) for each in avatar.components))


def remap_materials(avatar: Avatar, materials: Sequence[Material], numbers: Array) -> Avatar:
    """`numbers` gives each old material's place among the new ones, or -1; and last that for faces with none."""
    meshes = tuple(replace(mesh, slots=tuple(numbers[list(mesh.slots)].tolist())) for mesh in avatar.meshes)
    successors = {
        old.name: (materials[new].name,)
        for old, new in zip(avatar.materials, numbers.tolist(), strict=False)
        if new >= 0
    }
    return _with_materials(avatar, meshes, materials, MaterialEdit(successors))


def split_material(avatar: Avatar, index: int, faces: Sequence[Array]) -> Avatar:
    """The faces of a (F,) mask for each mesh get a copy of the material, which becomes the last."""
    original, place = avatar.materials[index], len(avatar.materials)
    copy = replace(original, name=free_name(original.name, (material.name for material in avatar.materials)))
    meshes = (
        replace(mesh, slots=(*mesh.slots, place), face_slots=np.where(chosen, len(mesh.slots), mesh.face_slots))
        if chosen.any()
        else mesh
        for mesh, chosen in zip(avatar.meshes, faces, strict=True)
    )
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
    matrix, skeleton = rotations.affine(scale * turn, shift), avatar.skeleton
    rest = rotations.affine(turn @ skeleton.rest[:, :3, :3], rotations.transform(matrix, skeleton.heads))
    even = np.allclose(skeleton.stretch, np.eye(3))
    stretch = skeleton.stretch if even else turn @ skeleton.stretch @ turn.T
    result = replace(
        avatar,
        skeleton=replace(skeleton, rest=rest, lengths=skeleton.lengths * scale, stretch=stretch),
        meshes=tuple(moved_mesh(m, np.broadcast_to(matrix[:3], (len(m.positions), 3, 4))) for m in avatar.meshes),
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
    clips = (c.with_bases(bases_for(skeleton, skinning_matrices(old, c) @ skeleton.rest)) for c in avatar.clips)
    return replace(avatar, skeleton=skeleton, clips=tuple(clips))


def reshape(avatar: Avatar, matrices: Array, skeleton: Skeleton) -> Avatar:
    """A new rest pose for the same bones: what each carries moves by its (4, 4) matrix. Clips are left alone."""
    meshes = tuple(moved_mesh(mesh, blended(mesh.skin, matrices)) for mesh in avatar.meshes)
    move = Move(np.eye(4), dict(zip(avatar.skeleton.names, matrices, strict=True)))
    result = replace(avatar, skeleton=skeleton, meshes=meshes)
    return result.with_components(*(each.follow_move(move) for each in avatar.components))


def moved_mesh(mesh: Mesh, matrices: Array) -> Mesh:
    """With its normals and shape keys. `matrices` are (V, 3, 4), one for each vertex."""
    linear = matrices[:, :, :3]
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
    carried = (avatar.skeleton.parents < 0).sum() == 1 and all(mesh.skin.weights[:, 0].all() for mesh in avatar.meshes)
    is_own = all(change.kind not in {"teleport", "look"} for change in avatar.changes)
    return avatar.component(RootUnit) if carried and is_own else RootUnit()


def under_root_unit(avatar: Avatar, root: RootUnit) -> Avatar:
    """It looks and moves as before when its one root is posed with that scale and `root_shift`, as its clips now do."""
    if root.scale == 1:
        return avatar
    result = transform(avatar, np.eye(3), 1 / root.scale, avatar.skeleton.heads[0] * (1 - 1 / root.scale) + root.shift)
    is_root = (avatar.skeleton.parents < 0)[:, None]
    factors, shifts = np.where(is_root, root.scale, 1), root_shift(result, root) * is_root
    clips = (
        replace(c, translations=c.translations * factors + shifts, scales=c.scales * factors) for c in result.clips
    )
    return replace(result, clips=tuple(clips))


def root_shift(avatar: Avatar, root: RootUnit) -> Array:
    """In the bone's own axes."""
    return np.asarray(-avatar.skeleton.unbind[0, :3, :3] @ root.shift)
