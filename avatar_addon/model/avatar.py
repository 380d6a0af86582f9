"""The avatar: what every step takes and returns. Z is up, and lengths are in metres."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ..core import limits
from ..core.report import Change, Report
from ..geometry.arrays import Array
from .clip import Clip, ShapeTrack
from .components.characteristics import Characteristics
from .material import Image, Material
from .mesh import Mesh
from .skeleton import Skeleton

REFERENCE_MM = 1750.0


@dataclass(frozen=True, eq=False)
class Avatar:
    name: str
    skeleton: Skeleton = field(default_factory=Skeleton)
    meshes: tuple[Mesh, ...] = ()
    materials: tuple[Material, ...] = ()
    images: tuple[Image, ...] = ()
    clips: tuple[Clip, ...] = ()
    fps: float = 24.0
    credits: dict[str, str] = field(default_factory=dict)
    """Author and licence terms."""
    characteristics: Characteristics = field(default_factory=Characteristics)
    changes: tuple[Change, ...] = ()
    source_size: float | None = None
    """`size` before any change, so that a millimetre keeps its meaning."""
    error_mm: float = 0.0
    """How far it is from its source, apart from `changes`."""

    @cached_property
    def bounds(self) -> Array:
        """(2, 3) the rest pose's box: of the meshes, or of the bones if there are none."""
        points = [mesh.shaped() for mesh in self.meshes if len(mesh.positions)]
        together = np.concatenate(points or [self.skeleton.heads, self.skeleton.tails])
        return np.array([together.min(axis=0), together.max(axis=0)]) if len(together) else np.zeros((2, 3))

    @property
    def size(self) -> float:
        return self.source_size or float((self.bounds[1] - self.bounds[0]).max()) or 1.0

    @property
    def mm(self) -> float:
        """The length that counts as one millimetre: the avatar's longest side counts as 1.75 m."""
        return self.size / REFERENCE_MM

    @property
    def metre(self) -> float:
        """The length of a metre. An avatar from 50 to 400 units long was modelled in centimetres."""
        return 100.0 if 50 <= self.size <= 400 else 1.0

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
        keys = (key for mesh in self.meshes if mesh.name == track.mesh for key in mesh.shape_keys)
        return all(np.abs(track.values - key.value).max() < 1e-3 for key in keys if key.name == track.key)

    def with_clips(self, *clips: Clip) -> "Avatar":
        return replace(self, clips=clips, source_size=self.size)

    def without_unused_images(self) -> "Avatar":
        used = sorted({texture.image for material in self.materials for texture in material.maps.values()})
        materials = tuple(
            replace(m, maps={role: replace(t, image=used.index(t.image)) for role, t in m.maps.items()})
            for m in self.materials
        )
        return replace(self, materials=materials, images=tuple(self.images[index] for index in used))

    def summarise(self, report: Report) -> None:
        """Enter what it holds."""
        report.name, report.credits, report.changes = self.name, dict(self.credits), list(self.changes)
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
        limits.POSES.check(limits.FRAMES.check(self.frame_count) * (len(self.skeleton) + len(tracks)))
        for mesh in self.meshes:
            limits.LAYERS.check(max(len(mesh.uv_maps), len(mesh.colours)), f'The mesh "{mesh.name}"')
            limits.WEIGHTS.check(vertices * mesh.skin.weights.shape[1])
