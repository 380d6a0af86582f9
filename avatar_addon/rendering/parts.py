"""Cut an avatar into parts of one mesh and one material, and hand those and their images to the kernel."""

from dataclasses import asdict, dataclass, replace

import numpy as np

from ..geometry.arrays import Array, number_rows
from ..geometry.surface import Spots
from ..kernel.host import Kernel
from ..model import pictures
from ..model.avatar import Avatar
from ..model.clip import Clip
from ..model.key_normals import KeyNormals
from ..model.material import BYTES_TO_LINEAR, MAP_ROLES, TOON_ROLES, WRAPS, Image, Map, Material, Toon, to_bytes
from ..model.mesh import Mesh
from ..model.texture_use import uvs_for
from . import sampling

_NO_MATERIAL = Material("", (0.8, 0.8, 0.8))
_ROLES = (*MAP_ROLES, *TOON_ROLES[: TOON_ROLES.index("matcap") + 1])
"""Those of `Role` in kernel/pictures/shading.h."""
_PHYSICAL, _UNLIT, _TOON = range(3)
_ROLES_OF_KIND = {
    _PHYSICAL: MAP_ROLES,
    _UNLIT: ("colour", "alpha"),
    _TOON: ("colour", "alpha", "normal", "emission", "shade", "shading_shift", "rim", "matcap"),
}
_ROOT_OF_SRGB = to_bytes(np.sqrt(BYTES_TO_LINEAR))
_NOTICED_TURN_RADIANS = np.radians(1)
_NONE = -1
_MAP_COLUMNS = 6

_CASTING_ALPHA = 0.5
"""What is blended casts a shadow where it has more."""
_SOLID_ALPHA = 0.9
"""What is blended hides what is behind it where it has more, since triangles that cross have no right order."""
_LATE_QUEUE = 19
"""MToon draws what hides nothing behind it this much later. Offsets go from -9 to 9."""


@dataclass(frozen=True)
class Part:
    """The triangles of one mesh and material, on P points that each have one normal, tint and set of UVs."""

    material: Material
    maps: dict[str, Map]
    """Those that show."""
    vertices: Array
    """(P,) the vertex at each point, counted through all of the avatar's meshes."""
    triangles: Array
    """(T, 3) points."""
    corners: Array
    """(P,) a corner of the `surface` at each point."""
    surface: KeyNormals
    """Its triangles as a mesh."""
    tints: Array
    """(P, 4) linear, with the material's colour and alpha."""
    uvs: Array
    """(S, P, 2) in the images, for each of the `_placements` of its maps."""
    outline_widths: Array | None = None
    """(P,) if it is a toon outline: the backs of a hull that is so much larger, which show only round the edges."""

    def normals(self, clip: Clip) -> Array:
        """(P, 3) before skinning, as the shape keys of the clip's first frame turn them."""
        return self.surface.shaped(clip.shape_values(self.surface.triangles.name, 0))[self.corners]

    @property
    def is_blended(self) -> bool:
        return self.material.alpha_mode == "blend"

    @property
    def queue(self) -> int:
        """A blended part with a higher one is drawn later."""
        toon = self.material.toon
        if not toon:
            return 0
        return toon.queue_offset + (0 if toon.writes_depth else _LATE_QUEUE)


def parts_of(avatar: Avatar) -> list[Part]:
    materials = (*avatar.materials, _NO_MATERIAL)
    parts = []
    first_vertex = 0
    for mesh in avatar.meshes:
        for index in np.unique(mesh.face_materials).tolist():
            faces = mesh.with_faces(np.flatnonzero(mesh.face_materials == index)).triangulated()
            parts += _surface_and_outline(avatar, faces, materials[index], first_vertex)
        first_vertex += len(mesh.positions)
    return parts


def _kind_of(material: Material) -> int:
    if material.toon:
        return _TOON
    return _UNLIT if material.unlit else _PHYSICAL


def _shown_maps(material: Material) -> dict[str, Map]:
    """In the order of `_ROLES`."""
    maps = {role: material.maps[role] for role in _ROLES_OF_KIND[_kind_of(material)] if role in material.maps}
    if material.alpha_mode == "opaque":
        maps.pop("alpha", None)
    if "normal" in maps and maps["normal"].channel != "rgb":
        del maps["normal"]
    return maps


def _placement(texture: Map) -> Map:
    """Only what decides its UVs."""
    return Map(0, uv_map=texture.uv_map, offset=texture.offset, rotation=texture.rotation, scale=texture.scale)


