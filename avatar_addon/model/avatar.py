"""The avatar: what every step takes and returns. Z is up, and lengths are in its own units, mostly metres."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeVar

import numpy as np

from ..core import limits
from ..core.report import Change, Report
from ..geometry.arrays import Array
from .clip import Clip, ShapeTrack
from .components.characteristics import Characteristics
from .components.component import Component
from .components.credits import Credits
from .components.humanoid_map import HumanoidMap
from .material import Image, Material
from .mesh import Mesh
from .skeleton import Skeleton

REFERENCE_MM = 1750.0
"""What an avatar's longest side counts as, so that a tolerance means the same on a mouse and on a giant."""
_SAME_KEY_VALUE = 1e-3
_MOST_LETTERS_QUOTED = 40
_Kind = TypeVar("_Kind", bound=Component)


@dataclass(frozen=True, eq=False)
class Avatar:
    name: str
    skeleton: Skeleton = field(default_factory=Skeleton)
    meshes: tuple[Mesh, ...] = ()
    materials: tuple[Material, ...] = ()
    images: tuple[Image, ...] = ()
    clips: tuple[Clip, ...] = ()
    fps: float = 24.0
    components: tuple[Component, ...] = ()
    """At most one of each kind."""
    changes: tuple[Change, ...] = ()
    source_size: float | None = None
    """`size` before any change, so that a millimetre keeps its meaning."""
    error_mm: float = 0.0
    """How far it is from its source, apart from `changes`."""
    tolerance_mm: float | None = None
    """What the file that it was read from promises."""
    metre: float = 1.0
    """The length of a metre in its own units, as its reader has stated it."""

    def component(self, kind: type[_Kind]) -> _Kind:
        """An empty one, if it has none."""
        return next((each for each in self.components if isinstance(each, kind)), None) or kind()

    def has(self, kind: type[Component]) -> bool:
        return any(isinstance(each, kind) for each in self.components)

    def with_components(self, *components: Component) -> "Avatar":
        """Each takes the place of its kind. An empty one is not kept."""
        by_kind = {type(each): each for each in (*self.components, *components)}
        return replace(self, components=tuple(each for kind, each in by_kind.items() if each != kind()))

    @property
    def roles(self) -> dict[str, str]:
        return self.component(HumanoidMap).bones

    @property
    def credits(self) -> dict[str, str]:
        return self.component(Credits).terms

    @property
    def characteristics(self) -> Characteristics:
        return self.component(Characteristics)

    @cached_property
    def bounds(self) -> Array:
        """(2, 3) the low and high corner of the rest pose's box: of the meshes, or of the bones if there are none."""
        parts = [mesh.shaped() for mesh in self.meshes if len(mesh.positions)]
        points = np.concatenate(parts or [self.skeleton.heads, self.skeleton.tails])
        if not len(points):
            return np.zeros((2, 3))
        return np.array([points.min(axis=0), points.max(axis=0)])

    @property
    def size(self) -> float:
        """The longest side of the source's box, in its own units. It is never 0."""
        return self.source_size or float((self.bounds[1] - self.bounds[0]).max()) or 1.0

    @property
    def mm(self) -> float:
        """The length that counts as one millimetre: the avatar's longest side counts as 1.75 m."""
        return self.size / REFERENCE_MM

    @property
    def triangle_count(self) -> int:
        return sum(mesh.triangle_count for mesh in self.meshes)

    @property
    def frame_count(self) -> int:
        return sum(len(clip.frames) for clip in self.clips)

    @property
    def shape_key_names(self) -> list[str]:
        return list(dict.fromkeys(key.name for mesh in self.meshes for key in mesh.shape_keys))

    def only_rests(self, track: ShapeTrack) -> bool:
        """Whether a track holds its key at the value that it has anyway."""
        meshes = [mesh for mesh in self.meshes if mesh.name == track.mesh]
        keys = [key for mesh in meshes for key in mesh.shape_keys if key.name == track.key]
        return all(np.abs(track.values - key.value).max() < _SAME_KEY_VALUE for key in keys)

    def with_clips(self, *clips: Clip) -> "Avatar":
        return replace(self, clips=clips, source_size=self.size)

    def without_unused_images(self) -> "Avatar":
        used = sorted({texture.image for material in self.materials for texture in material.maps.values()})
        materials = []
        for material in self.materials:
            maps = {role: replace(texture, image=used.index(texture.image)) for role, texture in material.maps.items()}
            materials.append(replace(material, maps=maps))
        return replace(self, materials=tuple(materials), images=tuple(self.images[index] for index in used))

    def summarise(self, report: Report) -> None:
        """Write its name, changes, credits and counts into the report."""
        report.name = self.name
        report.changes = list(self.changes)
        report.credits = {term: text for term, text in self.credits.items() if text}
        report.clips = {clip.name: round(clip.span / self.fps, 6) for clip in self.clips}
        report.contents = {
            "triangles": self.triangle_count,
            "meshes": len(self.meshes),
            "bones": len(self.skeleton),
            "shape_keys": len(self.shape_key_names),
            "materials": len(self.materials),
            "textures": len(self.images),
            "clips": len(self.clips),
            "frames": self.frame_count,
        }

    def check_limits(self) -> None:
        """Whatever passes here can be written and read back."""
        vertices = limits.VERTICES.check(sum(len(mesh.positions) for mesh in self.meshes))
        limits.CORNERS.check(sum(len(mesh.corners) for mesh in self.meshes))
        limits.MESHES.check(len(self.meshes))
        limits.BONES.check(len(self.skeleton))
        limits.SHAPE_KEYS.check(sum(len(mesh.shape_keys) for mesh in self.meshes))
        limits.MOVED_VERTICES.check(sum(len(key.vertices) for mesh in self.meshes for key in mesh.shape_keys))
        limits.CLIPS.check(len(self.clips))
        tracks = {(track.mesh, track.key) for clip in self.clips for track in clip.shapes}
        frames = limits.FRAMES.check(self.frame_count)
        limits.POSES.check(frames * (len(self.skeleton) + len(tracks)))
        names = [
            *self.skeleton.names,
            *self.shape_key_names,
            *(mesh.name for mesh in self.meshes),
            *(clip.name for clip in self.clips),
        ]
        for name in names:
            limits.NAME_BYTES.check(len(name.encode()), f'The name "{name[:_MOST_LETTERS_QUOTED]}"')
        for mesh in self.meshes:
            limits.LAYERS.check(max(len(mesh.uv_maps), len(mesh.colours)), f'The mesh "{mesh.name}"')
            limits.WEIGHTS.check(vertices * mesh.skin.weights.shape[1])
