"""Device profiles: their limits, and how an avatar measures against them."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..core import tables
from ..core.options import reader_in
from ..core.report import Budget
from ..geometry.arrays import number_rows
from ..model.avatar import Avatar
from ..model.components.springs import Springs
from ..model.mesh import Mesh
from .opaque.opacity import see_through

_FOLDER = Path(__file__).with_name("profiles")
_BYTES_PER_TEXEL = 4 / 3
"""Block-compressed at one byte a texel, with mipmaps."""
_BYTES_PER_VERTEX = 72
"""A position, a normal, a tangent, and four bones with their weights, at four bytes a number."""
_BYTES_PER_UV = 8
_BYTES_PER_TRIANGLE = 12
_BYTES_PER_MOVED_VERTEX = 40
"""Of a shape key: an index, and offsets for the position, the normal and the tangent."""
_BYTES_PER_MB = 2**20
_NORMAL_DECIMALS = 3
_UV_DECIMALS = 5
_SIDE_AXES = {"width_m": 0, "height_m": 2, "depth_m": 1}
_LEAST_LIMIT_MB = 1e-3
_HIGHEST_LIMIT = 1e12
_USUAL_FIGURES = (
    *("triangles", "vertices", "bones", "influences_per_vertex", "skinned_meshes", "material_slots"),
    *("textures", "texture_size_px", "texture_memory_mb"),
)
DOWNLOAD = "download_size_mb"
SEE_THROUGH = "see_through_materials"


@dataclass(frozen=True)
class Profile:
    title: str
    limits: dict[str, float]
    normal_maps: bool = False
    reader: str = ""
    """What opens a glTF there."""


def names() -> list[str]:
    return list(tables.files_by_name("profile", _FOLDER))


def load(name: str) -> Profile:
    """By name, or from a path."""
    table = tables.find("profile", name, _FOLDER)
    table.allow(["title", "date", "sources", "normal_maps", "reader", "limits"])
    limits = _read_limits(table.table("limits"))
    if not limits:
        raise table.fault("limits", "is empty; add a [limits] section with a line such as triangles = 7500")
    return Profile(table.get("title", str, name), limits, table.get("normal_maps", bool, False), reader_in(table))


def _read_limits(given: tables.Table) -> dict[str, float]:
    numbers = [name for name in _FIGURES if name not in {"oblong_textures", SEE_THROUGH}] + [DOWNLOAD]
    given.allow([*numbers, "bounds_m", "textures_square", "opaque"])
    limits = {}
    for name in numbers:
        if name in given:
            least = _LEAST_LIMIT_MB if "_mb" in name else 1
            limits[name] = given.number(name, least, _HIGHEST_LIMIT)
    if given.get("textures_square", bool, False):
        limits["oblong_textures"] = 0
    if given.get("opaque", bool, False):
        limits[SEE_THROUGH] = 0
    bounds = given.get("bounds_m", list, [])
    if bounds:
        if len(bounds) != 3 or not all(type(side) in {int, float} and side > 0 for side in bounds):
            raise given.fault("bounds_m", "must be three lengths: width, height and depth")
        limits |= dict(zip(_SIDE_AXES, bounds, strict=True))
    return limits


def figure(avatar: Avatar, name: str) -> float:
    """What the avatar has of the thing that a profile limits under this name."""
    if name in _SIDE_AXES:
        side = np.ptp(avatar.bounds, axis=0)[_SIDE_AXES[name]]
        return round(float(side) / avatar.metre, 3)
    return _FIGURES[name](avatar)


def budgets(avatar: Avatar, profile: Profile | None, after: Avatar | None = None) -> list[Budget]:
    """The profile's figures that an avatar has before it is written; the usual ones if there is no profile."""
    limits: dict[str, float | None] = dict(profile.limits) if profile else dict.fromkeys(_USUAL_FIGURES)

    def counted(measured: Avatar, name: str) -> float:
        if name == "skinned_meshes" and "basic_meshes" in limits:  # else that is the limit for all meshes
            return figure(measured, name) - figure(measured, "basic_meshes")
        return figure(measured, name)

    return [
        Budget(name, counted(avatar, name), limit, counted(after, name) if after else None)
        for name, limit in limits.items()
        if name != DOWNLOAD
    ]


def texture_memory_mb(avatar: Avatar, side: int | None = None) -> float:
    """With no image longer than `side`."""
    texels = 0.0
    for image in avatar.images:
        scale = min(1, side / max(image.size)) if side else 1
        texels += image.texel_count * scale**2
    return memory_mb(texels)


def memory_mb(texels: float) -> float:
    return round(texels * _BYTES_PER_TEXEL / _BYTES_PER_MB, 2)


def _drawn_vertices(mesh: Mesh) -> list[int]:
    """For each slot, as a graphics card counts them: once for each different normal, UV and colour."""
    normals = mesh.normals.round(_NORMAL_DECIMALS)
    uv_maps = [uvs.round(_UV_DECIMALS) for uvs in mesh.uv_maps.values()]
    slots = mesh.face_slots[mesh.polygons.faces]
    _, distinct_corners = number_rows(np.column_stack([mesh.corners, slots, normals, *uv_maps, *mesh.colours.values()]))
    return np.bincount(slots[distinct_corners], minlength=1).tolist()


def _is_basic(mesh: Mesh) -> bool:
    """Whether an engine draws it with no skinning."""
    return not mesh.shape_keys and not mesh.skin.weights.any()


def _uncompressed_mb(avatar: Avatar) -> float:
    """As an engine holds it: textures, vertices with tangents and weights, triangles and shape keys."""
    mesh_bytes = 0
    for mesh in avatar.meshes:
        mesh_bytes += sum(_drawn_vertices(mesh)) * (_BYTES_PER_VERTEX + _BYTES_PER_UV * len(mesh.uv_maps))
        mesh_bytes += mesh.triangle_count * _BYTES_PER_TRIANGLE
        mesh_bytes += sum(len(key.vertices) for key in mesh.shape_keys) * _BYTES_PER_MOVED_VERTEX
    return round(texture_memory_mb(avatar) + mesh_bytes / _BYTES_PER_MB, 2)


def _joint_count(mesh: Mesh) -> int:
    _, bones, _ = mesh.skin.entries()
    return len(np.unique(bones))


def _most_triangles_in_a_slot(mesh: Mesh) -> float:
    return float(np.bincount(mesh.face_slots, weights=mesh.sizes - 2, minlength=1).max())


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
    SEE_THROUGH: lambda avatar: len(see_through(avatar)),
    "joints_per_mesh": _most(_joint_count),
    "materials_per_mesh": _most(lambda mesh: len(mesh.slots)),
    "vertices_per_material": _most(lambda mesh: max(_drawn_vertices(mesh))),
    "triangles_per_material": _most(_most_triangles_in_a_slot),
    "spring_joints": lambda avatar: sum(len(chain.joints) + 1 for chain in avatar.component(Springs).chains),
    "basic_meshes": lambda avatar: sum(map(_is_basic, avatar.meshes)),
    "uncompressed_size_mb": _uncompressed_mb,
    "clip_seconds": lambda avatar: round(max((clip.span for clip in avatar.clips), default=0) / avatar.fps, 3),
}