def _placements(maps: dict[str, Map]) -> list[Map]:
    return list(dict.fromkeys(map(_placement, maps.values())))


def _surface_and_outline(avatar: Avatar, mesh: Mesh, material: Material, first_vertex: int) -> list[Part]:
    """`mesh` has only triangles of this material."""
    toon = material.toon
    maps = _shown_maps(material)
    uvs = [uvs_for(mesh, placement) for placement in _placements(maps)]
    tinting = _NO_MATERIAL if toon else material  # MToon takes no colours from vertices
    tints = mesh.tints(tinting, np.arange(len(mesh.corners))) * (*material.colour, material.alpha)
    looks = np.column_stack([mesh.corners, mesh.normals.round(2), tints.round(3), *(each.round(5) for each in uvs)])
    points, corners = number_rows(looks)
    surface = Part(
        material=material,
        maps=maps,
        vertices=first_vertex + mesh.corners[corners],
        triangles=points.reshape(-1, 3),
        corners=corners,
        surface=KeyNormals(mesh, _NOTICED_TURN_RADIANS),
        tints=tints[corners],
        uvs=np.array([each[corners] for each in uvs]),
    )
    if not toon or toon.outline == "none" or toon.outline_width <= 0:
        return [surface]
    shares = sampling.role_at(avatar, mesh, material, "outline_width", Spots(corners // 3, np.eye(3)[corners % 3]))
    return [surface, replace(surface, outline_widths=toon.outline_width * shares[:, 0])]


def hand_over(kernel: Kernel, avatar: Avatar, parts: list[Part], texture_side: int) -> None:
    """Images are halved for as long as they keep `texture_side`, which saves time and memory."""
    images = sorted({texture.image for part in parts for texture in part.maps.values()})
    for index in images:
        image = avatar.images[index]
        texels = _shrunk(image, texture_side)
        kernel("add_texture", texels=texels, width=texels.shape[1], roots=_ROOT_OF_SRGB if image.srgb else b"")
    first_point = 0
    for part in parts:
        _add_part(kernel, part, first_point, images)
        first_point += len(part.vertices)


def _shrunk(image: Image, side: int) -> Array:
    """(H, W, 4) bytes."""
    pixels = pictures.shared_pixels(image)
    height, width = pixels.shape[:2]
    halvings = (max(width, height) // side).bit_length() - 1
    if halvings < 1:
        return pixels
    return pictures.resized(pixels, max(1, width >> halvings), max(1, height >> halvings))


def _add_part(kernel: Kernel, part: Part, first_point: int, images: list[int]) -> None:
    """The entries are those of `Part` and `Material` in kernel/pictures."""
    material = part.material
    toon = material.toon
    is_outline = part.outline_widths is not None
    solid_alpha = _SOLID_ALPHA
    if toon:
        solid_alpha = 0 if toon.writes_depth else np.inf
    kernel(
        "add_part",
        first_point=first_point,
        corners=part.triangles,
        tints=part.tints.astype(np.float32).tobytes(),
        uvs=part.uvs.astype(np.float32).tobytes(),
        cutoff={"opaque": 0, "mask": material.cutoff, "blend": _CASTING_ALPHA}[material.alpha_mode],
        is_blended=part.is_blended,
        solid_alpha=solid_alpha,
        shows_fronts=not is_outline,
        shows_backs=is_outline or not material.culled,
        is_outline=is_outline,
        kind=_kind_of(material),
        maps=_map_table(part.maps, images).tobytes(),
        normal_strength=material.normal_strength,
        emission=material.emission,
        metallic=material.metallic,
        roughness=material.roughness,
        specular=material.specular,
        occlusion_strength=material.occlusion_strength,
        **{name: value for name, value in asdict(toon or Toon()).items() if not isinstance(value, str)},
    )


def _map_table(maps: dict[str, Map], images: list[int]) -> Array:
    """(R, 6) int32: a `Map` of kernel/pictures/textures.h for each role. The kernel has these `images`, in order."""
    table = np.full((len(_ROLES), _MAP_COLUMNS), _NONE, np.int32)
    placements = _placements(maps)
    first_readers: dict[Map, int] = {}
    for role, texture in maps.items():
        row = _ROLES.index(role)
        first_reader = first_readers.setdefault(replace(texture, channel="rgb"), row)
        table[row] = (
            images.index(texture.image),
            _NONE if texture.channel == "rgb" else "rgba".index(texture.channel),
            placements.index(_placement(texture)),
            WRAPS.index(texture.wrap),
            texture.nearest,
            _NONE if first_reader == row else first_reader,
        )
    return table
