"""Device profiles: their limits, and how an avatar measures against them."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..core import tables
from ..core.report import Budget
from ..geometry.arrays import number_rows
from ..model.avatar import Avatar
from ..model.components.springs import Springs
from ..model.mesh import Mesh

_FOLDER = Path(__file__).with_name("profiles")
_BYTES_PER_TEXEL = 4 / 3
"""Block-compressed at one byte a texel, with mipmaps."""
_SIDES = ("width_m", "height_m", "depth_m")
DOWNLOAD = "download_size_mb"


@dataclass(frozen=True)
class Profile:
    title: str
    limits: dict[str, float]
    normal_maps: bool = False


def names() -> list[str]:
    return list(tables.files_by_name("profile", _FOLDER))


def load(name: str) -> Profile:
    """By name, or from a path."""
    table = tables.find("profile", name, _FOLDER)
    table.allow(["title", "date", "sources", "normal_maps", "limits"])
    given, plain = table.table("limits"), [*(name for name in _FIGURES if name != "oblong_textures"), DOWNLOAD]
    given.allow([*plain, "bounds_m", "textures_square"])
    limits = {name: given.number(name, 1e-3 if "_mb" in name else 1, 1e12) for name in plain if name in given}
    if given.get("textures_square", bool, False):
        limits["oblong_textures"] = 0
    if bounds := given.get("bounds_m", list, []):
        if len(bounds) != 3 or not all(type(side) in {int, float} and side > 0 for side in bounds):
            raise given.fault("bounds_m", "must be three lengths: width, height and depth")
        limits |= dict(zip(_SIDES, bounds, strict=True))
    if not limits:
        raise table.fault("limits", "is empty; add a [limits] section with a line such as triangles = 7500")
    return Profile(table.get("title", str, name), limits, table.get("normal_maps", bool, False))


def figure(avatar: Avatar, name: str) -> float:
    if name in _SIDES:
        return round(float(np.ptp(avatar.bounds, axis=0)[[0, 2, 1][_SIDES.index(name)]]) / avatar.metre, 3)
    return _FIGURES[name](avatar)


def budgets(avatar: Avatar, profile: Profile | None, after: Avatar | None = None) -> list[Budget]:
    """The profile's figures that an avatar has before it is written; the usual ones if there is no profile."""
    limits: dict[str, float | None] = dict(profile.limits) if profile else dict.fromkeys(list(_FIGURES)[:9])

    def counted(measured: Avatar, name: str) -> float:
        apart = name == "skinned_meshes" and "basic_meshes" in limits  # else that is the limit for all meshes
        return figure(measured, name) - (figure(measured, "basic_meshes") if apart else 0)

    return [
        Budget(name, counted(avatar, name), limit, counted(after, name) if after else None)
        for name, limit in limits.items()
        if name != DOWNLOAD
    ]


def texture_memory_mb(avatar: Avatar, side: int | None = None) -> float:
    """With no image longer than `side`."""
    texels = sum(i.texel_count * min(1, (side or max(i.size)) / max(i.size)) ** 2 for i in avatar.images)
    return memory_mb(float(texels))


def memory_mb(texels: float) -> float:
    return round(texels * _BYTES_PER_TEXEL / 2**20, 2)


def _drawn_vertices(mesh: Mesh) -> list[int]:
    """For each slot, as a graphics card counts them: once for each different normal, UV and colour."""
    layers = [mesh.normals.round(3), *(uvs.round(5) for uvs in mesh.uv_maps.values()), *mesh.colours.values()]
    slots = mesh.face_slots[mesh.polygons.faces]
    return np.bincount(slots[number_rows(np.column_stack([mesh.corners, slots, *layers]))[1]], minlength=1).tolist()


def _is_basic(mesh: Mesh) -> bool:
    """Whether an engine draws it with no skinning."""
    return not mesh.shape_keys and not mesh.skin.weights.any()


def _uncompressed_mb(avatar: Avatar) -> float:
    """As an engine holds it: textures, vertices with tangents and weights, triangles and shape keys."""
    vertices = sum(sum(_drawn_vertices(mesh)) * (72 + 8 * len(mesh.uv_maps)) for mesh in avatar.meshes)
    moved = sum(len(key.vertices) for mesh in avatar.meshes for key in mesh.shape_keys)
    return round(texture_memory_mb(avatar) + (vertices + 12 * avatar.triangle_count + 40 * moved) / 2**20, 2)


def _most(per_mesh: Callable[[Mesh], float]) -> Callable[[Avatar], float]:
    return lambda avatar: int(max(map(per_mesh, avatar.meshes), default=0))


_FIGURES: dict[str, Callable[[Avatar], float]] = {
    "triangles": lambda avatar: avatar.triangle_count,
    "vertices": lambda avatar: sum(sum(_drawn_vertices(mesh)) for mesh in avatar.meshes),
    "bones": lambda avatar: len(avatar.skeleton),
    "influences_per_vertex": _most(lambda mesh: mesh.skin.most_influences),
    "skinned_meshes": lambda avatar: len(avatar.meshes),
    "material_slots": lambda avatar: sum(len(mesh.slots) for mesh in avatar.meshes),
    "textures": lambda avatar: len(avatar.images),
    "texture_size_px": lambda avatar: max((max(image.size) for image in avatar.images), default=0),
    "texture_memory_mb": texture_memory_mb,
    "oblong_textures": lambda avatar: sum(image.size[0] != image.size[1] for image in avatar.images),
    "joints_per_mesh": _most(lambda mesh: len(np.unique(mesh.skin.entries()[1]))),
    "materials_per_mesh": _most(lambda mesh: len(mesh.slots)),
    "vertices_per_material": _most(lambda mesh: max(_drawn_vertices(mesh))),
    "triangles_per_material": _most(lambda mesh: np.bincount(mesh.face_slots, mesh.sizes - 2, 1).max()),
    "spring_joints": lambda avatar: sum(len(chain.joints) + 1 for chain in avatar.component(Springs).chains),
    "basic_meshes": lambda avatar: sum(map(_is_basic, avatar.meshes)),
    "uncompressed_size_mb": _uncompressed_mb,
    "clip_seconds": lambda avatar: round(max((clip.span for clip in avatar.clips), default=0) / avatar.fps, 3),
}
